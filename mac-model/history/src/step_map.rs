//! Gives a recording other steps than it was recorded with, or takes its steps away.
//!
//! A recording's frames cover *recorded positions*, which are 10 ms ticks or steps. A [`StepMap`] joins consecutive
//! ones into *groups*, and says which *shown positions* each group stands for. All ranks share the map, so they agree
//! on the steps. Frames are only added up and never divided, so every total stays exact.

use std::ops::Range;

use rankscope_model::frame::{Axis, StepRange, Steps, WorstStep};
use rankscope_model::table::{Bounds, Max};
use rankscope_model::timeline::TimelineItem;

/// The end of one group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Boundary {
    /// The recorded position after the group.
    pub recorded: u64,
    /// The shown position after it.
    pub shown: u64,
    /// Its slowest step, as far as the frames tell.
    pub worst: Option<WorstStep>,
}

/// The groups of a run.
#[derive(Debug, PartialEq)]
pub struct StepMap {
    /// What the recorded positions count.
    pub recorded_axis: Axis,
    /// What the shown positions count.
    pub shown_axis: Axis,
    /// There is at least one, and both positions rise from each to the next. The first ends the program's set-up, which
    /// counts as the first step. What comes after the last takes one more position, in which no step ends.
    pub boundaries: Vec<Boundary>,
}

impl StepMap {
    /// Returns the shown position that has been reached at a recorded one.
    pub fn shown(&self, recorded: u64) -> u64 {
        self.boundaries[..self.passed(recorded)].last().map_or(0, |boundary| boundary.shown)
    }

    fn passed(&self, recorded: u64) -> usize {
        self.boundaries.partition_point(|boundary| boundary.recorded <= recorded)
    }

    /// Returns the shown positions of a frame. One that is wider than a group counts for the groups that end in it.
    fn positions(&self, recorded: StepRange) -> Range<u64> {
        let start = self.shown(recorded.start);
        let next = self.boundaries.get(self.passed(recorded.start));
        start..next.map_or(start.saturating_add(1), |boundary| boundary.shown).max(self.shown(recorded.end))
    }

    /// Sorts frames that are in order into their groups. The set-up is on the axis of ticks, as it is in a recording.
    pub(crate) fn groups<'a, T: TimelineItem>(
        &self,
        [ticks, steps]: [&'a [T]; 2],
    ) -> Vec<(StepRange, Vec<&'a T>)> {
        let mut groups: Vec<(StepRange, Vec<&T>)> = Vec::new();
        let (set_up, frames) =
            if self.recorded_axis == Axis::Step { (ticks, steps) } else { (&[][..], ticks) };
        let set_up = set_up.iter().map(|frame| (0..self.boundaries[0].shown, frame));
        for (Range { start, end }, frame) in
            set_up.chain(frames.iter().map(|it| (self.positions(it.range()), it)))
        {
            let range = StepRange { axis: self.shown_axis, start, end };
            match groups.last_mut().filter(|last| last.0.overlaps(&range)) {
                Some((last, members)) => {
                    last.cover(&range);
                    members.push(frame);
                }
                None => groups.push((range, vec![frame])),
            }
        }
        if let Some((first @ StepRange { start: 0, end: 1, .. }, _)) = groups.first_mut() {
            first.axis = Axis::Tick;
        }
        groups
    }

    /// Returns the steps that end within these shown positions.
    pub(crate) fn steps(&self, positions: Range<u64>) -> Steps {
        let Range { start, end } = positions.start..positions.end.min(self.shown(u64::MAX));
        if self.shown_axis == Axis::Tick || start >= end {
            return Steps::default();
        }
        let [first, last] =
            [start, end].map(|at| self.boundaries.partition_point(|boundary| boundary.shown <= at));
        Steps {
            count: end - start,
            numbers: Bounds(Some((start.cast_signed().saturating_add(1), end.cast_signed()))),
            worst: Max(self.boundaries[first..last].iter().filter_map(|boundary| boundary.worst).max()),
            ..Steps::default()
        }
    }
}
