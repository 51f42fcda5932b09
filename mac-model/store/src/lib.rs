//! An opened recording: each rank's history, ranges of steps cut from it, and restarts joined into one run.
//!
//! A [`Reader`] delivers the records of a folder, finished or still growing. A [`Run`](run::Run) takes them in,
//! within a memory budget. The analysis and the dashboard then work on a [`Slice`](slice::Slice) of it: a range of
//! steps, with each rank's measurements summed over that range. The [`overview`] summarises all ranks over time,
//! for the timeline of steps.

#![forbid(unsafe_code)]

pub mod history;
pub mod overview;
mod reader;
mod restarts;
pub mod run;
pub mod slice;

pub use self::reader::Reader;
