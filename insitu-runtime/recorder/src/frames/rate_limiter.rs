//! Limits how often a rank closes a frame, so that the whole job stays within its budget of bytes per second.
//!
//! A *frame* is what the rank did over a range of steps, or of 10 ms *ticks*.

use rankscope_model::frame::{TICK_NS, target_frame_ns};

/// How far a rank may run ahead of its budget. Until that is used up, every step gets its own frame, so a short
/// run is recorded in full detail.
const HEAD_START_NS: u64 = 5_000_000_000;

/// Chooses how many steps or ticks the next frame covers, from the size of the last frame.
pub struct FrameRateLimiter {
    ranks: u32,
    /// What is left of [`HEAD_START_NS`].
    head_start_ns: u64,
    /// The time that a frame like the last one should span.
    pub(crate) frame_ns: u64,
}

impl FrameRateLimiter {
    /// Creates the limiter for one rank of a job with `ranks` ranks.
    pub fn new(ranks: u32) -> Self {
        Self { ranks, head_start_ns: HEAD_START_NS, frame_ns: TICK_NS }
    }

    /// Takes account of a closed frame with `weight` table rows that covered `span_ns`.
    pub fn account(&mut self, weight: usize, span_ns: u64) {
        self.frame_ns = target_frame_ns(weight, self.ranks);
        self.head_start_ns = self.head_start_ns.saturating_sub(self.frame_ns.saturating_sub(span_ns));
    }

    /// Returns how many steps or ticks of length `step_ns` the next frame should cover. It is a power of two.
    pub fn width(&self, step_ns: u64) -> u64 {
        if self.head_start_ns >= self.frame_ns {
            1
        } else {
            self.frame_ns.div_ceil(step_ns.max(1)).next_power_of_two()
        }
    }
}

/// Returns the first multiple of `width` after `position`. Frames that end at such positions nest, so the frames of
/// different ranks can be merged and compared.
pub fn boundary_after(position: u64, width: u64) -> u64 {
    (position / width + 1) * width
}
