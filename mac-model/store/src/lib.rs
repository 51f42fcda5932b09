//! An opened recording: each rank's history, ranges of steps cut from it, and restarts joined into one run.
//!
//! A [`Reader`] opens a recording, finished or still growing, as a [`Run`](run::Run), and then delivers its new
//! records. The analysis and the dashboard work on a [`Slice`](slice::Slice) of the run: a range of steps, with each
//! rank's measurements summed over that range. The [`overview`] summarises all ranks over time, for the Steps
//! pane. [`traces`] opens the events that the run has traced.

#![forbid(unsafe_code)]

mod opening;
pub mod parallel;
mod progress;
mod reader;
mod restarts;
pub mod run;
pub mod slice;
mod steps;
pub mod traces;

pub use rankscope_history::{RankHistory, StoredFrame, hull, overview};

pub use self::progress::Progress;
pub use self::reader::Reader;
pub use self::steps::Overcount;
