//! The frames of one rank in order, kept within a memory budget.
//!
//! A frame is what the rank did over a range of positions. Positions are steps, or ticks of 10 ms until the rank
//! first calls the step hook, and each of these two axes has its own timeline. A timeline's weight is its size in
//! bytes.

use std::ops::{Range, RangeInclusive};

use rankscope_model::frame::Axis;
use rankscope_model::timeline::Timeline;

use crate::stored_frame::StoredFrame;

/// The bytes of frames that all ranks together normally keep.
const TARGET_BYTES: usize = 128 << 20;
/// The bytes of frames that all ranks together keep at most.
const MAX_BYTES: usize = 240 << 20;
/// The bytes of frames that one rank normally keeps. This bounds the work for one picture when the ranks are few.
const TARGET_BYTES_PER_RANK: usize = 4 << 20;

/// Says which frames a reader may merge to save memory.
#[derive(Clone, Debug, Default)]
pub struct Retention {
    /// The number of ranks that share the memory.
    pub ranks: u32,
    /// A range of step numbers at whose ends no frames are merged.
    pub focus: Option<RangeInclusive<i64>>,
    /// If set, no frames are merged at all.
    pub full_resolution: bool,
}

/// A rank's frames on both axes.
#[derive(Debug, Default)]
pub(crate) struct Timelines {
    /// The timelines, indexed by [`Axis`].
    pub by_axis: [Timeline<StoredFrame>; 2],
    /// The weight that the last coarsening could not get below. Coarsening is not tried again until well above it.
    irreducible_weight: usize,
}

impl Timelines {
    /// Returns the positions of the frames that contain any of these step numbers. `first_step` is the number of
    /// the rank's first step, whose work is among the ticks.
    pub(crate) fn positions_of(
        &self,
        axis: Axis,
        numbers: &RangeInclusive<i64>,
        first_step: Option<i64>,
    ) -> Option<Range<u64>> {
        let wanted = |(first, last): (i64, i64)| first <= *numbers.end() && *numbers.start() <= last;
        let is_among_ticks = axis == Axis::Step && !self.by_axis[Axis::Tick as usize].frames().is_empty();
        let first_step = first_step.filter(|_| is_among_ticks);
        let frames = self.by_axis[axis as usize].frames().iter();
        let numbered = frames.filter_map(|frame| Some((frame.step_numbers()?, frame.range.positions())));
        // If the numbers have been reset, they stand for the last steps that have them.
        let newest_first = numbered.rev().chain(first_step.map(|number| ((number, number), 0..1)));
        hull(newest_first.skip_while(|it| !wanted(it.0)).take_while(|it| wanted(it.0)).map(|it| it.1))
    }

    /// Merges all ticks into one frame. In a run with steps they are the set-up, which is only ever shown as part
    /// of the first step.
    pub(crate) fn merge_set_up(&mut self) {
        self.by_axis[Axis::Tick as usize].coarsen_keeping_boundaries(0, &[]);
    }

    /// Merges old frames to stay within the budget. It keeps detail near the newest frame and at both ends of the
    /// focus. Above the hard limit, it keeps only the newest frame and the focus themselves.
    pub(crate) fn trim(&mut self, axis: Axis, retention: &Retention, first_step: Option<i64>) {
        let ranks = retention.ranks.max(1) as usize;
        let (target, hard_limit) = ((TARGET_BYTES / ranks).min(TARGET_BYTES_PER_RANK), MAX_BYTES / ranks);
        let timeline = &self.by_axis[axis as usize];
        if retention.full_resolution
            || timeline.weight() <= target.max(self.irreducible_weight * 3 / 2).min(hard_limit)
        {
            return;
        }
        let newest = timeline.frames().last().map(|frame| frame.range.positions());
        let focus = retention.focus.as_ref().and_then(|numbers| self.positions_of(axis, numbers, first_step));
        let anchors: Vec<u64> =
            newest.into_iter().chain(focus).flat_map(|kept| [kept.start, kept.end]).collect();
        let timeline = &mut self.by_axis[axis as usize];
        timeline.coarsen(target * 2 / 3, &anchors);
        if timeline.weight() > hard_limit {
            timeline.coarsen_keeping_boundaries(hard_limit, &anchors);
        }
        self.irreducible_weight = timeline.weight();
    }
}

/// Returns the smallest range that contains all of `ranges`.
pub fn hull(ranges: impl IntoIterator<Item = Range<u64>>) -> Option<Range<u64>> {
    ranges.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
