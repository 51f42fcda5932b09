//! What a recording adds up to: each rank's history, the overview of all ranks, and the index that saves them.
//!
//! A recording consists mostly of frames, each of which is what one rank did over a range of steps. A
//! [`RankHistory`] has the sum of a rank's frames, and finds single ones when they are asked for. The [`overview`]
//! sums up all ranks over time. The [`index`] stores both, so that opening a recording need not read its frames.
//!
//! Rank 0 uses this crate to write the index, and `rankscope-store` uses it to open a recording. It therefore starts
//! no threads.

#![forbid(unsafe_code)]

mod directory;
mod frame_file;
pub mod index;
pub mod overview;
mod packed_tasks;
mod rank;
mod step_map;
mod stored_frame;
mod timelines;

pub use self::frame_file::FrameFile;
pub use self::rank::RankHistory;
pub use self::step_map::{Boundary, StepMap};
pub use self::stored_frame::StoredFrame;
pub use self::timelines::{Retention, hull};
