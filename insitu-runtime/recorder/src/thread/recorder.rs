//! One thread's counters, and its stack of open tasks (named, timed regions of the program).
//!
//! Each moment is attributed once: to the innermost timed task and its patch (a box of the simulation's domain), as
//! compute time or as MPI time. A frame (the counts for a range of steps or of time) can therefore close in the
//! middle of a task, and collect the counts so far.

mod membership;
mod overlap;

use rankscope_model::application::TaskTime;
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::limits::{NAME_BYTES, NAMES, TASK_DEPTH};
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;
use rustc_hash::FxHashMap;

use super::call_sites::CallSites;
use super::mpi_counts::MpiCounts;
use super::overhead_budget;
use super::overhead_sampler::OverheadSampler;
use super::task_tree::{Mode, NodeIndex, ROOT, TASK_FILTER, TaskTree};
use super::traffic::TrafficTable;
use crate::collectors::cpu_wait::CpuWait;
use crate::guard::warn;
use crate::host::Host;
use crate::mpi_function::MpiFunction;
use crate::patch::NO_PATCH;
use crate::task_handles::{Handle, Origin};
use crate::text::Text;
use crate::thread::team::TeamMembership;
use crate::{symbols, task_handles};

/// What the threads have counted on patches, keyed by patch ID and by task or metric.
#[derive(Default)]
pub(crate) struct PatchCounts {
    pub(crate) tasks: Vec<((u64, SymbolId), TaskTime)>,
    pub(crate) gauges: Vec<((u64, SymbolId), Gauge)>,
}

/// An entry of the task stack. The default value stands for being in no task.
#[derive(Clone, Copy)]
struct OpenTask {
    handle: Handle,
    is_timed: bool,
    /// The node that tasks and messages inside this task belong to. For an excluded task it is the parent's.
    index: NodeIndex,
    task: SymbolId,
    patch: u64,
    /// The node that gets this task's time. For a task that is not timed, it is the one that gets the parent's.
    time_owner: NodeIndex,
    time_owner_patch: u64,
}

impl Default for OpenTask {
    fn default() -> Self {
        let (index, patch) = (ROOT, NO_PATCH);
        Self {
            handle: 0,
            is_timed: true,
            index,
            task: SymbolId::NONE,
            patch,
            time_owner: index,
            time_owner_patch: patch,
        }
    }
}

/// Everything that one thread has counted since the last frame.
#[derive(Default)]
pub struct ThreadRecorder {
    /// Whether this thread started the recording. Its time in MPI counts as the rank's.
    pub(crate) is_main: bool,
    /// The moment up to which time has been attributed to tasks.
    attributed_ns: u64,
    /// How much of the time since `attributed_ns` was spent in MPI.
    pub(crate) pending_mpi_ns: u64,
    /// When the overhead budget was last reviewed.
    reviewed_ns: u64,
    innermost: OpenTask,
    /// The open tasks around `innermost`, outermost first. The first entry stands for no task.
    outer: Vec<OpenTask>,
    /// The number of open tasks past the limit on nesting, which are not on the stack.
    too_deep: usize,
    membership: TeamMembership,
    /// A cache of task handles, by origin and by the name as it was given.
    handles: [FxHashMap<Box<[u8]>, Handle>; 3],
    /// A cache of metric IDs, by name and then by unit.
    metric_ids: FxHashMap<Box<str>, FxHashMap<Box<str>, SymbolId>>,

    /// The main thread's total time in MPI. The next field is that total at the last frame.
    mpi_ns: u64,
    collected_mpi_ns: u64,
    pub(crate) overhead: OverheadSampler,
    cpu_wait: CpuWait,
    tasks: TaskTree,
    pub(crate) functions: MpiCounts,
    pub(crate) sites: CallSites,
    pub(crate) traffic: TrafficTable,
    gauges: FxHashMap<SymbolId, Gauge>,
    patch_tasks: FxHashMap<(u64, SymbolId), TaskTime>,
    patch_gauges: FxHashMap<(u64, SymbolId), Gauge>,
}

impl ThreadRecorder {
    /// Returns the innermost open task, which messages are counted under.
    #[inline(always)]
    pub fn task(&self) -> SymbolId {
        self.innermost.task
    }

    /// Ends an interval of computing or of MPI, while the rank is being watched for lack of a CPU.
    #[cold]
    pub(crate) fn end_cpu_wait_interval(&mut self, now_ns: u64, was_computing: bool) {
        if self.is_main {
            self.cpu_wait.end_interval(now_ns, was_computing);
        }
    }

    /// Returns the rank's time in MPI so far, or `None` if this is not the thread that started the recording.
    pub fn main_mpi_ns(&self) -> Option<u64> {
        self.is_main.then_some(self.mpi_ns + self.pending_mpi_ns)
    }

    /// Attributes the time since the last call to the innermost timed task.
    #[inline(always)]
    pub(crate) fn attribute_time(&mut self, now_ns: u64) {
        if now_ns <= self.attributed_ns {
            return;
        }
        let ns = now_ns - std::mem::replace(&mut self.attributed_ns, now_ns);
        // The estimates for untimed calls may add up to more than the time that has passed.
        let mpi_ns = std::mem::take(&mut self.pending_mpi_ns).min(ns);
        if self.is_main {
            self.mpi_ns += mpi_ns;
        }
        let OpenTask { time_owner, time_owner_patch, .. } = self.innermost;
        self.add(time_owner, time_owner_patch, TaskTime { calls: 0, compute_ns: ns - mpi_ns, mpi_ns });
    }

    #[inline(always)]
    fn add(&mut self, index: NodeIndex, patch: u64, time: TaskTime) {
        let node = &mut self.tasks.nodes[index as usize];
        node.time.calls += time.calls;
        // Durations that the application reports can overflow the sum.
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
    pub(crate) fn handle(&mut self, name: &Text<'_>) -> Handle {
        self.handle_from(Origin::Hook, name)
    }

    /// Returns the handle for a task name from `origin`, using this thread's cache.
    #[inline(always)]
    pub fn handle_from(&mut self, origin: Origin, name: &Text<'_>) -> Handle {
        match name.get().and_then(|bytes| self.handles[origin as usize].get(bytes)) {
            Some(&handle) => handle,
            None => self.first_handle(origin, name),
        }
    }

    #[cold]
    fn first_handle(&mut self, origin: Origin, name: &Text<'_>) -> Handle {
        let (handle, known) =
            (task_handles::register(&name.name(), origin), &mut self.handles[origin as usize]);
        if let Some(bytes) = name.get().filter(|bytes| bytes.len() <= NAME_BYTES && known.len() < NAMES) {
            known.insert(bytes.into(), handle);
        }
        handle
    }

    /// Returns the node of a task that is about to begin, and whether it is timed. If it is, the caller must
    /// attribute the time so far before [`Self::begin_task`]. Returns `None` if the task would be nested too
    /// deeply.
    ///
    /// A task that names a patch is timed despite the overhead budget, or else the patch would lose that time.
    #[inline(always)]
    pub(crate) fn admit(&mut self, handle: Handle, patch: u64) -> Option<(NodeIndex, bool)> {
        if self.outer.len() == TASK_DEPTH {
            self.refuse_too_deep(handle);
            return None;
        }
        let index = self.tasks.child(self.innermost.index, handle);
        let mode = self.tasks.nodes[index as usize].mode;
        Some((index, mode == Mode::Timed || (mode == Mode::Counted && patch != NO_PATCH)))
    }

    #[cold]
    fn refuse_too_deep(&mut self, handle: Handle) {
        let name = task_handles::name(handle).unwrap_or("other");
        warn("depth", || {
            format!("task “{name}” is nested more than {TASK_DEPTH} deep; its parent gets its time")
        });
        self.too_deep += 1;
    }

    /// Opens a task that [`Self::admit`] has accepted. A task without a patch inherits that of the task around it.
    #[inline(always)]
    pub(crate) fn begin_task(&mut self, handle: Handle, patch: u64, (index, is_timed): (NodeIndex, bool)) {
        self.outer.push(self.innermost);
        let (open, node) = (&mut self.innermost, &mut self.tasks.nodes[index as usize]);
        let patch = if patch == NO_PATCH { open.patch } else { patch };
        (open.handle, open.is_timed, open.patch) = (handle, is_timed, patch);
        if is_timed {
            (open.time_owner, open.time_owner_patch) = (index, patch);
        } else if node.mode == Mode::Excluded {
            return;
        } else {
            node.untimed_calls += 1;
        }
        (open.index, open.task) = (index, node.task);
        self.add(index, patch, TaskTime { calls: 1, ..TaskTime::default() });
    }

    /// Whether the time so far must be attributed before this task ends.
    #[inline(always)]
    pub(crate) fn end_is_timed(&self, handle: Handle) -> bool {
        self.innermost.is_timed || self.innermost.handle != handle
    }

    /// Ends the task, and any left open inside it.
    #[inline(always)]
    pub(crate) fn end_task(&mut self, handle: Handle) {
        if self.too_deep > 0 {
            self.too_deep -= 1;
        } else if self.innermost.handle == handle
            && let Some(outer) = self.outer.pop()
        {
            self.innermost = outer;
        } else {
            self.end_out_of_order(handle);
        }
    }

    /// Ends a task that is not the innermost, with a warning unless such an overlap is allowed.
    #[cold]
    fn end_out_of_order(&mut self, handle: Handle) {
        if self.end_overlapping(handle) {
            return;
        }
        // The first of `outer` stands for no task.
        let depth = self.outer.iter().skip(1).rposition(|open| open.handle == handle);
        let name = task_handles::name(handle).unwrap_or("other");
        let problem = if depth.is_some() { "before a task inside it" } else { "although it was not open" };
        warn("nesting", || format!("task “{name}” was ended {problem}; tasks must nest"));
        if let Some(depth) = depth {
            self.innermost = self.outer[depth];
            self.outer.truncate(depth);
        }
    }

    /// Adds one call of `ns` that the application timed itself, as a child of the innermost task.
    pub(crate) fn report_duration(&mut self, handle: Handle, patch: u64, ns: u64) {
        let index = self.tasks.find(self.innermost.index, handle, true);
        if self.tasks.nodes[index as usize].mode != Mode::Excluded {
            let patch = if patch == NO_PATCH { self.innermost.patch } else { patch };
            self.add(index, patch, TaskTime { calls: 1, compute_ns: ns, mpi_ns: 0 });
        }
    }

    /// Adds a sample to one of the application's metrics, for a patch or for the rank.
    pub(crate) fn sample(&mut self, name: &str, unit: &str, patch: u64, sample: Gauge) {
        let known = self.metric_ids.get(name).and_then(|units| units.get(unit)).copied();
        let Some(id) = known.or_else(|| symbols::metric(name, unit)) else { return };
        if known.is_none() {
            self.metric_ids.entry(name.into()).or_default().insert(unit.into(), id);
        }
        match patch {
            NO_PATCH => self.gauges.entry(id).or_default().merge(&sample),
            patch => self.patch_gauges.entry((patch, id)).or_default().merge(&sample),
        }
    }

    /// Ends the measurement of a hook, and reviews the overhead budget if that is due.
    #[cold]
    pub(crate) fn finish_overhead_sample<H: Host>(&mut self, started_ns: u64) {
        let now_ns = self.overhead.stop::<H>(started_ns);
        let span_ns = now_ns.saturating_sub(self.reviewed_ns);
        // The budget holds the share of the time that hooks may take, or `None` for no limit.
        if span_ns >= overhead_budget::REVIEW_NS
            && let Some(share) = TASK_FILTER.get().and_then(|filter| filter.budget.0)
        {
            self.reviewed_ns = now_ns;
            // Timing a task takes two readings of the clock, and counting it costs about as much as a third
            // reading.
            overhead_budget::review(
                &mut self.tasks.nodes,
                3 * H::read_cost_ns(),
                (span_ns as f64 * share) as u64,
            );
        }
    }

    /// Adds time that rankscope has spent on this thread to the counter of its overhead.
    #[inline]
    pub fn add_overhead(&mut self, ns: u64) {
        self.overhead.cost_ns += ns;
    }

    /// For each MPI function that this thread has used, returns a number that changes whenever a call ends.
    pub fn call_counters(&self) -> impl Iterator<Item = (&'static MpiFunction, u64)> {
        self.functions.call_counters()
    }

    /// Closes all tasks because the thread has exited. Its counts stay until the next frame collects them.
    pub(crate) fn end_thread(&mut self, now_ns: u64) {
        self.leave_ended_team(now_ns);
        self.attribute_time(now_ns);
        self.outer.clear();
        (self.is_main, self.innermost, self.too_deep) = Default::default();
    }

    /// Moves the counts into the frame, and those on patches into `patch_counts`.
    pub(crate) fn collect(
        &mut self,
        into: &mut FrameData,
        patch_counts: &mut PatchCounts,
        read_cost_ns: u64,
    ) {
        into.mpi_ns += self.mpi_ns - std::mem::replace(&mut self.collected_mpi_ns, self.mpi_ns);
        self.sites.collect(&mut into.call_sites);
        self.tasks.collect(into);
        let cost_ns = self.functions.collect(into, read_cost_ns) + std::mem::take(&mut self.overhead.cost_ns);
        *into.counters.row(symbols::overhead_counter()) += cost_ns;
        if let cpu_wait_ns @ 1.. = self.cpu_wait.take_ns() {
            *into.counters.row(symbols::cpu_wait_counter()) += cpu_wait_ns;
        }
        into.traffic.merge(&self.traffic.take());
        into.gauges.merge(&self.gauges.drain().collect());
        patch_counts.tasks.extend(self.patch_tasks.drain());
        patch_counts.gauges.extend(self.patch_gauges.drain());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(recorder: &mut ThreadRecorder, name: &str, patch: u64, now_ns: u64) -> (Handle, NodeIndex) {
        let handle = recorder.handle(&name.into());
        let admitted = recorder.admit(handle, patch).unwrap();
        if admitted.1 {
            recorder.attribute_time(now_ns);
        }
        recorder.begin_task(handle, patch, admitted);
        (handle, admitted.0)
    }

    fn end(recorder: &mut ThreadRecorder, handle: Handle, now_ns: u64) {
        if recorder.end_is_timed(handle) {
            recorder.attribute_time(now_ns);
        }
        recorder.end_task(handle);
    }

    #[test]
    fn each_moment_goes_to_the_innermost_timed_task_and_its_patch() {
        let mut recorder = ThreadRecorder::default();
        let (outer, outer_index) = begin(&mut recorder, "outer", 7, 10);
        let (inner, inner_index) = begin(&mut recorder, "inner", NO_PATCH, 30);
        let [outer_id, inner_id] =
            [outer_index, inner_index].map(|at| recorder.tasks.nodes[at as usize].task);
        recorder.pending_mpi_ns = 10;
        end(&mut recorder, inner, 70);
        recorder.tasks.nodes[inner_index as usize].mode = Mode::Counted;
        begin(&mut recorder, "inner", NO_PATCH, 80);
        assert_eq!(recorder.task(), inner_id);
        end(&mut recorder, inner, 90);
        end(&mut recorder, outer, 100);
        recorder.attribute_time(500);

        let (mut all, mut patch_counts) = Default::default();
        recorder.collect(&mut all, &mut patch_counts, 0);
        let inner_time = TaskTime { calls: 2, compute_ns: 30, mpi_ns: 10 };
        assert_eq!(all.tasks.get(&outer_id), Some(&TaskTime { calls: 1, compute_ns: 50, mpi_ns: 0 }));
        assert_eq!(all.tasks.get(&inner_id), Some(&inner_time));
        assert_eq!(all.counters.get(&symbols::untimed_calls(inner_id)), Some(&1));
        assert!(patch_counts.tasks.contains(&((7, inner_id), inner_time)));
    }
}
