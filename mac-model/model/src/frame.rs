//! Frames: what one rank did over a range of steps or ticks.
//!
//! A step ends at each call of the application's step hook. Until a rank first calls that hook, its frames are
//! indexed by ticks of 10 ms instead. Frames add up, so the recorder, the writer and a reader can each merge
//! adjacent frames to save space, which loses resolution but no total. A frame's weight estimates its size, in
//! units of one small table row.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::any_table::CollectedTable;
use crate::application::{Patch, PatchStats, TaskTime};
use crate::call_order::{Transition, TransitionStats};
use crate::cells::one_cell;
use crate::cells_of_fields;
use crate::communication::{CallStats, SizeClass, TrafficKey, TrafficStats};
use crate::file_io::{BlockedTime, FileStats};
use crate::functions::Functions;
use crate::gauge::{Gauge, Sample};
use crate::samples::{SampleKey, Sampled};
use crate::symbols::SymbolId;
use crate::table::{Bounds, Max, Merge, Table, merge_fields, total};

/// The length of a tick.
pub const TICK_NS: u64 = 10_000_000;
/// The whole job's recording may grow by one byte in this time, which is 1 MB/s.
const NS_PER_RECORDED_BYTE: u64 = 1000;
/// A generous estimate of the bytes on disk for one unit of a frame's weight.
pub const BYTES_PER_WEIGHT: u64 = 6;
/// A frame is closed, even in the middle of a step, once it spans this many times [`target_frame_ns`].
pub const OVERDUE_FRAMES: u64 = 4;

/// Returns the time that a frame of this weight should span, so that `ranks` ranks together stay within the
/// recording's byte rate.
pub fn target_frame_ns(weight: usize, ranks: u32) -> u64 {
    (weight as u64 * BYTES_PER_WEIGHT * NS_PER_RECORDED_BYTE).saturating_mul(ranks.into()).max(TICK_NS)
}

/// What the positions of a frame count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Axis {
    /// Ticks since the recording began.
    Tick,
    /// Calls of the step hook so far.
    Step,
}
one_cell!(Axis, |axis| axis as u64, |cell| [Self::Tick, Self::Step]
    .get(usize::try_from(cell).ok()?)
    .copied());

/// The positions `start..end` on an axis. Positions count from 0, whatever numbers the application gives its steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepRange {
    /// Whether the positions are ticks or steps.
    pub axis: Axis,
    /// The first position.
    pub start: u64,
    /// The position after the last.
    pub end: u64,
}
cells_of_fields!(StepRange { axis: Axis, start: u64, end: u64 });

impl StepRange {
    /// Returns the number of positions.
    pub fn width(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// Returns `start..end`.
    pub fn positions(&self) -> Range<u64> {
        self.start..self.end
    }

    /// Returns whether both ranges are on one axis and have a position in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.axis == other.axis && self.start < other.end && other.start < self.end
    }

    /// Widens the range to cover `other` too, which is on the same axis.
    pub fn cover(&mut self, other: &Self) {
        debug_assert_eq!(self.axis, other.axis);
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
    }

    /// Returns the first and last step number as users see them: the application's own `numbers`, or on the axis
    /// of ticks, the ticks counted from 1.
    pub fn step_numbers(&self, numbers: Bounds<i64>) -> Option<(i64, i64)> {
        match self.axis {
            Axis::Tick => Some(((self.start as i64).saturating_add(1), self.end as i64)),
            Axis::Step => numbers.0,
        }
    }
}

/// The slowest of some steps. The order is by duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorstStep {
    /// The duration of the step.
    pub time_ns: u64,
    /// The application's number for the step.
    pub number: i64,
}
cells_of_fields!(WorstStep { time_ns: u64, number: i64 });

/// A summary of the steps that ended within a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    /// The number of steps.
    pub count: u64,
    /// The lowest and the highest of the application's own step numbers.
    pub numbers: Bounds<i64>,
    /// The slowest step.
    pub worst: Max<Option<WorstStep>>,
    /// The latest simulated time that the application gave. Samples are ordered by time, so `Max` keeps the newest.
    pub physical_time: Max<Option<Sample>>,
}
merge_fields!(Steps: count, numbers, worst, physical_time);
cells_of_fields!(Steps {
    count: u64,
    numbers: Bounds<i64>,
    worst: Max<Option<WorstStep>>,
    physical_time: Max<Option<Sample>>,
});

/// Everything that was measured on a rank over some time. [`crate::frame_tables`] describes its tables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FrameData {
    /// The pair `(start, end)`, in nanoseconds since the recording began.
    pub span_ns: Bounds<u64>,
    /// The part of the span during which the rank was recording.
    pub elapsed_ns: u64,
    /// The part of the elapsed time that the thread which started the recording spent in MPI.
    pub mpi_ns: u64,
    /// The steps that ended in the span.
    pub steps: Steps,
    /// The exclusive time of each task, which is a named region of the application's code.
    pub tasks: Table<SymbolId, TaskTime>,
    /// The calls of each MPI function.
    pub functions: Table<SymbolId, CallStats>,
    /// The calls from each call site. A call counts when it returns, with all its time. Its bytes are in `traffic`.
    pub call_sites: Table<SymbolId, CallStats>,
    /// The messages and bytes, by kind, peer, task and call site.
    pub traffic: Table<TrafficKey, TrafficStats>,
    /// A histogram of message sizes for each MPI function.
    pub sizes: Table<SizeClass, u64>,
    /// The increase of each counter.
    pub counters: Table<SymbolId, u64>,
    /// The samples of each gauge.
    pub gauges: Table<SymbolId, Gauge>,
    /// The patches that the rank owned, which are boxes of the application's domain.
    pub patches: Table<Patch, PatchStats>,
    /// The part of the task times that was measured on a patch, by the patch's ID and the task.
    pub patch_tasks: Table<(u64, SymbolId), TaskTime>,
    /// The values that the application sampled on a patch, by the patch's ID and the metric.
    pub patch_gauges: Table<(u64, SymbolId), Gauge>,
    /// The task times by thread and task. It is empty until a second thread has run a task. Thread 0 started the
    /// recording.
    pub thread_tasks: Table<(u32, SymbolId), TaskTime>,
    /// The time in `thread_tasks`, by thread and by the CPU on which the thread was last seen.
    pub thread_cpus: Table<(u32, u32), u64>,
    /// The samples of the threads' call stacks.
    pub stacks: Table<SampleKey, Sampled>,
    /// The reads and writes of each file, by the symbol of its path.
    pub files: Table<SymbolId, FileStats>,
    /// The parts of the time outside MPI that went to file I/O and to sleep.
    pub blocked: BlockedTime,
    /// The order of the MPI calls. It is empty on all but the reference ranks.
    pub transitions: Table<Transition, TransitionStats>,
    /// The tables that collectors have added, by the symbol that describes each.
    pub collected: Table<SymbolId, CollectedTable>,
    /// The first and last launch that the data comes from, if a reader has joined the launches (starts) of a
    /// restarted job into one run. It is not stored.
    pub launches: Bounds<u32>,
}
merge_fields!(FrameData: span_ns, elapsed_ns, mpi_ns, steps, tasks, functions, call_sites, traffic, sizes, counters, gauges, patches, patch_tasks, patch_gauges, thread_tasks, thread_cpus, stacks, files, blocked, transitions, collected, launches);

impl FrameData {
    /// Returns the time outside MPI.
    pub fn compute_ns(&self) -> u64 {
        self.elapsed_ns.saturating_sub(self.mpi_ns)
    }

    /// Returns the time outside MPI, file I/O and sleep, which the POP efficiency model calls useful time.
    pub fn useful_ns(&self) -> u64 {
        self.compute_ns().saturating_sub(self.blocked.io_ns).saturating_sub(self.blocked.idle_ns)
    }

    /// Estimates the part of the useful time in which the thread that started the recording waited for a GPU.
    pub fn gpu_wait_ns(&self, functions: &Functions) -> u64 {
        if !functions.has_gpu_calls() {
            return 0;
        }
        let waits = self.stacks.iter().filter(|(key, _)| key.thread == 0 && key.waits_for_gpu(functions));
        total(waits.map(|row| row.1)).time_ns.min(self.useful_ns())
    }

    /// Returns the end of the span, or 0 if nothing was measured.
    pub fn end_ns(&self) -> u64 {
        self.span_ns.0.map_or(0, |(_, end)| end)
    }

    /// Returns whether the rank still owned `patch`, whose row is `stats`, at the end of the span.
    pub fn owns_patch_at_end(&self, patch: &Patch, stats: &PatchStats) -> bool {
        *patch != Patch::OTHER && stats.until_ns.0 >= self.end_ns()
    }
}

/// A rank's measurements together with the steps or ticks that they cover.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// The steps or ticks that the frame covers.
    pub range: StepRange,
    /// The measurements.
    pub data: FrameData,
}

impl Frame {
    /// Adds another frame on the same axis to this one, and widens the range to cover both.
    pub fn merge_with(&mut self, other: &Self) {
        self.range.cover(&other.range);
        self.data.merge(&other.data);
        self.data.fold_old_patches();
    }

    /// Returns the first and last step number as users see them: the application's own, or ticks counted from 1.
    pub fn step_numbers(&self) -> Option<(i64, i64)> {
        self.range.step_numbers(self.data.steps.numbers)
    }
}
