//! The ranks below one of rank 0's children. Each has a pace and an outbox; their frames are made up.

use std::ops::Range;

use rankscope_model::symbols::Symbol;
use rankscope_runtime::bench_support::{FrameRateLimiter, SendQueue, boundary_after};

use crate::synthetic::{STEP_NS, Synthetic};

pub struct Crowd {
    ranks: Range<u32>,
    /// Each rank's pace, and the steps of its open frame.
    open: Vec<(FrameRateLimiter, Range<u64>)>,
    /// The rank whose turn it is. All have frames of one weight, so they come due in order.
    next: usize,
}

pub struct Job {
    pub synthetic: Synthetic,
    pub symbols: Vec<Symbol>,
    pub steps: u64,
}

impl Crowd {
    pub fn new(job: &Job, ranks: Range<u32>) -> Self {
        let open = ranks.clone().map(|_| (FrameRateLimiter::new(job.synthetic.ranks()), 0..1)).collect();
        Self { ranks, open, next: 0 }
    }

    /// Whether a frame has closed by this step, and has not been sent.
    pub fn has_news(&self, step: u64) -> bool {
        self.open.get(self.next).is_some_and(|(_, window)| !window.is_empty() && window.end <= step)
    }

    /// The records of at most one node. Relays would join several, and so spare rank 0 some messages.
    pub fn take(&mut self, job: &Job, step: u64) -> Vec<u8> {
        let mut records = Vec::new();
        for _ in 0..job.synthetic.ranks_per_node {
            if !self.has_news(step) {
                break;
            }
            let (rank, (pace, window)) = (self.ranks.start + self.next as u32, &mut self.open[self.next]);
            let is_first = window.start == 0;
            let mut outbox =
                SendQueue::new(rank, if is_first { job.synthetic.initial_records(rank) } else { Vec::new() });
            let frame = job.synthetic.frame(rank, window.clone());
            pace.account(frame.data.weight(), frame.data.elapsed_ns);
            outbox.add_frames([frame]);
            outbox.last = window.end == job.steps;
            records.extend(outbox.take_with(|| if is_first { job.symbols.clone() } else { Vec::new() }));
            *window = window.end..boundary_after(window.end, pace.width(STEP_NS)).min(job.steps);
            self.next = (self.next + 1) % self.open.len();
        }
        records
    }
}
