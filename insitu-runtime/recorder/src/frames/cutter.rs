//! Decides where each frame ends, and fills it with the counts of all threads and collectors.
//!
//! A frame is what this rank did over a range of positions. Positions are 10 ms ticks until the first step hook,
//! and steps from then on. Every method is given the time, so nothing here reads a clock.
//!
//! The *axis* says which of the two is counted. A *patch* is a box of the simulation's domain.

use rankscope_model::frame::{Axis, Frame, FrameData, OVERDUE_FRAMES, StepRange, Steps, TICK_NS, WorstStep};
use rankscope_model::gauge::{OrderedF64, Sample};
use rankscope_model::table::{Bounds, Max, Merge};

use super::owned_patches::OwnedPatches;
use super::rate_limiter::{FrameRateLimiter, boundary_after};
use crate::collectors::Collectors;
use crate::thread;

/// Many ticks that pass with no hook, as in one long MPI call, are cut into at most about this many frames.
const MAX_FRAMES_PER_GAP: u64 = 32;

/// A rank's open frame, and the closed frames that have not been taken yet.
pub struct FrameCutter {
    /// The position at which the open frame starts, and the one at which it is planned to end.
    range: StepRange,
    open: FrameData,
    opened_ns: u64,
    /// The time of the last collection from the threads.
    collected_ns: u64,
    /// The number of steps that had ended at the last collection.
    collected_steps: u64,
    /// MPI time that a thread counted beyond the moment of the last collection. It goes into the next one.
    early_mpi_ns: u64,
    steps: u64,
    /// The application's own number for the last step.
    last_number: i64,
    last_step_ns: u64,
    paused: bool,
    /// How long one reading of the clock takes.
    read_cost_ns: u64,
    /// While steering pauses the run: when that began, and whether the recording was already paused.
    steering_pause: Option<(u64, bool)>,
    patches: OwnedPatches,
    collectors: Collectors,
    rate_limiter: FrameRateLimiter,
    /// The frames that are ready to be sent.
    closed: Vec<Frame>,
}

impl FrameCutter {
    /// Starts at time 0 in a job of `ranks` ranks. `read_cost_ns` is how long one reading of the clock takes.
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
            collectors: Collectors::start(),
            rate_limiter: FrameRateLimiter::new(ranks),
            closed: Vec::new(),
        }
    }

    /// Returns the time at which [`Self::advance`] next has a frame to close.
    #[inline]
    pub fn due_ns(&self) -> u64 {
        if self.range.axis == Axis::Tick && self.steering_pause.is_none() {
            self.range.end * TICK_NS
        } else {
            u64::MAX
        }
    }

    /// Closes the frames of the ticks that have passed.
    ///
    /// This runs before every change in a thread's state, so each thread has been in its current task (a named,
    /// timed region) or MPI call throughout those ticks, and its time divides exactly between them.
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

    /// Ends a step, and returns how long it took. A missing `number` stands for the one after the last.
    pub fn step(&mut self, now_ns: u64, number: Option<i64>, physical_time: Option<f64>) -> u64 {
        let number = number.unwrap_or(self.last_number.wrapping_add(1));
        let time_ns = now_ns.saturating_sub(self.last_step_ns);
        let first = self.range.axis == Axis::Tick;
        (self.last_number, self.last_step_ns) = (number, now_ns);
        self.steps += 1;
        self.open.steps.merge(&Steps {
            count: 1,
            numbers: Bounds(Some((number, number))),
            // The first step cannot be separated from the set-up before it, so it is never recorded as the slowest
            // step.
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

    /// Closes the open frame after the last complete step, and plans the next for steps of the same mean length.
    fn close_steps(&mut self, now_ns: u64) {
        let mean_ns = now_ns.saturating_sub(self.opened_ns) / (self.steps - self.range.start);
        self.close(self.steps, now_ns);
        (self.range.start, self.range.end) =
            (self.steps, boundary_after(self.steps, self.rate_limiter.width(mean_ns)));
    }

    fn is_older_than(&self, age_ns: u64, now_ns: u64) -> bool {
        now_ns.saturating_sub(self.opened_ns) >= age_ns
    }

    /// Closes the open frame inside a step if it is older than `max_age_ns`, so that a long step shows while it
    /// runs.
    pub fn close_if_long(&mut self, max_age_ns: u64, now_ns: u64) {
        if self.range.axis == Axis::Step
            && self.steering_pause.is_none()
            && self.is_older_than(max_age_ns.max(OVERDUE_FRAMES * self.rate_limiter.frame_ns), now_ns)
        {
            self.close_part(now_ns);
        }
    }

    /// Closes a frame inside a step or tick. The next frame covers the same position, and readers add the two.
    fn close_part(&mut self, now_ns: u64) {
        let (_axis, position) = self.position(now_ns);
        self.close(position + 1, now_ns);
        self.range.start = position;
    }

    /// Returns the current axis, and how many steps or ticks have been completed on it.
    pub fn position(&self, now_ns: u64) -> (Axis, u64) {
        match self.range.axis {
            Axis::Tick => (Axis::Tick, (now_ns / TICK_NS).max(self.range.start)),
            Axis::Step => (Axis::Step, self.steps),
        }
    }

    /// Whether [`Self::take_closed`] would return any frame.
    #[inline]
    pub fn has_closed_frames(&self) -> bool {
        !self.closed.is_empty()
    }

    /// Removes the frames that have been closed, and returns them oldest first.
    pub fn take_closed(&mut self) -> impl Iterator<Item = Frame> {
        self.closed.drain(..)
    }

    /// Replaces the rank's patches. The time until now is first assigned to the old ones.
    pub fn set_patches(&mut self, patches: OwnedPatches, now_ns: u64) {
        if patches != self.patches {
            self.collect(now_ns);
            self.patches = patches;
        }
    }

    /// Pauses or resumes the recording. While it is paused, steps are counted and nothing else is.
    pub fn set_paused(&mut self, paused: bool, now_ns: u64) {
        if paused == self.paused {
            return;
        }
        self.collectors.make_all_due();
        self.collect(now_ns);
        self.paused = paused;
    }

    /// Returns how many steps have ended, and the application's number for the last.
    pub fn steps_done(&self) -> (u64, i64) {
        (self.steps, self.last_number)
    }

    /// Closes the open frame because steering pauses the run. The time until [`Self::release`] belongs to no step.
    pub fn hold(&mut self, now_ns: u64) {
        if self.range.axis == Axis::Step && self.steps > self.range.start {
            self.close_steps(now_ns);
        } else {
            self.close_part(now_ns);
        }
        self.steering_pause = Some((now_ns, self.paused));
        self.set_paused(true, now_ns);
    }

    /// Ends the pause that [`Self::hold`] began.
    pub fn release(&mut self, now_ns: u64) {
        if let Some((since_ns, was_paused)) = self.steering_pause.take() {
            self.advance(now_ns);
            self.set_paused(was_paused, now_ns);
            self.last_step_ns += now_ns.saturating_sub(since_ns);
            self.opened_ns = now_ns;
        }
    }

    /// Closes the last frame, and returns all frames that have not been taken.
    pub fn finish(mut self, now_ns: u64) -> Vec<Frame> {
        self.collectors.make_all_due();
        self.close_part(now_ns);
        self.closed
    }

    /// Adds the counts of all threads and collectors up to `now_ns` to the open frame, or drops them while paused.
    fn collect(&mut self, now_ns: u64) {
        let now_ns = now_ns.max(self.collected_ns);
        let (mut collected, mut patch_counts) = thread::collect(now_ns, self.read_cost_ns);
        self.collectors.collect(now_ns, self.paused, &mut collected);
        if self.paused {
            (collected, patch_counts) = Default::default();
        } else {
            collected.elapsed_ns = now_ns - self.collected_ns;
        }
        self.early_mpi_ns += collected.mpi_ns;
        collected.mpi_ns = self.early_mpi_ns.min(collected.elapsed_ns);
        self.early_mpi_ns -= collected.mpi_ns;
        collected.span_ns = Bounds(Some((self.collected_ns, now_ns)));
        self.patches.add_rows(patch_counts, self.steps - self.collected_steps, &mut collected);
        (self.collected_ns, self.collected_steps) = (now_ns, self.steps);
        collected.merge(&self.open);
        collected.fold_old_patches();
        self.open = collected;
    }

    /// Closes the open frame at position `end`.
    fn close(&mut self, end: u64, now_ns: u64) {
        self.collect(now_ns);
        let data = std::mem::take(&mut self.open);
        self.rate_limiter.account(data.weight(), now_ns.saturating_sub(self.opened_ns));
        self.opened_ns = now_ns;
        self.closed.push(Frame { range: StepRange { end, ..self.range }, data });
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
