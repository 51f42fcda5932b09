//! All that is known of one rank.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rankscope_format::compressed_frame::CompressedFrame;
use rankscope_model::application::GridPosition;
use rankscope_model::frame::{Axis, Frame, FrameData, TICK_NS};
use rankscope_model::machine::Placement;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::table::Merge;
use rankscope_model::timeline::Timeline;

use crate::overview::OverviewBin;

/// The bytes of history that a rank may keep.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Past this, steps far from the newest and the focus merge.
    pub usual: usize,
    /// Past this, all merge but the newest frame and the focus.
    pub most: usize,
}

#[derive(Debug, Default)]
pub struct RankHistory {
    pub placement: Placement,
    pub grid: Option<GridPosition>,
    /// The whole run so far.
    pub total: Arc<FrameData>,
    /// The rank has stopped recording.
    pub finished: bool,
    /// The number of its first step. That step's work is among the ticks, along with the set-up.
    pub first_step: Option<i64>,
    /// How long its pace lets it go without a frame.
    pub max_frame_gap_ns: u64,
    ticks: Timeline<CompressedFrame>,
    steps: Timeline<CompressedFrame>,
    /// The run's id for each of the rank's own, from 1.
    pub(crate) ids: Vec<SymbolId>,
    /// The weight that the last coarsening could not get below.
    irreducible: usize,
    /// The position after its last step. It is more than its count of steps if it missed a launch.
    reached: u64,
}

impl RankHistory {
    pub fn timeline(&self, axis: Axis) -> &Timeline<CompressedFrame> {
        match axis {
            Axis::Tick => &self.ticks,
            Axis::Step => &self.steps,
        }
    }

    fn timeline_mut(&mut self, axis: Axis) -> &mut Timeline<CompressedFrame> {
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
        let frames =
            self.timeline(axis).frames().iter().filter(|frame| frame.step_numbers.is_some_and(wanted));
        hull(first_step.map(|_| 0..1).into_iter().chain(frames.map(|frame| frame.range.positions())))
    }

    /// Adds a frame, and returns what it adds to the run's overview.
    pub fn add(&mut self, symbols: &Symbols, rank: u32, mut frame: Frame, is_last: bool) -> OverviewBin {
        let axis = frame.range.axis;
        self.first_step = self.first_step.or(frame.data.steps.numbers.0.map(|(first, _)| first));
        if axis == Axis::Step {
            self.reached = self.reached.max(frame.range.start.saturating_add(frame.data.steps.count));
        }
        let total = Arc::make_mut(&mut self.total);
        total.merge(&frame.data);
        total.fold_old_patches();
        total.shrink_to_fit();

        let mut column = OverviewBin::from_frame(symbols, rank, &frame);
        let earlier = self.timeline_mut(axis).remove(&frame.range.positions());
        earlier.iter().for_each(|part| frame.merge_with(&part.unpack()));
        let steps = frame.data.steps.count;
        let is_whole = axis == Axis::Tick || steps >= frame.range.width() || (is_last && steps > 0);
        if !is_whole || !earlier.is_empty() {
            column = column
                .with_peaks_of(is_whole.then(|| OverviewBin::from_frame(symbols, rank, &frame)).as_ref());
        }
        self.timeline_mut(axis).insert(CompressedFrame::new(frame));
        if axis == Axis::Step && self.total.steps.count > 1 {
            // The set-up is only ever shown as part of the first step.
            self.ticks.coarsen_keeping_boundaries(0, &[]);
        }
        column
    }

    /// Coarsens old frames to stay within `budget`, sparing the newest and the `focus`.
    pub(crate) fn trim(&mut self, axis: Axis, budget: Budget, focus: Option<&RangeInclusive<i64>>) {
        let weight = self.timeline(axis).weight();
        if weight <= budget.usual.max(self.irreducible * 3 / 2).min(budget.most) {
            return;
        }
        let newest = self.timeline(axis).frames().last().map(|frame| frame.range.positions());
        let kept = newest.into_iter().chain(focus.and_then(|numbers| self.positions_of(axis, numbers)));
        let anchors: Vec<u64> = kept.flat_map(|positions| [positions.start, positions.end]).collect();
        let timeline = self.timeline_mut(axis);
        timeline.coarsen(budget.usual * 2 / 3, &anchors);
        if timeline.weight() > budget.most {
            timeline.coarsen_keeping_boundaries(budget.most, &anchors);
        }
        self.irreducible = self.timeline(axis).weight();
    }
}

/// The smallest range that holds all of `ranges`.
pub fn hull(ranges: impl IntoIterator<Item = Range<u64>>) -> Option<Range<u64>> {
    ranges.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
