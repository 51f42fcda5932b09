//! Chooses which frames of one rank are kept when the launches of a restarted job are joined.
//!
//! A frame is what the rank did over a range of steps, or of clock ticks before its first step. The work of a later
//! launch's set-up is added to its first step, and the work after an earlier launch's last step to that step. A
//! launch is one start of the job. Symbols are the names that a rank numbers, from 1 in each launch.

use rankscope_model::frame::{Axis, Frame, StepRange};
use rankscope_model::table::Merge;

use super::trim::keep_steps_before;

/// The state of one rank while the launches are joined.
#[derive(Default)]
pub(super) struct RankFilter {
    /// The number of symbols that the rank has defined in all launches so far.
    pub symbols: u32,
    /// The number that it defined before this launch. This launch's symbol IDs are shifted by it.
    pub earlier_symbols: u32,
    /// The number of steps that were kept of this launch.
    steps: u64,
    /// Whether the rank has reached a step that a later launch runs again. Nothing more is kept then.
    reached_redone_step: bool,
    /// Work whose step has not ended yet, and so has no number.
    pending: Option<Frame>,
}

impl RankFilter {
    /// Resets the state for the next launch.
    pub(super) fn restart(&mut self) {
        *self = Self { symbols: self.symbols, earlier_symbols: self.symbols, ..Self::default() };
    }

    /// Returns the part of `frame` that is kept, or `None` if it is dropped or held back until its step ends.
    ///
    /// Steps numbered `redone_from` or higher are dropped. Ticks that end before `set_up_ns` become part of the
    /// first step.
    pub(super) fn keep(
        &mut self,
        mut frame: Frame,
        redone_from: Option<i64>,
        has_later_launch: bool,
        set_up_ns: Option<u64>,
    ) -> Option<Frame> {
        if self.reached_redone_step {
            return None;
        }
        let is_tick = frame.range.axis == Axis::Tick;
        let Some((first, last)) = frame.data.steps.numbers.0 else {
            let is_deferred =
                if is_tick { set_up_ns.is_some_and(|ns| frame.data.end_ns() < ns) } else { has_later_launch };
            self.add_pending(&mut frame);
            if is_deferred {
                self.pending = Some(frame);
                return None;
            }
            return Some(frame);
        };
        if let Some(redone_from) = redone_from.filter(|&redone_from| last >= redone_from) {
            self.reached_redone_step = true;
            if first >= redone_from {
                return None;
            }
            keep_steps_before(&mut frame.data, redone_from);
        }
        self.add_pending(&mut frame);
        let start = self.steps.min(u64::MAX - 1);
        self.steps = start.saturating_add(frame.data.steps.count.max(1));
        let is_moved = if is_tick { set_up_ns.is_some() } else { has_later_launch };
        if is_moved {
            frame.range = StepRange { axis: Axis::Step, start, end: self.steps };
        }
        Some(frame)
    }

    /// Merges the work that was held back into `frame`.
    fn add_pending(&mut self, frame: &mut Frame) {
        if let Some(pending) = self.pending.take() {
            frame.data.merge(&pending.data);
            frame.data.fold_old_patches();
            if pending.range.axis == frame.range.axis {
                frame.range.start = frame.range.start.min(pending.range.start);
            }
        }
    }

    /// Returns what a rank that finished normally did after its last step, as a part of that step.
    pub(super) fn take_final_work(&mut self) -> Option<Frame> {
        let mut frame = self.pending.take().filter(|_| !self.reached_redone_step)?;
        if let Some(start) = self.steps.checked_sub(1) {
            frame.range = StepRange { axis: Axis::Step, start, end: self.steps };
        }
        Some(frame)
    }
}
