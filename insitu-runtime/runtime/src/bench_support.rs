//! The parts of the path from a frame (one rank's counts for a range of steps or of time) to the recording that the
//! scale benchmark drives directly.
//!
//! They are no part of the interface for programs, and may change in any release.

pub use rankscope_recorder::frames::{FrameRateLimiter, boundary_after};

pub use crate::outbox::{Outbox, Source};
pub use crate::transport::send_queue::SendQueue;
pub use crate::transport::tree::{Tree, TreePosition};
pub use crate::tree_progress::POLL_NS;
pub use crate::tree_shape::FAN_IN;
pub use crate::writer::Root;
