//! An ordered series of measurements that stays within a memory budget by merging neighbours.
//!
//! Each item covers a range of positions, which are steps or clock ticks. It is usually a frame: what one rank did
//! over that range. Merging loses resolution but no totals. The caller names anchors, the positions at which
//! resolution matters most, such as the newest step.

use std::ops::Range;

use crate::frame::{Frame, StepRange};

/// A merged range must be at least this many times its own width away from every anchor.
const ANCHOR_DISTANCE_PER_WIDTH: u64 = 16;

/// A measurement over a range of positions that can be merged with others.
pub trait TimelineItem {
    /// Returns the positions that the item covers.
    fn range(&self) -> StepRange;
    /// Returns the item's size, in the unit of the timeline's budget.
    fn weight(&self) -> usize;
    /// Adds `other` to this item, and widens the range to cover both.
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

/// Items in order of position, with ranges that do not overlap.
#[derive(Clone, Debug)]
pub struct Timeline<T = Frame> {
    frames: Vec<T>,
    /// The sum of the items' weights.
    weight: usize,
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self { frames: Vec::new(), weight: 0 }
    }
}

impl<T: TimelineItem> Timeline<T> {
    /// Returns the items in order.
    pub fn frames(&self) -> &[T] {
        &self.frames
    }

    /// Returns the items in order, consuming the timeline.
    pub fn into_frames(self) -> Vec<T> {
        self.frames
    }

    /// Returns the sum of the items' weights.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Adds an item and merges it with those that it overlaps. A long step, for one, arrives in several parts.
    pub fn insert(&mut self, mut frame: T) {
        for old in self.remove(&frame.range().positions()) {
            frame.merge_with(&old);
        }
        self.weight += frame.weight();
        self.frames.insert(self.indices(&frame.range().positions()).start, frame);
    }

    /// Removes and returns the items that overlap `positions`.
    pub fn remove(&mut self, positions: &Range<u64>) -> Vec<T> {
        let removed: Vec<T> = self.frames.drain(self.indices(positions)).collect();
        self.weight -= removed.iter().map(T::weight).sum::<usize>();
        removed
    }

    /// Returns the items that overlap `positions`.
    pub fn overlapping(&self, positions: &Range<u64>) -> &[T] {
        &self.frames[self.indices(positions)]
    }

    fn indices(&self, positions: &Range<u64>) -> Range<usize> {
        let first = self.frames.partition_point(|frame| frame.range().end <= positions.start);
        first..first.max(self.frames.partition_point(|frame| frame.range().start < positions.end))
    }

    /// Merges items until their weight fits `budget` or no more may merge. The nearer a range is to one of the
    /// `anchors`, the narrower it stays.
    pub fn coarsen(&mut self, budget: usize, anchors: &[u64]) {
        self.merge_where(budget, |range| anchors.iter().all(|&anchor| is_far_from_anchor(range, anchor)));
    }

    /// Merges as [`Self::coarsen`] does, but keeps only a boundary between items at each anchor.
    pub fn coarsen_keeping_boundaries(&mut self, budget: usize, anchors: &[u64]) {
        self.merge_where(budget, |range| anchors.iter().all(|&at| at <= range.start || range.end <= at));
    }

    /// Merges neighbours within aligned blocks of 2, 4, 8... positions, wherever the merged range `is_allowed`.
    /// Aligned blocks give different ranks the same boundaries.
    fn merge_where(&mut self, budget: usize, is_allowed: impl Fn(StepRange) -> bool) {
        let end = self.frames.last().map_or(0, |frame| frame.range().end);
        for level in 1..=(u64::BITS - end.leading_zeros()).min(u64::BITS - 1) {
            if self.weight <= budget {
                return;
            }
            self.frames.dedup_by(|next, kept| {
                let joined = StepRange { end: next.range().end, ..kept.range() };
                let merges = joined.start >> level == (joined.end - 1) >> level && is_allowed(joined);
                if merges {
                    kept.merge_with(next);
                }
                merges
            });
            self.weight = self.frames.iter().map(T::weight).sum();
        }
    }
}

fn is_far_from_anchor(range: StepRange, anchor: u64) -> bool {
    let distance = range.start.saturating_sub(anchor).max(anchor.saturating_sub(range.end));
    range.width() <= distance / ANCHOR_DISTANCE_PER_WIDTH
}
