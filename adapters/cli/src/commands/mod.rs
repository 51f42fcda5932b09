//! The subcommands. Each module defines the arguments of one subcommand, and the function that carries it out.

pub(crate) mod animate;
pub(crate) mod compare;
pub(crate) mod control;
pub(crate) mod doctor;
pub(crate) mod export;
pub(crate) mod model;
pub(crate) mod render;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod snapshot;
pub(crate) mod view;
