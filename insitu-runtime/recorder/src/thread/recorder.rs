//! One thread's private state: its stack of open tasks (named, timed regions of the program), and the indexes by
//! which it finds its counters.
//!
//! Each moment is attributed once: to the innermost timed task and its patch (a box of the simulation's domain), as
//! compute time or as MPI time. The time since the last change of task is visible to other threads, so a frame (the
//! counts for a range of steps or of time) can close in the middle of a task.

mod membership;
mod overlap;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_lock_free::counter::Counter;
use rankscope_lock_free::counter_table::{self, Row};
use rankscope_model::frame::TICK_NS;
use rankscope_model::gauge::Gauge;
use rankscope_model::limits::{NAME_BYTES, NAMES, TASK_DEPTH};
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;
use rankscope_model::trace::Event;
use rustc_hash::FxHashMap;

use super::call_counts::{CallCounts, Transfer};
use super::call_order::CallOrder;
use super::overhead_budget;
use super::overhead_sampler::OverheadSampler;
use super::reader::{PatchKey, ThreadReader};
use super::shared::Thread;
use super::task_counters::{CALLS, MPI_NS, TIME_NS, TaskCounters, UNTIMED_CALLS};
use super::task_tree::{Mode, Node, NodeIndex, ROOT, TASK_FILTER, TaskTree};
use super::team::Team;
use crate::cpu_wait::CpuWait;
use crate::guard::{lock, warn};
use crate::host::Host;
use crate::patch::NO_PATCH;
use crate::task_handles::{Handle, Origin};
use crate::text::Text;
use crate::thread::trace::TraceWriter;
use crate::{state, symbols, task_handles};

/// An entry of the task stack.
#[derive(Clone, Copy)]
struct OpenTask {
    handle: Handle,
    is_timed: bool,
    /// The node that tasks and messages inside this task belong to. For an excluded task it is the parent's.
    index: NodeIndex,
    task: SymbolId,
    patch: u64,
    /// The counters that get this task's time. For a task that is not timed, they are those that get the parent's.
    time_owner: &'static TaskCounters,
    time_owner_patch: u64,
}

/// What only one thread uses of its own counts.
pub struct ThreadRecorder {
    thread: &'static Thread,
    pub(crate) overhead: OverheadSampler,
    pub(crate) calls: CallCounts,
    /// Room for the transfers of an MPI call that has more than two.
    pub(crate) earlier_transfers: Vec<Transfer>,
    /// When the thread next notes its CPU.
    locate_at_ns: u64,
    /// When the overhead budget was last reviewed.
    reviewed_ns: u64,
    innermost: OpenTask,
    /// The open tasks around `innermost`, outermost first. The first entry stands for no task.
    outer: Vec<OpenTask>,
    /// The number of open tasks past the limit on nesting, which are not on the stack.
    too_deep: usize,
    /// The team that the thread works in, and the depth of the task stack before it joined.
    team: Option<(Arc<Team>, usize)>,
    /// A cache of task handles, by origin and by the name as it was given.
    handles: [FxHashMap<Box<[u8]>, Handle>; 3],
    /// A cache of metric IDs, by name and then by unit.
    metric_ids: FxHashMap<Box<str>, FxHashMap<Box<str>, SymbolId>>,
    cpu_wait: CpuWait,
    tasks: TaskTree,
    /// The calls, time and MPI time of each task on each patch.
    patch_tasks: counter_table::Writer<PatchKey>,
    pub(crate) order: CallOrder,
    pub(crate) trace: TraceWriter,
}

impl ThreadRecorder {
    /// Returns the private state of a new thread, and the reader of its counters.
    pub(super) fn new(thread: &'static Thread) -> (Self, ThreadReader) {
        let (tasks, (calls, call_reader), (patch_tasks, patch_reader)) =
            (TaskTree::default(), CallCounts::new(), counter_table::new());
        let (order, order_reader) = CallOrder::new();
        let reader = ThreadReader {
            thread,
            order: order_reader,
            calls: call_reader,
            patch_tasks: patch_reader,
            new_tasks: tasks.new_tasks.clone(),
            tasks: Vec::new(),
            overhead_ns: 0,
            cpu_wait_ns: 0,
            blocked_ns: [0; 2],
        };
        let no_task = OpenTask {
            handle: 0,
            is_timed: true,
            index: ROOT,
            task: SymbolId::NONE,
            patch: NO_PATCH,
            time_owner: tasks.nodes[ROOT as usize].counters,
            time_owner_patch: NO_PATCH,
        };
        thread.task_interval.open(0);
        let recorder = Self {
            thread,
            overhead: OverheadSampler::default(),
            calls,
            earlier_transfers: Vec::new(),
            locate_at_ns: 0,
            reviewed_ns: 0,
            innermost: no_task,
            outer: Vec::new(),
            too_deep: 0,
            team: None,
            handles: Default::default(),
            metric_ids: FxHashMap::default(),
            cpu_wait: CpuWait::default(),
            tasks,
            patch_tasks,
            order,
            trace: TraceWriter::new(thread),
        };
        (recorder, reader)
    }

    /// Ends an interval of computing or of MPI, if the rank is being watched for lack of a CPU.
    #[cold]
    pub(crate) fn end_cpu_wait_interval(&mut self, now_ns: u64, was_computing: bool) {
        if self.thread.is_main() {
            self.thread.cpu_wait_ns.add(self.cpu_wait.end_interval(now_ns, was_computing));
        }
    }

    /// Makes a `change` to the stack of tasks. If that changes which task gets the thread's time, it must come with
    /// `now_ns`, and the time up to then goes to the task that had it.
    #[inline(always)]
    pub(crate) fn change_tasks(&mut self, now_ns: Option<u64>, change: impl FnOnce(&mut Self)) {
        let thread = self.thread;
        let times = now_ns.map(
            #[inline(always)]
            |now_ns| self.attribute_time(now_ns),
        );
        change(self);
        thread.task.store(self.innermost.task.0, Relaxed);
        if let Some((now_ns, mpi_ns)) = times {
            thread.timed_task.set(Some(self.innermost.time_owner));
            thread.timed_patch.store(self.innermost.time_owner_patch, Relaxed);
            thread.mpi_before_task_ns.store(mpi_ns, Relaxed);
            thread.task_interval.open(now_ns);
            let task = self.innermost.time_owner.task;
            if state::trace_is_due(now_ns) {
                std::hint::cold_path();
                self.trace.add_if_on(now_ns, move || Event::Task { at_ns: now_ns, task });
            }
            thread.task_log.add(now_ns, task);
        }
    }

    /// Closes the interval of the task that gets the thread's time, and counts it. Returns its end, and all the
    /// thread's time in MPI until then.
    #[inline(always)]
    fn attribute_time(&mut self, now_ns: u64) -> (u64, u64) {
        let thread = self.thread;
        let start_ns = thread.task_interval.close();
        let now_ns = now_ns.max(start_ns);
        if now_ns >= self.locate_at_ns {
            self.note_cpu(now_ns);
        }
        // A task can begin or end inside an MPI call, in a callback.
        let all_mpi_ns = thread.mpi_ns() + thread.call_interval.length_ns(now_ns);
        let (ns, mpi_ns) =
            (now_ns - start_ns, all_mpi_ns.saturating_sub(thread.mpi_before_task_ns.load(Relaxed)));
        let OpenTask { time_owner, time_owner_patch, .. } = self.innermost;
        time_owner.counts[TIME_NS].add(ns);
        time_owner.counts[MPI_NS].add(mpi_ns);
        if time_owner_patch != NO_PATCH {
            self.count_on_patch(time_owner_patch, time_owner.task, |row| {
                row[TIME_NS].add(ns);
                row[MPI_NS].add(mpi_ns);
            });
        }
        (now_ns, all_mpi_ns)
    }

    #[cold]
    fn note_cpu(&mut self, now_ns: u64) {
        // SAFETY: `sched_getcpu` takes no arguments. It returns -1 on failure, which is stored as no CPU.
        self.thread.cpu.store((unsafe { libc::sched_getcpu() } + 1) as u32, Relaxed);
        self.locate_at_ns = now_ns.saturating_add(TICK_NS);
    }

    #[inline(always)]
    fn count_on_patch(&mut self, patch: u64, task: SymbolId, count: impl FnOnce(&Row)) {
        count(match self.patch_tasks.find([patch, task.0.into()]) {
            Some(row) => row,
            None => self.add_patch_row(patch, task),
        });
    }

    #[cold]
    fn add_patch_row(&mut self, patch: u64, task: SymbolId) -> &Row {
        // This is within a tick of the last time that a task was timed.
        self.patch_tasks.add([patch, task.0.into()], (patch, task), self.locate_at_ns)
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

    /// Returns the node of a task that is about to begin, and whether it is timed. Returns `None` if the task would
    /// be nested too deeply.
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
        let (open, node) = (&mut self.innermost, &self.tasks.nodes[index as usize]);
        let counters = node.counters;
        let patch = if patch == NO_PATCH { open.patch } else { patch };
        (open.handle, open.is_timed, open.patch) = (handle, is_timed, patch);
        if is_timed {
            (open.time_owner, open.time_owner_patch) = (counters, patch);
        } else if node.mode == Mode::Excluded {
            return;
        } else {
            counters.counts[UNTIMED_CALLS].add(1);
        }
        (open.index, open.task) = (index, counters.task);
        counters.counts[CALLS].add(1);
        if patch != NO_PATCH {
            self.count_on_patch(patch, counters.task, |row| row[CALLS].add(1));
        }
    }

    /// Whether the end of this task may change which task gets the thread's time.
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
        let node = &self.tasks.nodes[index as usize];
        let (counters, patch) = (node.counters, if patch == NO_PATCH { self.innermost.patch } else { patch });
        if node.mode != Mode::Excluded {
            let count = |counts: &[Counter]| {
                counts[CALLS].add(1);
                counts[TIME_NS].add(ns);
            };
            count(&counters.counts);
            if patch != NO_PATCH {
                self.count_on_patch(patch, counters.task, |row| count(row));
            }
        }
    }

    /// Returns the node of a range that may overlap any task. It has no parent, and is under the overhead budget.
    pub(crate) fn range_node(&mut self, handle: Handle) -> &Node {
        let index = self.tasks.find(ROOT, handle, true);
        let node = &mut self.tasks.nodes[index as usize];
        if node.mode == Mode::Reported {
            node.mode = Mode::Timed;
        }
        node
    }

    /// Adds a sample to one of the application's metrics, for a patch or for the rank.
    pub(crate) fn sample(&mut self, name: &str, unit: &str, patch: u64, sample: Gauge) {
        let known = self.metric_ids.get(name).and_then(|units| units.get(unit)).copied();
        let Some(id) = known.or_else(|| symbols::metric(name, unit)) else { return };
        if known.is_none() {
            self.metric_ids.entry(name.into()).or_default().insert(unit.into(), id);
        }
        let mut gauges = lock(&self.thread.gauges);
        gauges.entry((patch, id)).or_default().merge(&sample);
        self.thread.has_gauges.store(true, Relaxed);
    }

    /// Ends the measurement of a hook, and reviews the overhead budget if that is due.
    #[cold]
    pub(crate) fn finish_overhead_sample<H: Host>(&mut self, started_ns: u64) {
        let (now_ns, cost_ns) = self.overhead.stop::<H>(started_ns);
        self.thread.overhead_ns.add(cost_ns);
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

    /// Closes all tasks, and any MPI call, because the thread has exited.
    pub(super) fn end_thread(&mut self, now_ns: u64) {
        self.leave_team(now_ns);
        self.change_tasks(Some(now_ns), |own| {
            own.innermost = own.outer.drain(..).next().unwrap_or(own.innermost);
            own.too_deep = 0;
        });
        self.thread.call_interval.close();
        self.thread.call.set(None);
    }
}
