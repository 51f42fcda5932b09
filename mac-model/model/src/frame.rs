//! Frames: what one rank did over a window of steps or ticks. They add up, so resolution can be given up
//! anywhere without losing a total.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::application::{Patch, PatchStats, TaskTime};
use crate::communication::{CallStats, Peer, SizeClass, TrafficKey, TrafficStats};
use crate::gauge::{Gauge, Sample};
use crate::symbols::SymbolId;
use crate::table::{Bounds, Max, Merge, Table, merge_fields};

/// The length of a tick, which stands in for a step until a rank's first step hook.
pub const TICK_NS: u64 = 10_000_000;
/// The job's recording may grow by a byte in this time: 1 MB/s.
const NS_PER_BYTE: u64 = 1000;
/// What a unit of a frame's weight comes to on disk, on the safe side.
const BYTES_PER_WEIGHT: u64 = 6;
/// A frame is closed where it stands once it is this many times as old as its pace asks.
pub const OVERDUE_FRAMES: u64 = 4;

/// The time that a frame of this weight should span, if all ranks are to stay within the job's rate of bytes.
pub fn target_frame_ns(weight: usize, ranks: u32) -> u64 {
    (weight as u64 * BYTES_PER_WEIGHT * NS_PER_BYTE).saturating_mul(ranks.into()).max(TICK_NS)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Axis {
    Tick,
    Step,
}

/// Positions `start..end` on an axis: ticks since the recording began, or step hooks called so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepRange {
    pub axis: Axis,
    pub start: u64,
    pub end: u64,
}

impl StepRange {
    pub fn width(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    pub fn positions(&self) -> Range<u64> {
        self.start..self.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorstStep {
    pub time_ns: u64,
    pub number: i64,
}

/// The steps that ended within a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    pub count: u64,
    /// The application's own numbers.
    pub numbers: Bounds<i64>,
    pub worst: Max<Option<WorstStep>>,
    pub physical_time: Max<Option<Sample>>,
}
merge_fields!(Steps: count, numbers, worst, physical_time);

/// Everything measured on a rank over some time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FrameData {
    /// Nanoseconds since the recording began.
    pub span_ns: Bounds<u64>,
    /// The part of the span that was recorded.
    pub elapsed_ns: u64,
    /// The part of that spent in MPI, by the thread that started the recording.
    pub mpi_ns: u64,
    pub steps: Steps,
    pub tasks: Table<SymbolId, TaskTime>,
    pub functions: Table<SymbolId, CallStats>,
    /// A call counts here when it returns, with all its time. Its bytes are those of its links.
    pub call_sites: Table<SymbolId, CallStats>,
    pub traffic: Table<TrafficKey, TrafficStats>,
    pub sizes: Table<SizeClass, u64>,
    pub counters: Table<SymbolId, u64>,
    pub gauges: Table<SymbolId, Gauge>,
    pub patches: Table<Patch, PatchStats>,
    /// By thread and task, once a second thread has had a task. Thread 0 started the recording.
    pub thread_tasks: Table<(u32, SymbolId), TaskTime>,
    /// That time by thread, and by the CPU that it was last seen on.
    pub thread_cpus: Table<(u32, u32), u64>,
    /// The launches that it is from, where a reader has joined several. It is not stored.
    pub launches: Bounds<u32>,
}
merge_fields!(FrameData: span_ns, elapsed_ns, mpi_ns, steps, tasks, functions, call_sites, traffic, sizes, counters, gauges, patches, thread_tasks, thread_cpus, launches);

impl FrameData {
    /// Useful time in the POP sense: time outside MPI.
    pub fn compute_ns(&self) -> u64 {
        self.elapsed_ns.saturating_sub(self.mpi_ns)
    }

    pub fn end_ns(&self) -> u64 {
        self.span_ns.0.map_or(0, |(_, end)| end)
    }

    /// Whether the rank still held this patch at the end.
    pub fn owns_patch_at_end(&self, patch: &Patch, activity: &PatchStats) -> bool {
        *patch != Patch::OTHER && activity.until_ns.0 >= self.end_ns()
    }

    /// A measure of size in memory and on the wire, in units of a small row.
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

    /// Keeps regridding from defeating coarsening. Once boxes that are gone far outnumber those held, each
    /// folds into its patch's present box, or into "other" if the patch has left the rank.
    pub fn fold_old_patches(&mut self) {
        const ALWAYS_KEPT: usize = 32;
        if self.patches.len() <= ALWAYS_KEPT {
            return;
        }
        let held = || self.patches.iter().filter(|(patch, activity)| self.owns_patch_at_end(patch, activity));
        if self.patches.len() > ALWAYS_KEPT + 4 * held().count() {
            let present: HashMap<u64, Patch> = held().map(|(patch, _)| (patch.id, patch.clone())).collect();
            self.patches.rewrite(|patch, activity| {
                (present.get(&patch.id).cloned().unwrap_or(Patch::OTHER), activity)
            });
        }
    }

    /// Gives back the spare room of the tables that are large where ranks are many.
    pub fn shrink_to_fit(&mut self) {
        self.traffic.shrink_to_fit();
        self.patches.shrink_to_fit();
    }

    /// Moves every id into another table of symbols.
    pub fn renumber(&mut self, new: impl Fn(SymbolId) -> SymbolId) {
        fn keys<V: Merge>(table: &mut Table<SymbolId, V>, new: &impl Fn(SymbolId) -> SymbolId) {
            table.rewrite(|id, value| (new(id), value));
        }
        keys(&mut self.tasks, &new);
        keys(&mut self.functions, &new);
        keys(&mut self.call_sites, &new);
        keys(&mut self.counters, &new);
        keys(&mut self.gauges, &new);
        self.thread_tasks.rewrite(|(thread, task), time| ((thread, new(task)), time));
        self.sizes.rewrite(|class, count| (SizeClass { function: new(class.function), ..class }, count));
        self.traffic.rewrite(|link, volume| {
            let peer = match link.peer {
                Peer::ToGroup(group) => Peer::ToGroup(new(group)),
                Peer::ToLaterMembers(group) => Peer::ToLaterMembers(new(group)),
                peer => peer,
            };
            (TrafficKey { kind: link.kind, peer, task: new(link.task), site: new(link.site) }, volume)
        });
        self.patches.rewrite(|patch, mut activity| {
            keys(&mut activity.tasks, &new);
            keys(&mut activity.gauges, &new);
            (patch, activity)
        });
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub range: StepRange,
    pub data: FrameData,
}

impl Frame {
    /// Widens this frame to take in another on the same axis.
    pub fn merge_with(&mut self, other: &Self) {
        debug_assert_eq!(self.range.axis, other.range.axis);
        self.range.start = self.range.start.min(other.range.start);
        self.range.end = self.range.end.max(other.range.end);
        self.data.merge(&other.data);
        self.data.fold_old_patches();
    }

    /// The first and last number that users know its steps by. Ticks count from 1.
    pub fn step_numbers(&self) -> Option<(i64, i64)> {
        match self.range.axis {
            Axis::Tick => Some(((self.range.start as i64).saturating_add(1), self.range.end as i64)),
            Axis::Step => self.data.steps.numbers.0,
        }
    }
}
