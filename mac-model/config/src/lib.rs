//! The options of a run and of its dashboard, read from flags, variables, code and TOML.
//!
//! The ranks, the viewer and the command all resolve their options here, so that an option means the same
//! everywhere. [`options`] parses and combines them, and [`view`] holds those that choose what the dashboard shows.
//! [`overhead`] and [`frameworks`] choose which tasks (named, timed regions of the application) and counters are
//! recorded.

#![forbid(unsafe_code)]

pub mod frameworks;
pub mod options;
pub mod overhead;
mod parse;
pub mod ranges;
pub mod view;
