//! Limits how often a rank closes a frame, so that the whole job stays within its budget of bytes per second.
//!
//! A *frame* is what the rank did over a range of steps, or of 10 ms *ticks*. Its *weight* estimates its size.

use rankscope_model::frame::{BYTES_PER_WEIGHT, OVERDUE_FRAMES, TICK_NS, target_frame_ns};

/// How far a rank may run ahead of its budget. Until that is used up, every step gets its own frame, so a short
/// run is recorded in full detail.
const HEAD_START_NS: u64 = 5_000_000_000;
/// A kill loses the open frame. So a frame spans no more than this, unless its real bytes or its cost forbid that.
const LONGEST_FRAME_NS: u64 = 1_000_000_000;
/// A frame may span this much for each unit of its weight. Building and encoding it take about 1/200 of that.
const NS_PER_WEIGHT: u64 = 12_000;

/// Chooses how many steps or ticks the next frame covers, from the size of the last frame.
pub struct FrameRateLimiter {
    ranks: u32,
    /// What is left of [`HEAD_START_NS`].
    head_start_ns: u64,
    /// The time that a frame like the last one should span at least, and at most.
    frame_ns: u64,
    longest_ns: u64,
    /// The weight of the last frame.
    weight: usize,
    /// The size of recent frames once they were encoded, for each unit of weight.
    bytes_per_weight: f64,
}

impl FrameRateLimiter {
    /// Creates the limiter for one rank of a job with `ranks` ranks.
    pub fn new(ranks: u32) -> Self {
        let (head_start_ns, bytes_per_weight) = (HEAD_START_NS, BYTES_PER_WEIGHT as f64);
        Self {
            ranks,
            head_start_ns,
            frame_ns: TICK_NS,
            longest_ns: LONGEST_FRAME_NS,
            weight: 0,
            bytes_per_weight,
        }
    }

    /// Takes account of a closed frame of this weight that covered `span_ns`.
    pub fn account(&mut self, weight: usize, span_ns: u64) {
        self.frame_ns = target_frame_ns(weight, self.ranks);
        self.head_start_ns = self.head_start_ns.saturating_sub(self.frame_ns.saturating_sub(span_ns));
        self.weight = weight;
        self.calibrate(self.bytes_per_weight);
    }

    /// Takes account of the size of recent frames once they were encoded. That can shorten the open frame.
    pub(super) fn calibrate(&mut self, bytes_per_weight: f64) {
        self.bytes_per_weight = bytes_per_weight;
        let for_bytes_ns = self.frame_ns as f64 * (self.bytes_per_weight / BYTES_PER_WEIGHT as f64).min(1.0);
        // A frame's width is rounded to a power of two, which can halve it.
        self.longest_ns =
            LONGEST_FRAME_NS.max((2.0 * for_bytes_ns) as u64).max(self.weight as u64 * NS_PER_WEIGHT);
    }

    /// Gives up the head start.
    pub(super) fn end_head_start(&mut self) {
        self.head_start_ns = 0;
    }

    /// Returns how many steps or ticks of length `step_ns` the next frame should cover. It is a power of two.
    pub fn width(&self, step_ns: u64) -> u64 {
        if self.head_start_ns >= self.frame_ns {
            return 1;
        }
        let widest = 1 << (self.longest_ns / step_ns.max(1)).max(1).ilog2();
        self.frame_ns.div_ceil(step_ns.max(1)).next_power_of_two().min(widest)
    }

    /// Returns the age at which a frame is closed wherever it is.
    #[inline]
    pub(super) fn overdue_ns(&self) -> u64 {
        self.frame_ns.saturating_mul(OVERDUE_FRAMES).min(self.longest_ns.saturating_add(self.longest_ns / 8))
    }
}

/// Returns the first multiple of `width` after `position`. Frames that end at such positions nest, so the frames of
/// different ranks can be merged and compared.
pub fn boundary_after(position: u64, width: u64) -> u64 {
    (position / width + 1) * width
}
