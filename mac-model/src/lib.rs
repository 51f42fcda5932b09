//! The Machine, Application and Communication domains of a run: what is measured, how it merges, how it
//! is stored, and what can be read from it.
//!
//! This crate serves the other rankscope crates. Simulations use `rankscope-hooks`.

#![forbid(unsafe_code)]

pub mod analysis;
pub mod application;
pub mod call_site;
pub mod communication;
pub mod disk;
pub mod frame;
pub mod frameworks;
pub mod gauge;
pub mod history;
pub mod launcher;
pub mod limits;
pub mod machine;
pub mod message;
pub mod network;
pub mod options;
pub mod overview;
pub mod packed;
mod restart;
pub mod run;
pub mod secrets;
pub mod slice;
pub mod stall;
pub mod steering;
pub mod stream;
pub mod symbols;
pub mod table;
pub mod text;
pub mod thrift;
pub mod timeline;
pub mod view;
