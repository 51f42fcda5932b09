//! The index of a segment: what its first records add up to, so that a reader need only add those after them.
//!
//! A segment is the file of one launch, and its batches hold the ranks' frames, each of which is what a rank did
//! over a range of steps. The index has a copy of all other records, the run's symbols, the overview of all ranks
//! over time, and each rank's total and list of frames. The ranks are stored in blocks.
//!
//! An [`Update`] adds the newer records to an index, or to none, one [`Block`] at a time. Rank 0 does that with
//! [`write()`], which holds one block in memory. A reader works on several blocks at once, and keeps every rank's history.

mod block;
mod update;
mod writing;

pub use self::block::Block;
pub use self::update::{Update, UpdateError};
pub use self::writing::{NewIndex, is_due, write};
