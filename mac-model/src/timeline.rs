//! One rank's frames on one axis, in order and within a budget.

use std::ops::Range;

use crate::frame::{Frame, Window};

/// Near an anchor, a window may be at most this fraction of its distance from it.
const ANCHOR_GRADING: u64 = 16;

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// Sorted, with windows that do not overlap.
    frames: Vec<Frame>,
    weight: usize,
}

impl Timeline {
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    pub fn into_frames(self) -> Vec<Frame> {
        self.frames
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Adds a frame. It merges with those that it overlaps, as a part of a long step does with the rest.
    pub fn insert(&mut self, mut frame: Frame) {
        let overlapped = self.indices(&frame.window.positions());
        let at = overlapped.start;
        for old in self.frames.drain(overlapped) {
            self.weight -= old.activity.weight();
            frame.absorb(&old);
        }
        self.weight += frame.activity.weight();
        self.frames.insert(at, frame);
    }

    pub fn overlapping(&self, positions: &Range<u64>) -> &[Frame] {
        &self.frames[self.indices(positions)]
    }

    fn indices(&self, positions: &Range<u64>) -> Range<usize> {
        let first = self.frames.partition_point(|frame| frame.window.end <= positions.start);
        first..first.max(self.frames.partition_point(|frame| frame.window.start < positions.end))
    }

    /// Merges frames into ever wider aligned windows until they fit `budget` or can merge no further.
    /// Resolution is kept around the `anchors`.
    pub fn coarsen(&mut self, budget: usize, anchors: &[u64]) {
        for level in 1..u64::BITS {
            if self.weight <= budget {
                return;
            }
            self.frames.dedup_by(|next, kept| {
                let joined = Window { end: next.window.end, ..kept.window };
                let aligned = joined.start >> level == (joined.end - 1) >> level;
                let merges = aligned && anchors.iter().all(|&anchor| is_far(joined, anchor));
                if merges {
                    kept.absorb(next);
                }
                merges
            });
            self.weight = self.frames.iter().map(|frame| frame.activity.weight()).sum();
        }
    }
}

fn is_far(window: Window, anchor: u64) -> bool {
    let distance = window.start.saturating_sub(anchor).max(anchor.saturating_sub(window.end));
    window.width() <= distance / ANCHOR_GRADING
}
