//! Derives a frame's tables from the growth of the threads' counters between two cuts.
//!
//! A *frame* is what the rank did over a range of steps or of time. A *task* is a named, timed region of the
//! program, and a *patch* is a box of the simulation's domain.

use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::application::TaskTime;
use rankscope_model::call_order::{Transition, TransitionStats};
use rankscope_model::communication::{CallStats, SizeClass, TrafficKey, TrafficStats};
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Merge, Table};
use rustc_hash::FxHashMap;

use super::reported_early::ReportedEarly;
use crate::patch::NO_PATCH;
use crate::symbols;
use crate::thread::Thread;
use crate::thread::call_counts::CallLabel;
use crate::thread::reader::{Change, PatchKey};
use crate::thread::task_counters::TaskCounters;

/// What frames have got from one thread's open intervals. A task is known by the address of its counters.
#[derive(Default)]
struct OpenIntervals {
    functions: ReportedEarly<SymbolId, 1>,
    tasks: ReportedEarly<usize, 2>,
    patch_tasks: ReportedEarly<PatchKey, 2>,
}

/// The rows of the tables that can be large. They are sorted once, when all threads have been added.
#[derive(Default)]
struct Rows {
    traffic: Vec<(TrafficKey, TrafficStats)>,
    transitions: Vec<(Transition, TransitionStats)>,
    tasks: Vec<(SymbolId, TaskTime)>,
    counters: Vec<(SymbolId, u64)>,
    gauges: Vec<(SymbolId, Gauge)>,
    thread_tasks: Vec<((u32, SymbolId), TaskTime)>,
    patch_tasks: Vec<(PatchKey, TaskTime)>,
    patch_gauges: Vec<(PatchKey, Gauge)>,
    /// The tasks of the thread that is being added, for its own rows.
    own_tasks: Vec<(SymbolId, TaskTime)>,
}

/// Turns the changes of each cut into tables.
#[derive(Default)]
pub(super) struct TableMaker {
    /// How long one reading of the clock takes.
    read_cost_ns: u64,
    /// Each thread's intervals, in the order in which every cut lists the threads.
    threads: Vec<OpenIntervals>,
    /// All the main thread's time in MPI up to the last cut.
    pub main_mpi_ns: u64,
    /// All its time in file I/O, and asleep.
    pub main_blocked_ns: [u64; 2],
    /// For each task that has had untimed calls, their counter.
    untimed_counters: FxHashMap<SymbolId, SymbolId>,
}

/// Returns a task's row from its calls, its time, and the part of that time in MPI.
fn task_time(calls: u64, [ns, mpi_ns]: [u64; 2]) -> TaskTime {
    TaskTime { calls, compute_ns: ns.saturating_sub(mpi_ns), mpi_ns: mpi_ns.min(ns) }
}

fn address(counters: &TaskCounters) -> usize {
    std::ptr::from_ref(counters).addr()
}

impl TableMaker {
    pub(super) fn new(read_cost_ns: u64) -> Self {
        Self { read_cost_ns, ..Self::default() }
    }

    /// Returns the tables for the `changes` of one cut. `recorded_id` gives the ID to record for a patch, if any.
    pub(super) fn make(&mut self, changes: &[Change], recorded_id: impl Fn(u64) -> Option<u64>) -> FrameData {
        let (mut data, mut rows) = (FrameData::default(), Rows::default());
        let by_thread = changes.split_inclusive(|change| matches!(change, Change::Thread { .. }));
        let thread_count = by_thread.clone().count();
        self.threads.resize_with(self.threads.len().max(thread_count), Default::default);
        for (index, changes) in by_thread.enumerate() {
            changes.iter().for_each(|change| self.add(index, change, thread_count > 1, &mut rows, &mut data));
        }
        let calls: u64 = data.functions.values().map(|function| function.calls).sum();
        // A call reads the clock twice, and counting it costs about as much as a third reading.
        rows.counters.push((symbols::overhead_counter(), 3 * calls * self.read_cost_ns));
        if !Thread::others_have_had_tasks() {
            (rows.thread_tasks, data.thread_cpus) = Default::default();
        }
        FrameData {
            traffic: rows.traffic.into(),
            transitions: rows.transitions.into(),
            tasks: rows.tasks.into(),
            counters: rows.counters.into(),
            gauges: rows.gauges.into(),
            thread_tasks: rows.thread_tasks.into(),
            patch_tasks: with_recorded_ids(rows.patch_tasks, &recorded_id),
            patch_gauges: with_recorded_ids(rows.patch_gauges, &recorded_id),
            ..data
        }
    }

    /// Adds a change of the thread at `index`.
    fn add(
        &mut self,
        index: usize,
        change: &Change,
        has_threads: bool,
        rows: &mut Rows,
        data: &mut FrameData,
    ) {
        let open = &mut self.threads[index];
        match *change {
            Change::Calls(label, counts) => add_calls(label, counts, open, rows, data),
            Change::Transition(key, [count, gap_ns]) => {
                rows.transitions.push((key, TransitionStats { count, gap_ns }))
            }
            Change::OpenCall(function, ns) => {
                let function = function.symbol();
                data.functions.row(function).time_ns += open.functions.report(function, [ns])[0];
            }
            Change::Task(counters, [calls, ns, mpi_ns, untimed_calls]) => {
                let time = task_time(calls, open.tasks.deduct(&address(counters), [ns, mpi_ns]));
                add_task(counters, time, rows);
                if untimed_calls > 0 && counters.rank_task.load(Relaxed) == counters.task.0 {
                    let counter = self.untimed_counters.entry(counters.task);
                    rows.counters.push((
                        *counter.or_insert_with(|| symbols::untimed_calls(counters.task)),
                        untimed_calls,
                    ));
                }
            }
            Change::PatchTask(key, [calls, ns, mpi_ns]) => {
                rows.patch_tasks.push((key, task_time(calls, open.patch_tasks.deduct(&key, [ns, mpi_ns]))));
            }
            Change::OpenTask(counters, patch, times_ns) => {
                add_task(counters, task_time(0, open.tasks.report(address(counters), times_ns)), rows);
                if patch != NO_PATCH {
                    let key = (patch, counters.task);
                    rows.patch_tasks.push((key, task_time(0, open.patch_tasks.report(key, times_ns))));
                }
            }
            Change::Blocked(totals_ns) => self.main_blocked_ns = totals_ns,
            Change::Samples((NO_PATCH, metric), gauge) => rows.gauges.push((metric, gauge)),
            Change::Samples(key, gauge) => rows.patch_gauges.push((key, gauge)),
            Change::Thread { thread, mpi_ns, overhead_ns, cpu_wait_ns } => {
                if thread.is_main() {
                    self.main_mpi_ns = mpi_ns;
                }
                rows.counters.push((symbols::overhead_counter(), overhead_ns));
                rows.counters.extend((cpu_wait_ns > 0).then(|| (symbols::cpu_wait_counter(), cpu_wait_ns)));
                for (task, time) in rows.own_tasks.drain(..).filter(|_| has_threads) {
                    let number = thread.number(1);
                    rows.thread_tasks.push(((number, task), time));
                    thread.cpu().inspect(|&cpu| data.thread_cpus.row((number, cpu)).merge(&time.total_ns()));
                }
            }
        }
    }
}

/// Adds a row of MPI calls to the tables of functions, call sites, sizes and traffic.
fn add_calls(
    label: CallLabel,
    [count, bytes, time_ns]: [u64; 3],
    open: &mut OpenIntervals,
    rows: &mut Rows,
    data: &mut FrameData,
) {
    let (function, calls) = (label.function(), if label.counts_calls() { count } else { 0 });
    let [new_ns] = open.functions.deduct(&function, [time_ns]);
    data.functions.row(function).merge(&CallStats { calls, time_ns: new_ns, bytes: 0 });
    data.call_sites.row(label.site).merge(&CallStats { calls, time_ns, bytes: 0 });
    if let Some((function, bits)) = label.payload() {
        data.functions.row(function).bytes.merge(&bytes);
        data.sizes.row(SizeClass { function, bits }).merge(&count);
    }
    if let Some((kind, peer)) = label.message() {
        let key = TrafficKey { kind, peer, task: label.task(), site: label.site };
        rows.traffic.push((key, TrafficStats { messages: count, bytes, time_ns }));
    }
}

/// Adds a task's time to the rank's table and to its thread's own rows.
fn add_task(counters: &TaskCounters, mut time: TaskTime, rows: &mut Rows) {
    let (task, rank_task) = (counters.task, SymbolId(counters.rank_task.load(Relaxed)));
    if counters.has_same_path_child.load(Relaxed) {
        time.calls = 0;
    }
    // Durations that the application reports are not the time of any thread.
    if !counters.is_reported || rank_task != task {
        rows.own_tasks.push((task, time));
    }
    if rank_task != SymbolId::NONE {
        rows.tasks.push((rank_task, if rank_task == task { time } else { TaskTime { calls: 0, ..time } }));
    }
}

fn with_recorded_ids<V: Merge>(
    rows: Vec<(PatchKey, V)>,
    recorded_id: impl Fn(u64) -> Option<u64>,
) -> Table<PatchKey, V> {
    rows.into_iter().filter_map(|((id, symbol), value)| Some(((recorded_id(id)?, symbol), value))).collect()
}
