//! Simulates the ranks that report through one of rank 0's children in the gather tree.
//!
//! A frame is one rank's totals over a range of steps. The frames' contents are synthetic, but the runtime's real code
//! chooses how many steps each covers, and encodes them.

use std::ops::Range;

use rankscope_model::symbols::Symbol;
use rankscope_runtime::bench_support::{FrameRateLimiter, SendQueue, boundary_after};

use crate::synthetic::{STEP_NS, Synthetic};

pub(crate) struct Subtree {
    ranks: Range<u32>,
    /// For each rank, the limiter that sets the width of its frames, and the steps of the frame that it is filling.
    open_frames: Vec<(FrameRateLimiter, Range<u64>)>,
    /// The index of the rank that sends next. All ranks' frames are the same size, so they fall due in rank order.
    next: usize,
}

/// The synthetic job that all subtrees belong to.
pub(crate) struct Job {
    pub synthetic: Synthetic,
    pub symbols: Vec<Symbol>,
    pub steps: u64,
}

impl Subtree {
    pub(crate) fn new(job: &Job, ranks: Range<u32>) -> Self {
        let open_frames =
            ranks.clone().map(|_| (FrameRateLimiter::new(job.synthetic.ranks()), 0..1)).collect();
        Self { ranks, open_frames, next: 0 }
    }

    /// Returns whether a frame has ended by `step` and has not been sent yet.
    pub(crate) fn has_due_frame(&self, step: u64) -> bool {
        self.open_frames.get(self.next).is_some_and(|(_, steps)| !steps.is_empty() && steps.end <= step)
    }

    /// Returns the encoded records of the frames that are due, for at most one node's worth of ranks.
    ///
    /// Real relays would join the records of several nodes, so this gives rank 0 more messages than a real job would.
    pub(crate) fn take(&mut self, job: &Job, step: u64) -> Vec<u8> {
        let mut records = Vec::new();
        for _ in 0..job.synthetic.ranks_per_node {
            if !self.has_due_frame(step) {
                break;
            }
            let (rank, (limiter, steps)) =
                (self.ranks.start + self.next as u32, &mut self.open_frames[self.next]);
            let is_first = steps.start == 0;
            let mut queue = SendQueue::new(rank);
            let frame = job.synthetic.frame(rank, steps.clone());
            limiter.account(frame.data.weight(), frame.data.elapsed_ns);
            queue.add(frame);
            let initial_records = if is_first { job.synthetic.initial_records(rank) } else { Vec::new() };
            let new_symbols = || if is_first { job.symbols.clone() } else { Vec::new() };
            records.extend(queue.take([initial_records, Vec::new()], new_symbols, steps.end == job.steps));
            *steps = steps.end..boundary_after(steps.end, limiter.width(STEP_NS)).min(job.steps);
            self.next = (self.next + 1) % self.open_frames.len();
        }
        records
    }
}
