//! One thread's counters. Each moment is charged to the innermost timed task, as compute or as MPI time.

mod overlap;
mod team;

use rankscope_model::application::TaskTime;
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::limits::{NAME_BYTES, NAMES, TASK_DEPTH};
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;
use rustc_hash::FxHashMap;

use self::team::Member;
pub use self::team::Team;
use super::cost::Meter;
use super::functions::Functions;
use super::handles::{self, Handle, Origin};
use super::links::Links;
use super::sites::Sites;
use super::starving::Starving;
use super::tasks::{Mode, Place, ROOT, THRIFT, Tasks};
use super::{budget, names};
use crate::api::{NO_PATCH, Text};
use crate::clock;
use crate::fault::warn;

/// What the lanes counted on patches, by patch id.
#[derive(Default)]
pub struct OnPatches {
    pub tasks: Vec<((u64, SymbolId), TaskTime)>,
    pub gauges: Vec<((u64, SymbolId), Gauge)>,
}

#[derive(Clone, Copy)]
struct OpenTask {
    handle: Handle,
    is_timed: bool,
    /// Where tasks and messages inside it belong. For one that is filtered out, that is its parent.
    place: Place,
    task: SymbolId,
    patch: u64,
    /// Where its time goes. For one that is not timed, that is where its parent's does.
    payer: Place,
    payers_patch: u64,
}

impl Default for OpenTask {
    fn default() -> Self {
        let (place, patch) = (ROOT, NO_PATCH);
        Self {
            handle: 0,
            is_timed: true,
            place,
            task: SymbolId::NONE,
            patch,
            payer: place,
            payers_patch: patch,
        }
    }
}

#[derive(Default)]
pub struct Lane {
    /// Its thread started the recording, and its time in MPI is the rank's.
    pub is_main: bool,
    charged_ns: u64,
    /// How much of the time since then was spent in MPI.
    pub uncharged_mpi_ns: u64,
    reviewed_ns: u64,
    innermost: OpenTask,
    outer: Vec<OpenTask>,
    /// Tasks begun past the limit of nesting, and not yet ended.
    too_deep: usize,
    member: Member,
    /// By origin, and the name as it was given.
    handles: [FxHashMap<Box<[u8]>, Handle>; 3],
    /// By name, then by unit.
    metric_ids: FxHashMap<Box<str>, FxHashMap<Box<str>, SymbolId>>,

    /// Since the start, and as of the last sweep.
    mpi_ns: u64,
    swept_mpi_ns: u64,
    pub meter: Meter,
    starving: Starving,
    tasks: Tasks,
    pub functions: Functions,
    pub sites: Sites,
    pub links: Links,
    gauges: FxHashMap<SymbolId, Gauge>,
    patch_tasks: FxHashMap<(u64, SymbolId), TaskTime>,
    patch_gauges: FxHashMap<(u64, SymbolId), Gauge>,
}

impl Lane {
    /// The task that messages count under.
    #[inline(always)]
    pub fn task(&self) -> SymbolId {
        self.innermost.task
    }

    /// Ends a stretch of computing, or one in MPI, for a rank that is short of a CPU.
    #[cold]
    pub fn turn(&mut self, now_ns: u64, was_computing: bool) {
        if self.is_main {
            self.starving.turn(now_ns, was_computing);
        }
    }

    /// The rank's time in MPI so far, if this is the lane that tells it.
    pub fn main_mpi_ns(&self) -> Option<u64> {
        self.is_main.then_some(self.mpi_ns + self.uncharged_mpi_ns)
    }

    #[inline(always)]
    pub fn charge(&mut self, now_ns: u64) {
        if now_ns <= self.charged_ns {
            return;
        }
        let ns = now_ns - std::mem::replace(&mut self.charged_ns, now_ns);
        // The estimates for untimed calls may add up to more than the time that has passed.
        let mpi_ns = std::mem::take(&mut self.uncharged_mpi_ns).min(ns);
        if self.is_main {
            self.mpi_ns += mpi_ns;
        }
        let OpenTask { payer, payers_patch, .. } = self.innermost;
        self.add(payer, payers_patch, TaskTime { calls: 0, compute_ns: ns - mpi_ns, mpi_ns });
    }

    #[inline(always)]
    fn add(&mut self, place: Place, patch: u64, time: TaskTime) {
        let node = &mut self.tasks.nodes[place as usize];
        node.time.calls += time.calls;
        // Reported durations can come to any sum.
        node.time.compute_ns = node.time.compute_ns.wrapping_add(time.compute_ns);
        node.time.mpi_ns += time.mpi_ns;
        if patch != NO_PATCH {
            let task = node.task;
            self.add_on_patch(patch, task, time.calls, time.compute_ns, time.mpi_ns);
        }
    }

    #[inline(never)]
    fn add_on_patch(&mut self, patch: u64, task: SymbolId, calls: u64, compute_ns: u64, mpi_ns: u64) {
        self.patch_tasks.entry((patch, task)).or_default().merge(&TaskTime { calls, compute_ns, mpi_ns });
    }

    #[inline(always)]
    pub fn handle(&mut self, name: &Text<'_>) -> Handle {
        self.handle_from(Origin::Hook, name)
    }

    #[inline(always)]
    pub fn handle_from(&mut self, origin: Origin, name: &Text<'_>) -> Handle {
        match name.get().and_then(|bytes| self.handles[origin as usize].get(bytes)) {
            Some(&handle) => handle,
            None => self.first_handle(origin, name),
        }
    }

    #[cold]
    fn first_handle(&mut self, origin: Origin, name: &Text<'_>) -> Handle {
        let (handle, known) = (handles::register(&name.name(), origin), &mut self.handles[origin as usize]);
        if let Some(bytes) = name.get().filter(|bytes| bytes.len() <= NAME_BYTES && known.len() < NAMES) {
            known.insert(bytes.into(), handle);
        }
        handle
    }

    /// The place of a task that is about to begin, and whether it is timed, in which case the lane must be
    /// charged first. `None` if it would be too deep.
    ///
    /// The budget spares a task that names a patch, or the patch would lose that time.
    #[inline(always)]
    pub fn admit(&mut self, handle: Handle, patch: u64) -> Option<(Place, bool)> {
        if self.outer.len() == TASK_DEPTH {
            self.refuse(handle);
            return None;
        }
        let place = self.tasks.child(self.innermost.place, handle);
        let mode = self.tasks.nodes[place as usize].mode;
        Some((place, mode == Mode::Timed || (mode == Mode::Counted && patch != NO_PATCH)))
    }

    #[cold]
    fn refuse(&mut self, handle: Handle) {
        let name = handles::name(handle).unwrap_or("other");
        warn("depth", || {
            format!("task “{name}” is nested more than {TASK_DEPTH} deep; its parent gets its time")
        });
        self.too_deep += 1;
    }

    /// Tasks inside one that is on a patch are on that patch too.
    #[inline(always)]
    pub fn begin_task(&mut self, handle: Handle, patch: u64, (place, is_timed): (Place, bool)) {
        self.outer.push(self.innermost);
        let (open, node) = (&mut self.innermost, &mut self.tasks.nodes[place as usize]);
        let patch = if patch == NO_PATCH { open.patch } else { patch };
        (open.handle, open.is_timed, open.patch) = (handle, is_timed, patch);
        if is_timed {
            (open.payer, open.payers_patch) = (place, patch);
        } else if node.mode == Mode::Excluded {
            return;
        } else {
            node.untimed_calls += 1;
        }
        (open.place, open.task) = (place, node.task);
        self.add(place, patch, TaskTime { calls: 1, ..TaskTime::default() });
    }

    /// Whether the lane must be charged before this task ends.
    #[inline(always)]
    pub fn end_is_timed(&self, handle: Handle) -> bool {
        self.innermost.is_timed || self.innermost.handle != handle
    }

    /// Ends the task, and any left open inside it.
    #[inline(always)]
    pub fn end_task(&mut self, handle: Handle) {
        if self.too_deep > 0 {
            self.too_deep -= 1;
        } else if self.innermost.handle == handle
            && let Some(outer) = self.outer.pop()
        {
            self.innermost = outer;
        } else {
            self.end_out_of_turn(handle);
        }
    }

    #[cold]
    fn end_out_of_turn(&mut self, handle: Handle) {
        if self.end_overlapping(handle) {
            return;
        }
        // The first of `outer` stands for no task.
        let depth = self.outer.iter().skip(1).rposition(|open| open.handle == handle);
        let name = handles::name(handle).unwrap_or("other");
        let problem = if depth.is_some() { "before a task inside it" } else { "although it was not open" };
        warn("nesting", || format!("task “{name}” was ended {problem}; tasks must nest"));
        if let Some(depth) = depth {
            self.innermost = self.outer[depth];
            self.outer.truncate(depth);
        }
    }

    pub fn report_duration(&mut self, handle: Handle, patch: u64, ns: u64) {
        let place = self.tasks.find(self.innermost.place, handle, true);
        if self.tasks.nodes[place as usize].mode != Mode::Excluded {
            let patch = if patch == NO_PATCH { self.innermost.patch } else { patch };
            self.add(place, patch, TaskTime { calls: 1, compute_ns: ns, mpi_ns: 0 });
        }
    }

    pub fn sample(&mut self, name: &str, unit: &str, patch: u64, sample: Gauge) {
        let known = self.metric_ids.get(name).and_then(|units| units.get(unit)).copied();
        let Some(id) = known.or_else(|| names::metric(name, unit)) else { return };
        if known.is_none() {
            self.metric_ids.entry(name.into()).or_default().insert(unit.into(), id);
        }
        match patch {
            NO_PATCH => self.gauges.entry(id).or_default().merge(&sample),
            patch => self.patch_gauges.entry((patch, id)).or_default().merge(&sample),
        }
    }

    /// Ends the measuring of a hook, which is also when the budget is looked at.
    #[cold]
    pub fn stop_meter(&mut self, started_ns: u64) {
        let now_ns = self.meter.stop(started_ns);
        let span_ns = now_ns.saturating_sub(self.reviewed_ns);
        if span_ns >= budget::REVIEW_NS
            && let Some(share) = THRIFT.get().and_then(|thrift| thrift.budget.0)
        {
            self.reviewed_ns = now_ns;
            // Two readings of the clock, and about as much as a third for the counting.
            budget::review(&mut self.tasks.nodes, 3 * clock::reading_ns(), (span_ns as f64 * share) as u64);
        }
    }

    /// Its thread has ended. The counts stay for the next sweep.
    pub fn vacate(&mut self, now_ns: u64) {
        self.leave_ended_team(now_ns);
        self.charge(now_ns);
        self.outer.clear();
        (self.is_main, self.innermost, self.too_deep) = Default::default();
    }

    pub fn sweep(&mut self, into: &mut FrameData, on_patches: &mut OnPatches) {
        into.mpi_ns += self.mpi_ns - std::mem::replace(&mut self.swept_mpi_ns, self.mpi_ns);
        self.sites.sweep(&mut into.call_sites);
        self.tasks.sweep(into);
        let cost_ns = self.functions.sweep(into) + std::mem::take(&mut self.meter.cost_ns);
        *into.counters.row(names::own_time()) += cost_ns;
        if let starved_ns @ 1.. = self.starving.take_ns() {
            *into.counters.row(names::starved_time()) += starved_ns;
        }
        into.traffic.merge(&self.links.take());
        into.gauges.merge(&self.gauges.drain().collect());
        on_patches.tasks.extend(self.patch_tasks.drain());
        on_patches.gauges.extend(self.patch_gauges.drain());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(lane: &mut Lane, name: &str, patch: u64, now_ns: u64) -> (Handle, Place) {
        let handle = lane.handle(&name.into());
        let admitted = lane.admit(handle, patch).unwrap();
        if admitted.1 {
            lane.charge(now_ns);
        }
        lane.begin_task(handle, patch, admitted);
        (handle, admitted.0)
    }

    fn end(lane: &mut Lane, handle: Handle, now_ns: u64) {
        if lane.end_is_timed(handle) {
            lane.charge(now_ns);
        }
        lane.end_task(handle);
    }

    #[test]
    fn each_moment_goes_to_the_innermost_timed_task_and_its_patch() {
        let mut lane = Lane::default();
        let (outer, outer_place) = begin(&mut lane, "outer", 7, 10);
        let (inner, inner_place) = begin(&mut lane, "inner", NO_PATCH, 30);
        let [outer_id, inner_id] = [outer_place, inner_place].map(|at| lane.tasks.nodes[at as usize].task);
        lane.uncharged_mpi_ns = 10;
        end(&mut lane, inner, 70);
        lane.tasks.nodes[inner_place as usize].mode = Mode::Counted;
        begin(&mut lane, "inner", NO_PATCH, 80);
        assert_eq!(lane.task(), inner_id);
        end(&mut lane, inner, 90);
        end(&mut lane, outer, 100);
        lane.charge(500);

        let (mut all, mut on_patches) = Default::default();
        lane.sweep(&mut all, &mut on_patches);
        let inner_time = TaskTime { calls: 2, compute_ns: 30, mpi_ns: 10 };
        assert_eq!(all.tasks.get(&outer_id), Some(&TaskTime { calls: 1, compute_ns: 50, mpi_ns: 0 }));
        assert_eq!(all.tasks.get(&inner_id), Some(&inner_time));
        assert_eq!(all.counters.get(&names::untimed_calls(inner_id)), Some(&1));
        assert!(on_patches.tasks.contains(&((7, inner_id), inner_time)));
    }
}
