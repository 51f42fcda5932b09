//! Cuts a rank's counts into frames. A frame is what the rank did over a range of steps or of 10 ms ticks.
//!
//! That takes two stages. [`FrameCutter`] decides where a frame ends, and notes at that moment how much the counters
//! have grown. Its [`Cuts`] then go to the rank's helper thread, where [`FrameBuilder`] makes the frames' tables.
//! [`FrameRateLimiter`] makes frames longer when they would take too many bytes.

mod builder;
mod cuts;
mod cutter;
mod layout;
mod owned_patches;
mod rate_limiter;
mod reported_early;
mod tables;

pub use self::builder::FrameBuilder;
pub use self::cuts::Cuts;
pub use self::cutter::FrameCutter;
pub use self::rate_limiter::{FrameRateLimiter, boundary_after};

/// Starts the collectors, and returns the two stages for a job of `ranks` ranks. The time is 0, and `read_cost_ns`
/// is how long one reading of the clock takes.
pub fn start(ranks: u32, read_cost_ns: u64) -> (FrameCutter, FrameBuilder) {
    let (at_cuts, on_helper) = crate::collectors::start();
    (FrameCutter::new(ranks, at_cuts), FrameBuilder::new(read_cost_ns, on_helper))
}
