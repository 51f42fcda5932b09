//! The options of a run and of its pictures, read from flags, variables, code and TOML.

#![forbid(unsafe_code)]

pub mod frameworks;
pub mod options;
pub mod overhead;
pub mod view;
