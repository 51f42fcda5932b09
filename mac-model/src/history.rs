//! All that is known of one rank.

use std::ops::{Range, RangeInclusive};

use crate::application::GridPlace;
use crate::frame::{Activity, Axis, Frame, TICK_NS};
use crate::machine::Placement;
use crate::symbols::Id;
use crate::table::Merge;
use crate::timeline::Timeline;

#[derive(Debug, Default)]
pub struct RankHistory {
    pub placement: Placement,
    pub grid: Option<GridPlace>,
    /// The whole run so far.
    pub total: Activity,
    /// The rank has stopped recording.
    pub finished: bool,
    /// The number of its first step. That step's work is among the ticks, along with the set-up.
    pub first_step: Option<i64>,
    ticks: Timeline,
    steps: Timeline,
    /// The run's id for each of the rank's own, from 1.
    pub(crate) ids: Vec<Id>,
    /// The weight that the last coarsening could not get below.
    irreducible: usize,
    /// The position after its last step. It is more than its count of steps if it missed a launch.
    reached: u64,
}

impl RankHistory {
    pub fn timeline(&self, axis: Axis) -> &Timeline {
        match axis {
            Axis::Tick => &self.ticks,
            Axis::Step => &self.steps,
        }
    }

    fn timeline_mut(&mut self, axis: Axis) -> &mut Timeline {
        match axis {
            Axis::Tick => &mut self.ticks,
            Axis::Step => &mut self.steps,
        }
    }

    /// How many steps or ticks it has completed.
    pub fn progress(&self, axis: Axis) -> u64 {
        match axis {
            Axis::Tick if self.finished => self.total.end_ns().div_ceil(TICK_NS),
            Axis::Tick => self.total.end_ns() / TICK_NS,
            Axis::Step => self.reached.max(self.total.steps.count),
        }
    }

    /// The positions of the frames that hold any of these step numbers.
    pub fn positions_of(&self, axis: Axis, numbers: &RangeInclusive<i64>) -> Option<Range<u64>> {
        let wanted = |(first, last): (i64, i64)| first <= *numbers.end() && *numbers.start() <= last;
        let is_among_ticks = axis == Axis::Step && !self.ticks.frames().is_empty();
        let first_step = self.first_step.filter(|number| is_among_ticks && numbers.contains(number));
        let frames = self.timeline(axis).frames().iter().filter(|frame| frame.numbers().is_some_and(wanted));
        hull(first_step.map(|_| 0..1).into_iter().chain(frames.map(|frame| frame.window.positions())))
    }

    /// Adds a frame, and coarsens old ones to stay within `budget`, sparing the newest and the `focus`.
    pub(crate) fn add(&mut self, frame: Frame, budget: usize, focus: Option<&RangeInclusive<i64>>) {
        let axis = frame.window.axis;
        self.first_step = self.first_step.or(frame.activity.steps.numbers.0.map(|(first, _)| first));
        if axis == Axis::Step {
            self.reached = self.reached.max(frame.window.start.saturating_add(frame.activity.steps.count));
        }
        self.total.merge(&frame.activity);
        self.total.fold_old_patches();
        let mut anchors = vec![frame.window.end];
        self.timeline_mut(axis).insert(frame);
        if self.timeline(axis).weight() > budget.max(self.irreducible * 3 / 2) {
            let focus = focus.and_then(|numbers| self.positions_of(axis, numbers));
            anchors.extend(focus.into_iter().flat_map(|positions| [positions.start, positions.end]));
            self.timeline_mut(axis).coarsen(budget * 2 / 3, &anchors);
            self.irreducible = self.timeline(axis).weight();
        }
    }
}

/// The smallest range that holds all of `ranges`.
pub(crate) fn hull(ranges: impl IntoIterator<Item = Range<u64>>) -> Option<Range<u64>> {
    ranges.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
