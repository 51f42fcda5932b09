//! Picks the frames of one rank that the timeline keeps.

use rankscope_model::frame::{Axis, Frame, StepRange};
use rankscope_model::table::Merge;

use super::trim::keep_before;

#[derive(Default)]
pub struct Rank {
    /// How many it has brought in all, and how many before this launch.
    pub symbols: u32,
    pub earlier_symbols: u32,
    /// What it has kept of this launch.
    steps: u64,
    is_cut: bool,
    /// Work whose step has not ended yet, and so has no number.
    pending: Option<Frame>,
}

impl Rank {
    pub fn restart(&mut self) {
        *self = Self { symbols: self.symbols, earlier_symbols: self.symbols, ..Self::default() };
    }

    /// Ticks that end before `set_up_ns` become part of the first step.
    pub fn keep(
        &mut self,
        mut frame: Frame,
        cut: Option<i64>,
        is_followed: bool,
        set_up_ns: Option<u64>,
    ) -> Option<Frame> {
        if self.is_cut {
            return None;
        }
        let is_tick = frame.range.axis == Axis::Tick;
        let Some((first, last)) = frame.data.steps.numbers.0 else {
            let waits =
                if is_tick { set_up_ns.is_some_and(|ns| frame.data.end_ns() < ns) } else { is_followed };
            self.add_pending(&mut frame);
            if waits {
                self.pending = Some(frame);
                return None;
            }
            return Some(frame);
        };
        if let Some(cut) = cut.filter(|&cut| last >= cut) {
            self.is_cut = true;
            if first >= cut {
                return None;
            }
            keep_before(&mut frame.data, cut);
        }
        self.add_pending(&mut frame);
        let start = self.steps.min(u64::MAX - 1);
        self.steps = start.saturating_add(frame.data.steps.count.max(1));
        let is_moved = if is_tick { set_up_ns.is_some() } else { is_followed };
        if is_moved {
            frame.range = StepRange { axis: Axis::Step, start, end: self.steps };
        }
        Some(frame)
    }

    fn add_pending(&mut self, frame: &mut Frame) {
        if let Some(pending) = self.pending.take() {
            frame.data.merge(&pending.data);
            frame.data.fold_old_patches();
            if pending.range.axis == frame.range.axis {
                frame.range.start = frame.range.start.min(pending.range.start);
            }
        }
    }

    /// What a rank that ended in good order did after its last step. It becomes part of that step.
    pub fn wind_down(&mut self) -> Option<Frame> {
        let mut frame = self.pending.take().filter(|_| !self.is_cut)?;
        if let Some(start) = self.steps.checked_sub(1) {
            frame.range = StepRange { axis: Axis::Step, start, end: self.steps };
        }
        Some(frame)
    }
}
