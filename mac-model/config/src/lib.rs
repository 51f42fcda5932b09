//! The options of a run and of its dashboard, read from flags, variables, code and TOML.
//!
//! The ranks, the viewer and the command all resolve their options here, so that an option means the same
//! everywhere.

#![forbid(unsafe_code)]

pub mod frameworks;
pub mod options;
pub mod overhead;
mod parse;
pub mod view;
