//! Everything that a recording holds about one rank, kept within a memory budget.
//!
//! A frame is what the rank did over a range of positions. Positions are steps, or ticks of 10 ms until the rank
//! first calls the step hook, and each of these two axes has its own timeline. The focus is a range of steps that
//! the user asked for, at whose ends no frames are merged. A timeline's weight is its size in bytes.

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

/// The bytes of frames that one rank may keep.
#[derive(Clone, Copy)]
pub(crate) struct HistoryBudget {
    /// Above this, frames that are far from the newest one and from the focus are merged.
    pub target: usize,
    /// Above this, all frames are merged except the newest one and the focus.
    pub hard_limit: usize,
}

/// The placement and the measurements of one rank.
#[derive(Debug, Default)]
pub struct RankHistory {
    /// Where the rank runs.
    pub placement: Placement,
    /// The rank's position in a Cartesian communicator, if it made one.
    pub grid: Option<GridPosition>,
    /// The sum of all its frames so far.
    pub total: Arc<FrameData>,
    /// Whether the rank has stopped recording.
    pub finished: bool,
    /// The number of its first step. That step has no known start, so its work is among the ticks, with the set-up.
    pub first_step: Option<i64>,
    /// The longest time that may pass between two of its frames, given their size and the recording's byte rate.
    pub max_frame_gap_ns: u64,
    ticks: Timeline<CompressedFrame>,
    steps: Timeline<CompressedFrame>,
    /// The run's symbol ID for each of the rank's own IDs, which count from 1.
    pub(crate) run_ids: Vec<SymbolId>,
    /// The weight that the last coarsening could not get below. Coarsening is not tried again until well above it.
    irreducible_weight: usize,
    /// The position after its last step. It exceeds the count of its steps if the rank was absent from a launch.
    steps_end: u64,
}

impl RankHistory {
    /// Returns the rank's frames on one axis.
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

    /// Returns how many steps or ticks the rank has completed.
    pub fn progress(&self, axis: Axis) -> u64 {
        match axis {
            Axis::Tick if self.finished => self.total.end_ns().div_ceil(TICK_NS),
            Axis::Tick => self.total.end_ns() / TICK_NS,
            Axis::Step => self.steps_end.max(self.total.steps.count),
        }
    }

    /// Returns the positions of the frames that contain any of these step numbers.
    pub(crate) fn positions_of(&self, axis: Axis, numbers: &RangeInclusive<i64>) -> Option<Range<u64>> {
        let wanted = |(first, last): (i64, i64)| first <= *numbers.end() && *numbers.start() <= last;
        let is_among_ticks = axis == Axis::Step && !self.ticks.frames().is_empty();
        let first_step = self.first_step.filter(|number| is_among_ticks && numbers.contains(number));
        let frames =
            self.timeline(axis).frames().iter().filter(|frame| frame.step_numbers.is_some_and(wanted));
        hull(first_step.map(|_| 0..1).into_iter().chain(frames.map(|frame| frame.range.positions())))
    }

    /// Adds a frame, and returns its contribution to the overview, the summary of all ranks over time. `is_last`
    /// marks the rank's final frame.
    pub(crate) fn add(
        &mut self,
        symbols: &Symbols,
        rank: u32,
        mut frame: Frame,
        is_last: bool,
    ) -> OverviewBin {
        let axis = frame.range.axis;
        self.first_step = self.first_step.or(frame.data.steps.numbers.0.map(|(first, _)| first));
        if axis == Axis::Step {
            self.steps_end = self.steps_end.max(frame.range.start.saturating_add(frame.data.steps.count));
        }
        let total = Arc::make_mut(&mut self.total);
        total.merge(&frame.data);
        total.fold_old_patches();
        total.shrink_to_fit();

        let mut bin = OverviewBin::from_frame(symbols, rank, &frame);
        // A long step arrives in pieces, which are merged here.
        let earlier = self.timeline_mut(axis).remove(&frame.range.positions());
        earlier.iter().for_each(|piece| frame.merge_with(&piece.unpack()));
        let steps = frame.data.steps.count;
        let is_whole = axis == Axis::Tick || steps >= frame.range.width() || (is_last && steps > 0);
        if !is_whole || !earlier.is_empty() {
            bin =
                bin.with_peaks_of(is_whole.then(|| OverviewBin::from_frame(symbols, rank, &frame)).as_ref());
        }
        self.timeline_mut(axis).insert(CompressedFrame::new(frame));
        if axis == Axis::Step && self.total.steps.count > 1 {
            // The set-up is only ever shown as part of the first step.
            self.ticks.coarsen_keeping_boundaries(0, &[]);
        }
        bin
    }

    /// Merges old frames to stay within `budget`. It keeps detail near the newest frame and at both ends of
    /// `focus`, a range of step numbers.
    pub(crate) fn trim(&mut self, axis: Axis, budget: HistoryBudget, focus: Option<&RangeInclusive<i64>>) {
        let weight = self.timeline(axis).weight();
        if weight <= budget.target.max(self.irreducible_weight * 3 / 2).min(budget.hard_limit) {
            return;
        }
        let newest = self.timeline(axis).frames().last().map(|frame| frame.range.positions());
        let kept = newest.into_iter().chain(focus.and_then(|numbers| self.positions_of(axis, numbers)));
        let anchors: Vec<u64> = kept.flat_map(|positions| [positions.start, positions.end]).collect();
        let timeline = self.timeline_mut(axis);
        timeline.coarsen(budget.target * 2 / 3, &anchors);
        if timeline.weight() > budget.hard_limit {
            timeline.coarsen_keeping_boundaries(budget.hard_limit, &anchors);
        }
        self.irreducible_weight = self.timeline(axis).weight();
    }
}

/// Returns the smallest range that contains all of `ranges`.
pub fn hull(ranges: impl IntoIterator<Item = Range<u64>>) -> Option<Range<u64>> {
    ranges.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
