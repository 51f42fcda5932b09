//! Cuts the rank's time into frames: by ticks until the first step hook, and by steps from then on.

use rankscope_model::frame::{Axis, Frame, FrameData, OVERDUE_FRAMES, StepRange, Steps, TICK_NS, WorstStep};
use rankscope_model::gauge::{OrderedF64, Sample};
use rankscope_model::table::{Bounds, Max, Merge};

use super::owned_patches::OwnedPatches;
use super::rate_limiter::{FrameRateLimiter, boundary_after};
use crate::collectors::process_counters;
use crate::collectors::resources::Resources;
use crate::thread;

/// A silence of many ticks, as in one long call, is cut into at most about this many frames.
const MAX_FRAMES_PER_GAP: u64 = 32;

pub struct FrameCutter {
    /// Where the open frame starts, and where it is planned to end.
    range: StepRange,
    open: FrameData,
    opened_ns: u64,
    collected_ns: u64,
    collected_steps: u64,
    /// MPI time that a lane had charged beyond the moment of the last sweep.
    early_mpi_ns: u64,
    steps: u64,
    last_number: i64,
    last_step_ns: u64,
    paused: bool,
    /// How long one reading of the clock takes.
    read_cost_ns: u64,
    /// While steering holds the run: since when, and whether the recording was paused before.
    steering_pause: Option<(u64, bool)>,
    patches: OwnedPatches,
    resources: Resources,
    rate_limiter: FrameRateLimiter,
    /// Frames that are ready to go.
    closed: Vec<Frame>,
}

impl FrameCutter {
    pub fn new(ranks: u32, read_cost_ns: u64) -> Self {
        Self {
            read_cost_ns,
            range: StepRange { axis: Axis::Tick, start: 0, end: 1 },
            open: FrameData::default(),
            opened_ns: 0,
            collected_ns: 0,
            collected_steps: 0,
            early_mpi_ns: 0,
            steps: 0,
            last_number: 0,
            last_step_ns: 0,
            paused: false,
            steering_pause: None,
            patches: OwnedPatches::default(),
            resources: Resources::new(),
            rate_limiter: FrameRateLimiter::new(ranks),
            closed: Vec::new(),
        }
    }

    /// When [`Self::advance`] next has work to do.
    pub fn due_ns(&self) -> u64 {
        if self.range.axis == Axis::Tick && self.steering_pause.is_none() {
            self.range.end * TICK_NS
        } else {
            u64::MAX
        }
    }

    /// Closes the ticks that have passed. Every change in a lane comes here first, so each lane has been
    /// in its present state throughout, and the time divides exactly.
    pub fn advance(&mut self, now_ns: u64) {
        let missed_ticks = (now_ns / TICK_NS).saturating_sub(self.range.end);
        while now_ns >= self.due_ns() {
            let end = self.range.end;
            self.close(end, end * TICK_NS);
            let width =
                self.rate_limiter.width(TICK_NS).max((missed_ticks / MAX_FRAMES_PER_GAP).next_power_of_two());
            (self.range.start, self.range.end) = (end, boundary_after(end, width));
        }
    }

    /// Ends a step, and returns how long it took.
    pub fn step(&mut self, now_ns: u64, number: Option<i64>, physical_time: Option<f64>) -> u64 {
        let number = number.unwrap_or(self.last_number.wrapping_add(1));
        let time_ns = now_ns.saturating_sub(self.last_step_ns);
        let first = self.range.axis == Axis::Tick;
        (self.last_number, self.last_step_ns) = (number, now_ns);
        self.steps += 1;
        self.open.steps.merge(&Steps {
            count: 1,
            numbers: Bounds(Some((number, number))),
            // The first step cannot be told from the set-up before it.
            worst: Max((!first).then_some(WorstStep { time_ns, number })),
            physical_time: Max(physical_time.map(|time| Sample { at_ns: now_ns, value: OrderedF64(time) })),
        });
        if first {
            self.close_part(now_ns);
            self.range = StepRange { axis: Axis::Step, start: 1, end: 2 };
        } else if self.steps >= self.range.end
            || self.is_older_than(OVERDUE_FRAMES * self.rate_limiter.frame_ns, now_ns)
        {
            self.close_steps(now_ns);
        }
        time_ns
    }

    fn close_steps(&mut self, now_ns: u64) {
        let mean_ns = now_ns.saturating_sub(self.opened_ns) / (self.steps - self.range.start);
        self.close(self.steps, now_ns);
        (self.range.start, self.range.end) =
            (self.steps, boundary_after(self.steps, self.rate_limiter.width(mean_ns)));
    }

    fn is_older_than(&self, age_ns: u64, now_ns: u64) -> bool {
        now_ns.saturating_sub(self.opened_ns) >= age_ns
    }

    /// Closes what there is of a step that is taking longer than `max_age_ns`.
    pub fn close_if_long(&mut self, max_age_ns: u64, now_ns: u64) {
        if self.range.axis == Axis::Step
            && self.steering_pause.is_none()
            && self.is_older_than(max_age_ns.max(OVERDUE_FRAMES * self.rate_limiter.frame_ns), now_ns)
        {
            self.close_part(now_ns);
        }
    }

    /// Closes a frame inside a step or tick. The rest will add to it.
    fn close_part(&mut self, now_ns: u64) {
        let position = self.position(now_ns).1;
        self.close(position + 1, now_ns);
        self.range.start = position;
    }

    /// The axis, and the steps or ticks completed on it.
    pub fn position(&self, now_ns: u64) -> (Axis, u64) {
        match self.range.axis {
            Axis::Tick => (Axis::Tick, (now_ns / TICK_NS).max(self.range.start)),
            Axis::Step => (Axis::Step, self.steps),
        }
    }

    /// Whether [`Self::take_closed`] would return any frame.
    pub fn has_closed_frames(&self) -> bool {
        !self.closed.is_empty()
    }

    /// Removes the frames that have been closed, and returns them oldest first.
    pub fn take_closed(&mut self) -> impl Iterator<Item = Frame> {
        self.closed.drain(..)
    }

    pub fn set_patches(&mut self, patches: OwnedPatches, now_ns: u64) {
        if patches != self.patches {
            self.collect(now_ns);
            self.patches = patches;
        }
    }

    /// While paused, steps are counted and nothing else is.
    pub fn set_paused(&mut self, paused: bool, now_ns: u64) {
        if paused == self.paused {
            return;
        }
        self.collect(now_ns);
        // What was used while paused is dropped.
        let mut dropped = FrameData::default();
        self.resources.sample(now_ns, if self.paused { &mut dropped } else { &mut self.open });
        self.paused = paused;
    }

    /// How many steps have ended, and the number of the last.
    pub fn steps_done(&self) -> (u64, i64) {
        (self.steps, self.last_number)
    }

    /// Closes the open frame. The time until [`Self::release`] belongs to no step.
    pub fn hold(&mut self, now_ns: u64) {
        if self.range.axis == Axis::Step && self.steps > self.range.start {
            self.close_steps(now_ns);
        } else {
            self.close_part(now_ns);
        }
        self.steering_pause = Some((now_ns, self.paused));
        self.set_paused(true, now_ns);
    }

    pub fn release(&mut self, now_ns: u64) {
        if let Some((since_ns, was_paused)) = self.steering_pause.take() {
            self.advance(now_ns);
            self.set_paused(was_paused, now_ns);
            self.last_step_ns += now_ns.saturating_sub(since_ns);
            self.opened_ns = now_ns;
        }
    }

    pub fn finish(mut self, now_ns: u64) -> Vec<Frame> {
        if !self.paused {
            self.resources.sample(now_ns, &mut self.open);
        }
        self.close_part(now_ns);
        self.closed
    }

    /// Adds the lanes' counts to the open frame.
    fn collect(&mut self, now_ns: u64) {
        let now_ns = now_ns.max(self.collected_ns);
        let (mut collected, mut patch_counts) = thread::collect(now_ns, self.read_cost_ns);
        process_counters::collect(now_ns, &mut collected);
        if self.paused {
            (collected, patch_counts) = Default::default();
        } else {
            collected.elapsed_ns = now_ns - self.collected_ns;
            self.resources.sample_if_due(now_ns, &mut collected);
        }
        self.early_mpi_ns += collected.mpi_ns;
        collected.mpi_ns = self.early_mpi_ns.min(collected.elapsed_ns);
        self.early_mpi_ns -= collected.mpi_ns;
        collected.span_ns = Bounds(Some((self.collected_ns, now_ns)));
        collected.patches =
            self.patches.rows(patch_counts, collected.elapsed_ns, self.steps - self.collected_steps, now_ns);
        (self.collected_ns, self.collected_steps) = (now_ns, self.steps);
        collected.merge(&self.open);
        collected.fold_old_patches();
        self.open = collected;
    }

    fn close(&mut self, end: u64, now_ns: u64) {
        self.collect(now_ns);
        let data = std::mem::take(&mut self.open);
        self.rate_limiter.account(data.weight(), now_ns.saturating_sub(self.opened_ns));
        self.opened_ns = now_ns;
        self.closed.push(Frame { range: StepRange { end, ..self.range }, data: data });
    }
}

#[cfg(test)]
mod tests {
    use rankscope_model::table::total;

    use super::*;

    #[test]
    fn quick_steps_are_coarsened_and_slow_ones_get_their_own_frames_again() {
        let mut recorder = FrameCutter::new(4, 0);
        let mut now_ns = 0;
        for step_ns in std::iter::repeat_n(1000, 1_000_000).chain(std::iter::repeat_n(500_000_000, 5)) {
            now_ns += step_ns;
            recorder.advance(now_ns);
            recorder.step(now_ns, None, None);
        }
        let frames = recorder.finish(now_ns);
        let sum = total(frames.iter().map(|frame| &frame.data));
        assert_eq!((sum.steps.count, sum.elapsed_ns), (1_000_005, now_ns));
        assert_eq!(sum.steps.worst.0, Some(WorstStep { time_ns: 500_000_000, number: 1_000_005 }));
        assert!(frames.len() < 700, "{} frames", frames.len());
        assert!(frames.iter().rev().take(4).all(|frame| frame.range.width() == 1));
    }

    #[test]
    fn an_hour_without_a_call_becomes_a_few_frames_that_tile_the_time() {
        let mut recorder = FrameCutter::new(1, 0);
        let hour_ns = 3_600_000_000_000;
        recorder.advance(hour_ns);
        let frames = recorder.finish(hour_ns);
        assert!(frames.len() <= 34, "{} frames", frames.len());
        assert!(frames.windows(2).all(|pair| pair[0].range.end == pair[1].range.start));
        assert_eq!(frames.iter().map(|frame| frame.data.elapsed_ns).sum::<u64>(), hour_ns);
    }
}
