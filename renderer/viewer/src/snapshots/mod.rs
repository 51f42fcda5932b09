//! Saves PNG snapshots of the dashboard while a job runs.
//!
//! `schedule` decides when a snapshot is due and which steps it shows, and asks `trigger` which steps exceed
//! the user's limits on step time and load imbalance. `writer` draws and saves the snapshots on a thread of
//! its own, and `retention` limits their number. `page` adds the HTML report at the end.

mod page;
mod retention;
mod schedule;
mod trigger;
mod writer;

pub(crate) use self::page::PageWriter;
pub(crate) use self::schedule::Schedule;
pub(crate) use self::writer::{SnapshotWriter, create_snapshot_folder};
