//! Frames on one axis, in order and within a budget.

use std::ops::Range;

use crate::frame::{Frame, StepRange};

/// Near an anchor, a window may be at most this fraction of its distance from it.
const ANCHOR_GRADING: u64 = 16;

/// What a timeline holds: something measured over a window, which can be widened.
pub trait TimelineItem {
    fn range(&self) -> StepRange;
    fn weight(&self) -> usize;
    fn merge_with(&mut self, other: &Self);
}

impl TimelineItem for Frame {
    fn range(&self) -> StepRange {
        self.range
    }

    fn weight(&self) -> usize {
        self.data.weight()
    }

    fn merge_with(&mut self, other: &Self) {
        Frame::merge_with(self, other);
    }
}

#[derive(Clone, Debug)]
pub struct Timeline<T = Frame> {
    /// Sorted, with windows that do not overlap.
    frames: Vec<T>,
    weight: usize,
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self { frames: Vec::new(), weight: 0 }
    }
}

impl<T: TimelineItem> Timeline<T> {
    pub fn frames(&self) -> &[T] {
        &self.frames
    }

    pub fn into_frames(self) -> Vec<T> {
        self.frames
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Adds a frame. It merges with those that it overlaps, as a part of a long step does with the rest.
    pub fn insert(&mut self, mut frame: T) {
        for old in self.remove(&frame.range().positions()) {
            frame.merge_with(&old);
        }
        self.weight += frame.weight();
        self.frames.insert(self.indices(&frame.range().positions()).start, frame);
    }

    /// Takes out the frames that overlap these positions.
    pub fn remove(&mut self, positions: &Range<u64>) -> Vec<T> {
        let removed: Vec<T> = self.frames.drain(self.indices(positions)).collect();
        self.weight -= removed.iter().map(T::weight).sum::<usize>();
        removed
    }

    pub fn overlapping(&self, positions: &Range<u64>) -> &[T] {
        &self.frames[self.indices(positions)]
    }

    fn indices(&self, positions: &Range<u64>) -> Range<usize> {
        let first = self.frames.partition_point(|frame| frame.range().end <= positions.start);
        first..first.max(self.frames.partition_point(|frame| frame.range().start < positions.end))
    }

    /// Merges frames into ever wider aligned windows until they fit `budget` or can merge no further.
    /// Resolution is kept around the `anchors`.
    pub fn coarsen(&mut self, budget: usize, anchors: &[u64]) {
        self.merge_where(budget, |window| anchors.iter().all(|&anchor| is_far(window, anchor)));
    }

    /// As [`Self::coarsen`], but keeps no more than a boundary at each anchor.
    pub fn coarsen_keeping_boundaries(&mut self, budget: usize, anchors: &[u64]) {
        self.merge_where(budget, |window| anchors.iter().all(|&at| at <= window.start || window.end <= at));
    }

    fn merge_where(&mut self, budget: usize, may_be: impl Fn(StepRange) -> bool) {
        let end = self.frames.last().map_or(0, |frame| frame.range().end);
        for level in 1..=(u64::BITS - end.leading_zeros()).min(u64::BITS - 1) {
            if self.weight <= budget {
                return;
            }
            self.frames.dedup_by(|next, kept| {
                let joined = StepRange { end: next.range().end, ..kept.range() };
                let merges = joined.start >> level == (joined.end - 1) >> level && may_be(joined);
                if merges {
                    kept.merge_with(next);
                }
                merges
            });
            self.weight = self.frames.iter().map(T::weight).sum();
        }
    }
}

fn is_far(window: StepRange, anchor: u64) -> bool {
    let distance = window.start.saturating_sub(anchor).max(anchor.saturating_sub(window.end));
    window.width() <= distance / ANCHOR_GRADING
}
