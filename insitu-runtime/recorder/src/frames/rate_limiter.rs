//! How often this rank may close a frame, so that the whole job stays within its rate of bytes.

use rankscope_model::frame::{TICK_NS, target_frame_ns};

/// The first frames come at every step, however quick, so that a short run is recorded in full detail.
const HEAD_START_NS: u64 = 5_000_000_000;

pub struct FrameRateLimiter {
    ranks: u32,
    head_start_ns: u64,
    /// The time that a frame like the last one should span.
    pub(crate) frame_ns: u64,
}

impl FrameRateLimiter {
    pub fn new(ranks: u32) -> Self {
        Self { ranks, head_start_ns: HEAD_START_NS, frame_ns: TICK_NS }
    }

    pub fn account(&mut self, weight: usize, span_ns: u64) {
        self.frame_ns = target_frame_ns(weight, self.ranks);
        self.head_start_ns = self.head_start_ns.saturating_sub(self.frame_ns.saturating_sub(span_ns));
    }

    /// How many steps or ticks of this length the next window should hold: a power of two.
    pub fn width(&self, step_ns: u64) -> u64 {
        if self.head_start_ns >= self.frame_ns {
            1
        } else {
            self.frame_ns.div_ceil(step_ns.max(1)).next_power_of_two()
        }
    }
}

/// The first multiple of `width` after `position`. Ranks that end windows there can be merged and compared.
pub fn boundary_after(position: u64, width: u64) -> u64 {
    (position / width + 1) * width
}
