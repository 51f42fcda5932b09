//! Cuts a rank's counts into frames. A frame is what the rank did over a range of steps or of 10 ms ticks.
//!
//! [`FrameCutter`] decides where a frame ends, and [`FrameRateLimiter`] makes frames longer when they would take
//! too many bytes. [`OwnedPatches`] holds the boxes of the simulation's domain that the rank owns.

mod cutter;
mod owned_patches;
mod rate_limiter;

pub use self::cutter::FrameCutter;
pub use self::owned_patches::OwnedPatches;
pub use self::rate_limiter::{FrameRateLimiter, boundary_after};
