//! An opened recording: each rank's history, ranges of steps cut from it, and restarts joined into one run.

#![forbid(unsafe_code)]

pub mod history;
pub mod overview;
mod reader;
mod restarts;
pub mod run;
pub mod slice;

pub use self::reader::Reader;
