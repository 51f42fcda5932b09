//! Decides where each frame ends, and notes at that moment how much the threads' counters have grown.
//!
//! A frame is what this rank did over a range of positions. Positions are 10 ms ticks until the first step hook,
//! and steps from then on. Every method is given the time, so nothing here reads a clock.
//!
//! The *axis* says which of the two is counted. A *patch* is a box of the simulation's domain. A *cut* is a moment at
//! which the counters are read.

use rankscope_model::frame::{Axis, StepRange, Steps, TICK_NS, WorstStep};
use rankscope_model::gauge::{OrderedF64, Sample};
use rankscope_model::table::{Bounds, Max, Merge};

use super::cuts::{Cut, Cuts};
use super::layout::Layout;
use super::rate_limiter::{FrameRateLimiter, boundary_after};
use crate::collectors::CutCollectors;
use crate::patch::Patch;
use crate::thread;
use crate::thread::reader::ThreadReader;

/// Many ticks that pass with no hook, as in one long MPI call, are cut into at most about this many frames.
const MAX_FRAMES_PER_GAP: u64 = 32;
/// The weight of a frame in which nothing has happened, and of a patch's row.
const EMPTY_WEIGHT: usize = 8;
const PATCH_WEIGHT: usize = 5;
/// A rank with more patches than this does not start with a frame for each step, which would cost too much.
const MANY_PATCHES: usize = 1000;
/// More cuts than this wait to be built only if the helper thread gets no CPU, or the program pauses or
/// changes its patches without end.
const MANY_CUTS: usize = 4096;

/// The position of a rank's open frame, and the cuts that have not been taken yet.
pub struct FrameCutter {
    /// The position at which the open frame starts, and the one at which it is planned to end.
    range: StepRange,
    opened_ns: u64,
    steps: u64,
    /// The application's own number for the last step.
    last_number: i64,
    last_step_ns: u64,
    /// The steps that have ended since the last cut.
    new_steps: Steps,
    rate_limiter: FrameRateLimiter,
    /// The time of the last cut.
    cut_ns: u64,
    paused: bool,
    /// While steering pauses the run: when that began, and whether the recording was already paused.
    steering_pause: Option<(u64, bool)>,
    /// The most changes that any cut of the open frame has had.
    most_changes: usize,
    /// How much a recent frame's weight exceeded its estimate.
    weight_error: isize,
    threads: Vec<ThreadReader>,
    layout: Layout,
    collectors: CutCollectors,
    cuts: Cuts,
}

impl FrameCutter {
    pub(super) fn new(ranks: u32, collectors: CutCollectors) -> Self {
        Self {
            range: StepRange { axis: Axis::Tick, start: 0, end: 1 },
            opened_ns: 0,
            steps: 0,
            last_number: 0,
            last_step_ns: 0,
            new_steps: Steps::default(),
            rate_limiter: FrameRateLimiter::new(ranks),
            cut_ns: 0,
            paused: false,
            steering_pause: None,
            most_changes: 0,
            weight_error: 0,
            threads: Vec::new(),
            layout: Layout::default(),
            collectors,
            cuts: Cuts::default(),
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
    #[inline]
    pub fn advance(&mut self, now_ns: u64) {
        if now_ns >= self.due_ns() {
            self.close_ticks(now_ns);
        }
    }

    fn close_ticks(&mut self, now_ns: u64) {
        let missed_ticks = (now_ns / TICK_NS).saturating_sub(self.range.end);
        while now_ns >= self.due_ns() {
            let end = self.range.end;
            self.close(end, end * TICK_NS);
            let width =
                self.rate_limiter.width(TICK_NS).max((missed_ticks / MAX_FRAMES_PER_GAP).next_power_of_two());
            (self.range.start, self.range.end) = (end, boundary_after(end, width));
        }
    }

    /// Ends a step. A missing `number` stands for the one after the last.
    pub fn step(&mut self, now_ns: u64, number: Option<i64>, physical_time: Option<f64>) {
        let number = number.unwrap_or(self.last_number.wrapping_add(1));
        let time_ns = now_ns.saturating_sub(self.last_step_ns);
        let first = self.range.axis == Axis::Tick;
        (self.last_number, self.last_step_ns) = (number, now_ns);
        self.steps += 1;
        self.new_steps.merge(&Steps {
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
        } else if self.steps >= self.range.end || self.is_older_than(self.rate_limiter.overdue_ns(), now_ns) {
            self.close_steps(now_ns);
        }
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
            && self.is_older_than(max_age_ns.max(self.rate_limiter.overdue_ns()), now_ns)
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

    /// Whether so many cuts wait that they should be built at once.
    #[inline]
    pub fn has_many_cuts(&self) -> bool {
        self.cuts.cuts.len() > MANY_CUTS
    }

    /// Exchanges the cuts that have been made for `empty`, whose memory the next ones use.
    pub fn swap_cuts(&mut self, empty: &mut Cuts) {
        std::mem::swap(&mut self.cuts, empty);
    }

    /// Corrects the estimate of a frame's size. `weight_error` is how much a recent frame's weight exceeded it, and
    /// `bytes_per_weight` is the size of recent frames once they were encoded.
    pub fn calibrate(&mut self, weight_error: isize, bytes_per_weight: Option<f64>, now_ns: u64) {
        self.weight_error = weight_error;
        bytes_per_weight.inspect(|&bytes| self.rate_limiter.calibrate(bytes));
        // A frame of steps is closed when it is overdue, but one of ticks only at its planned end.
        if let (Axis::Tick, tick) = self.position(now_ns) {
            self.range.end = self.range.end.min(boundary_after(tick, self.rate_limiter.width(TICK_NS)));
        }
    }

    /// Replaces the rank's patches. The time until now goes to the old ones, unless they are dropped.
    pub fn set_patches(&mut self, patches: &[Patch], now_ns: u64) {
        let Some(patches) = self.layout.if_changed(patches) else { return };
        if self.layout.is_worth_a_cut(now_ns) {
            self.cut(now_ns);
        }
        self.layout.replace(patches);
        if patches.len() > MANY_PATCHES {
            self.rate_limiter.end_head_start();
        }
    }

    /// Pauses or resumes the recording. While it is paused, steps are counted and nothing else is.
    pub fn set_paused(&mut self, paused: bool, now_ns: u64) {
        if paused == self.paused {
            return;
        }
        self.collectors.make_all_due();
        self.cut(now_ns);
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

    /// Closes the last frame, and returns its end.
    pub fn finish(&mut self, now_ns: u64) -> u64 {
        self.collectors.make_all_due();
        self.close_part(now_ns);
        self.cut_ns
    }

    /// Notes what all threads, and the collectors that run at cuts, have counted up to `now_ns`.
    pub fn cut(&mut self, now_ns: u64) {
        self.cut_ns = now_ns.max(self.cut_ns);
        let changes = &mut self.cuts.changes;
        let earlier_changes = changes.len();
        thread::take_new_readers(&mut self.threads);
        self.threads.iter_mut().for_each(|thread| thread.read(self.cut_ns, changes));
        let change_count = changes.len() - earlier_changes;
        self.most_changes = self.most_changes.max(change_count);
        let (layout, has_dropped_layouts) = self.layout.take_for_cut(self.cut_ns);
        self.cuts.cuts.push(Cut {
            until_ns: self.cut_ns,
            steps: std::mem::take(&mut self.new_steps),
            is_paused: self.paused,
            change_count,
            collected: self.collectors.collect(self.cut_ns, self.paused),
            layout,
            has_dropped_layouts,
            begins_trace: None,
            ends_frame: None,
        });
    }

    /// Makes a cut before the first call of the newest trace, which then gets the counts of the messages up to here. They tell a
    /// reader which messages were on their way.
    pub fn cut_for_trace(&mut self, now_ns: u64) {
        self.cut(now_ns);
        self.cuts.cuts.last_mut().into_iter().for_each(|cut| cut.begins_trace = thread::trace::newest().1);
    }

    /// Closes the open frame at position `end`.
    fn close(&mut self, end: u64, now_ns: u64) {
        self.cut(now_ns);
        let least = EMPTY_WEIGHT + PATCH_WEIGHT * self.layout.len();
        let estimate = least + std::mem::take(&mut self.most_changes);
        if let Some(cut) = self.cuts.cuts.last_mut() {
            cut.ends_frame = Some((StepRange { end, ..self.range }, estimate));
        }
        let weight = estimate.saturating_add_signed(self.weight_error).max(least);
        self.rate_limiter.account(weight, now_ns.saturating_sub(self.opened_ns));
        self.opened_ns = now_ns;
    }
}

#[cfg(test)]
mod tests {
    use rankscope_model::application;
    use rankscope_model::frame::Frame;
    use rankscope_model::table::total;

    use super::*;

    /// Returns the frames of a rank of a job with `ranks` ranks. `program` returns the time at which it ends.
    fn frames_of(ranks: u32, program: impl FnOnce(&mut FrameCutter) -> u64) -> (Vec<Frame>, u64) {
        let ((mut cutter, mut builder), mut frames) = (crate::frames::start(ranks, 0), Vec::new());
        let end_ns = program(&mut cutter);
        cutter.finish(end_ns);
        builder.build(&mut cutter.cuts, |frame| frames.push(frame));
        (frames, end_ns)
    }

    #[test]
    fn of_large_layouts_in_every_step_few_are_kept_but_the_newest_and_the_totals_are_exact() {
        const STEP_NS: u64 = 20_000_000;
        let layout = |step: u64| (0..10_000).map(move |at| Patch::new(10_000 * step + at, [0.0], [1.0], 1));
        let mut kept = 0;
        let (frames, end_ns) = frames_of(2, |cutter| {
            for step in 0..100 {
                cutter.set_patches(&Vec::from_iter(layout(step)), step * STEP_NS);
                cutter.step((step + 1) * STEP_NS, None, None);
            }
            kept = cutter.cuts.cuts.iter().filter(|cut| cut.layout.is_some()).count();
            100 * STEP_NS
        });
        assert!((2..=8).contains(&kept), "{kept} layouts");
        let last = &frames.last().unwrap().data;
        let owned = last.patches.iter().filter(|(patch, stats)| last.owns_patch_at_end(patch, stats));
        let id = |(patch, _): (&application::Patch, _)| patch.id;
        assert!(owned.map(id).eq(layout(99).map(|patch| patch.id)));
        let stats = total(frames.iter().flat_map(|frame| frame.data.patches.values()));
        assert_eq!((stats.steps, stats.owned_ns), (100 * 10_000, end_ns * 10_000));
    }

    #[test]
    fn heavy_frames_that_encode_small_span_at_most_a_second() {
        let patches = Vec::from_iter((0..10_000).map(|id| Patch::new(id, [0.0], [1.0], 1)));
        let longest_ns = |bytes_per_weight| {
            let (frames, _) = frames_of(16, |cutter| {
                cutter.calibrate(0, Some(bytes_per_weight), 0);
                cutter.set_patches(&patches, 0);
                (1..=1000).for_each(|step| cutter.step(step * 20_000_000, None, None));
                20_000_000_000
            });
            frames.iter().map(|frame| frame.data.elapsed_ns).max().unwrap()
        };
        assert_eq!([longest_ns(0.5), longest_ns(6.0)], [32 * 20_000_000, 256 * 20_000_000]);
    }

    #[test]
    fn quick_steps_are_coarsened_and_slow_ones_get_their_own_frames_again() {
        let (frames, now_ns) = frames_of(4, |cutter| {
            let mut now_ns = 0;
            for step_ns in std::iter::repeat_n(1000, 1_000_000).chain(std::iter::repeat_n(500_000_000, 5)) {
                now_ns += step_ns;
                cutter.advance(now_ns);
                cutter.step(now_ns, None, None);
            }
            now_ns
        });
        let sum = total(frames.iter().map(|frame| &frame.data));
        assert_eq!((sum.steps.count, sum.elapsed_ns), (1_000_005, now_ns));
        assert_eq!(sum.steps.worst.0, Some(WorstStep { time_ns: 500_000_000, number: 1_000_005 }));
        assert!(frames.len() < 700, "{} frames", frames.len());
        assert!(frames.iter().rev().take(4).all(|frame| frame.range.width() == 1));
    }

    #[test]
    fn an_hour_without_a_call_becomes_a_few_frames_that_tile_the_time() {
        let (frames, hour_ns) = frames_of(1, |cutter| {
            cutter.advance(3_600_000_000_000);
            3_600_000_000_000
        });
        assert!(frames.len() <= 34, "{} frames", frames.len());
        assert!(frames.windows(2).all(|pair| pair[0].range.end == pair[1].range.start));
        assert_eq!(frames.iter().map(|frame| frame.data.elapsed_ns).sum::<u64>(), hour_ns);
    }
}
