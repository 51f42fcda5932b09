//! Snapshots.

mod retention;
mod schedule;
mod trigger;
mod writer;

pub(crate) use self::schedule::Schedule;
pub(crate) use self::writer::{Album, create_snapshot_folder};
