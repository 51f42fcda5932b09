//! The Machine, Application and Communication domains of a run: what is measured, how it merges, how it
//! is stored, and what can be read from it.
//!
//! This crate serves the other rankscope crates. Simulations use `rankscope-hooks`.

#![forbid(unsafe_code)]

pub mod annotations;
pub mod application;
pub mod basis;
pub mod builtin;
pub mod call_site;
pub mod communication;
pub mod frame;
pub mod gauge;
pub mod limits;
pub mod machine;
pub mod metric;
pub mod network;
pub mod rank_traffic;
pub mod record;
pub mod secrets;
pub mod stall;
pub mod steering;
pub mod symbols;
pub mod table;
pub mod text;
pub mod time_category;
pub mod timeline;
