//! Frames: what one rank did over a range of steps or ticks.
//!
//! A step ends at each call of the application's step hook. Until a rank first calls that hook, its frames are
//! indexed by ticks of 10 ms instead. Frames add up, so the recorder, the writer and a reader can each merge
//! adjacent frames to save space, which loses resolution but no total. A frame's weight estimates its size, in
//! units of one small table row.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::application::{Patch, PatchStats, TaskTime};
use crate::communication::{CallStats, Peer, SizeClass, TrafficKey, TrafficStats};
use crate::gauge::{Gauge, Sample};
use crate::symbols::SymbolId;
use crate::table::{Bounds, Max, Merge, Table, merge_fields};

/// The length of a tick.
pub const TICK_NS: u64 = 10_000_000;
/// The whole job's recording may grow by one byte in this time, which is 1 MB/s.
const NS_PER_RECORDED_BYTE: u64 = 1000;
/// A generous estimate of the bytes on disk for one unit of a frame's weight.
const BYTES_PER_WEIGHT: u64 = 6;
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

impl StepRange {
    /// Returns the number of positions.
    pub fn width(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// Returns `start..end`.
    pub fn positions(&self) -> Range<u64> {
        self.start..self.end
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

/// Everything that was measured on a rank over some time.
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
    /// The measurements on each patch, which is a box of the application's domain.
    pub patches: Table<Patch, PatchStats>,
    /// The task times by thread and task. It is empty until a second thread has run a task. Thread 0 started the
    /// recording.
    pub thread_tasks: Table<(u32, SymbolId), TaskTime>,
    /// The time in `thread_tasks`, by thread and by the CPU on which the thread was last seen.
    pub thread_cpus: Table<(u32, u32), u64>,
    /// The first and last launch that the data comes from, if a reader has joined the launches (starts) of a
    /// restarted job into one run. It is not stored.
    pub launches: Bounds<u32>,
}
merge_fields!(FrameData: span_ns, elapsed_ns, mpi_ns, steps, tasks, functions, call_sites, traffic, sizes, counters, gauges, patches, thread_tasks, thread_cpus, launches);

impl FrameData {
    /// Returns the time outside MPI, which the POP efficiency model calls useful time.
    pub fn compute_ns(&self) -> u64 {
        self.elapsed_ns.saturating_sub(self.mpi_ns)
    }

    /// Returns the end of the span, or 0 if nothing was measured.
    pub fn end_ns(&self) -> u64 {
        self.span_ns.0.map_or(0, |(_, end)| end)
    }

    /// Returns whether the rank still owned `patch`, whose row is `stats`, at the end of the span.
    pub fn owns_patch_at_end(&self, patch: &Patch, stats: &PatchStats) -> bool {
        *patch != Patch::OTHER && stats.until_ns.0 >= self.end_ns()
    }

    /// Estimates the size in memory and when encoded, in units of one small row.
    pub fn weight(&self) -> usize {
        let patches = self.patches.values().map(|patch| 5 + patch.tasks.len() + 2 * patch.gauges.len());
        let rows = self.tasks.len()
            + self.functions.len()
            + self.call_sites.len()
            + self.traffic.len()
            + self.sizes.len();
        let threads = self.thread_tasks.len() + self.thread_cpus.len();
        8 + rows + threads + self.counters.len() + 2 * self.gauges.len() + patches.sum::<usize>()
    }

    /// Merges the rows of outdated patch boxes, once they far outnumber the current ones. Each goes into the
    /// current box of its patch, or into "other" if the patch has left the rank. Without this, merging the frames
    /// of a run that regrids often would save no memory.
    pub fn fold_old_patches(&mut self) {
        const ALWAYS_KEPT: usize = 32;
        if self.patches.len() <= ALWAYS_KEPT {
            return;
        }
        let owned = || self.patches.iter().filter(|(patch, stats)| self.owns_patch_at_end(patch, stats));
        if self.patches.len() > ALWAYS_KEPT + 4 * owned().count() {
            let present: HashMap<u64, Patch> = owned().map(|(patch, _)| (patch.id, patch.clone())).collect();
            self.patches
                .rewrite(|patch, stats| (present.get(&patch.id).cloned().unwrap_or(Patch::OTHER), stats));
        }
    }

    /// Frees the spare capacity of the tables that grow large in a job of many ranks.
    pub fn shrink_to_fit(&mut self) {
        self.traffic.shrink_to_fit();
        self.patches.shrink_to_fit();
    }

    /// Replaces every symbol ID `id` by `new_id(id)`, to move the data into another table of symbols.
    pub fn renumber(&mut self, new_id: impl Fn(SymbolId) -> SymbolId) {
        fn renumber_keys<V: Merge>(table: &mut Table<SymbolId, V>, new_id: &impl Fn(SymbolId) -> SymbolId) {
            table.rewrite(|id, value| (new_id(id), value));
        }
        renumber_keys(&mut self.tasks, &new_id);
        renumber_keys(&mut self.functions, &new_id);
        renumber_keys(&mut self.call_sites, &new_id);
        renumber_keys(&mut self.counters, &new_id);
        renumber_keys(&mut self.gauges, &new_id);
        self.thread_tasks.rewrite(|(thread, task), time| ((thread, new_id(task)), time));
        self.sizes.rewrite(|class, count| (SizeClass { function: new_id(class.function), ..class }, count));
        self.traffic.rewrite(|key, stats| {
            let peer = match key.peer {
                Peer::ToGroup(group) => Peer::ToGroup(new_id(group)),
                Peer::ToLaterMembers(group) => Peer::ToLaterMembers(new_id(group)),
                peer => peer,
            };
            (TrafficKey { kind: key.kind, peer, task: new_id(key.task), site: new_id(key.site) }, stats)
        });
        self.patches.rewrite(|patch, mut stats| {
            renumber_keys(&mut stats.tasks, &new_id);
            renumber_keys(&mut stats.gauges, &new_id);
            (patch, stats)
        });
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
        debug_assert_eq!(self.range.axis, other.range.axis);
        self.range.start = self.range.start.min(other.range.start);
        self.range.end = self.range.end.max(other.range.end);
        self.data.merge(&other.data);
        self.data.fold_old_patches();
    }

    /// Returns the first and last step number as users see them: the application's own, or ticks counted from 1.
    pub fn step_numbers(&self) -> Option<(i64, i64)> {
        match self.range.axis {
            Axis::Tick => Some(((self.range.start as i64).saturating_add(1), self.range.end as i64)),
            Axis::Step => self.data.steps.numbers.0,
        }
    }
}
