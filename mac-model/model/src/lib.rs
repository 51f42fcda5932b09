//! The data model of a run: what is measured in the Machine, Application and Communication domains, and how
//! measurements merge.
//!
//! Each rank measures a series of [frames](frame). A frame holds what the rank did over a range of steps, in sparse
//! [tables](table) whose rows refer to names by [symbol](symbols) number. A [schema] describes each table, so that
//! one piece of code [serves them all](frame_tables). Frames and all other facts about a run
//! travel and are stored as [records](record). The recorder produces these types, and the analysis and the
//! dashboard read them.
//!
//! A [task](application) is a named, timed region of the application, and a patch is a box of its mesh. A [stack] is a
//! thread's chain of calls, which [`samples`] counts and [`functions`] names. The module
//! [`stall`] describes ranks that make no progress, [`steering`] the commands that pause or change a running job,
//! and [`secrets`] the masking of passwords.
//!
//! This crate does no I/O and starts no threads. It serves the other rankscope crates; simulations use
//! `rankscope-hooks`.

#![forbid(unsafe_code)]

pub mod annotations;
pub mod any_table;
pub mod application;
pub mod basis;
pub mod builtin;
pub mod call_order;
pub mod call_site;
pub mod cells;
pub mod communication;
pub mod file_io;
pub mod frame;
pub mod frame_tables;
pub mod function_kind;
pub mod functions;
pub mod gauge;
pub mod gpu_call;
pub mod gpu_load;
pub mod limits;
pub mod machine;
mod members;
pub mod metric;
pub mod network;
pub mod rank_traffic;
pub mod record;
pub mod samples;
pub mod schema;
pub mod secrets;
pub mod stack;
pub mod stall;
pub mod steering;
pub mod steps;
pub mod symbols;
pub mod table;
pub mod text;
pub mod time_category;
pub mod timeline;
pub mod trace;
