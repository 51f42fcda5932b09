//! Reads how much one thread's counters have grown, while that thread runs on.
//!
//! This is the part of cutting a frame (a range of steps or of time) that has to happen at the moment of the cut.
//! It only lists what has changed. A *task* is a named, timed region of the program, and a *patch* is a box of the
//! simulation's domain.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rankscope_lock_free::counter::growth;
use rankscope_lock_free::counter_table;
use rankscope_model::call_order::Transition;
use rankscope_model::gauge::Gauge;
use rankscope_model::symbols::SymbolId;

use super::call_counts::CallLabel;
use super::call_order;
use super::shared::Thread;
use super::task_counters::TaskCounters;
use crate::guard::lock;
use crate::mpi_function::MpiFunction;

/// A patch's ID with a task or a metric.
pub(crate) type PatchKey = (u64, SymbolId);

/// Something that one thread has done between two cuts. Counts are the growth of the counters of the same name.
pub(crate) enum Change {
    /// The transfers, bytes and time of a row of MPI calls.
    Calls(CallLabel, [u64; 3]),
    /// How often one MPI call has followed another, and the time between them.
    Transition(Transition, [u64; 2]),
    Task(&'static TaskCounters, [u64; 4]),
    /// The calls, time and MPI time of a task on a patch.
    PatchTask(PatchKey, [u64; 3]),
    /// The samples of a metric, on a patch or on `NO_PATCH`.
    Samples(PatchKey, Gauge),
    /// The MPI call that is open at the cut, and all its time so far.
    OpenCall(&'static MpiFunction, u64),
    /// The task that gets the thread's time at the cut, its patch, and the time and MPI time that are not in its
    /// counters yet.
    OpenTask(&'static TaskCounters, u64, [u64; 2]),
    /// All the main thread's time so far in file I/O, and asleep.
    Blocked([u64; 2]),
    /// Ends the changes of one thread. `mpi_ns` is all its time in MPI so far, and the other times are growths.
    Thread {
        thread: &'static Thread,
        mpi_ns: u64,
        overhead_ns: u64,
        cpu_wait_ns: u64,
    },
}

/// The counters of the tasks that a thread has met, and that its reader has yet to learn of.
#[derive(Default)]
pub(super) struct NewTasks {
    /// Whether the list has any. It saves the reader the lock.
    has_any: AtomicBool,
    list: Mutex<Vec<&'static TaskCounters>>,
}

impl NewTasks {
    pub(super) fn add(&self, counters: &'static TaskCounters) {
        let mut list = lock(&self.list);
        list.push(counters);
        self.has_any.store(true, Relaxed);
    }
}

/// One thread's counters, each with its value at the last cut.
pub(crate) struct ThreadReader {
    pub(super) thread: &'static Thread,
    pub(super) calls: counter_table::Reader<CallLabel>,
    pub(super) order: counter_table::Reader<Transition>,
    pub(super) patch_tasks: counter_table::Reader<PatchKey>,
    pub(super) new_tasks: Arc<NewTasks>,
    pub(super) tasks: Vec<(&'static TaskCounters, [u64; 4])>,
    pub(super) overhead_ns: u64,
    pub(super) cpu_wait_ns: u64,
    pub(super) blocked_ns: [u64; 2],
}

impl ThreadReader {
    /// Appends what the thread has done since the last call, up to `now_ns`.
    pub(crate) fn read(&mut self, now_ns: u64, changes: &mut Vec<Change>) {
        let thread = self.thread;
        if self.new_tasks.has_any.load(Relaxed) {
            let mut list = lock(&self.new_tasks.list);
            self.new_tasks.has_any.store(false, Relaxed);
            self.tasks.extend(list.drain(..).map(|counters| (counters, [0; 4])));
        }
        self.calls.collect(|&label, counts| changes.push(Change::Calls(label, counts)));
        let mut transitions = 0;
        self.order.collect(|&label, [count, gap_ns, _]| {
            transitions += count;
            changes.push(Change::Transition(label, [count, gap_ns]));
        });
        if transitions > 0 {
            call_order::review(transitions, now_ns);
        }
        for (counters, last) in &mut self.tasks {
            changes.extend(growth(&counters.counts, last).map(|counts| Change::Task(counters, counts)));
        }
        self.patch_tasks.collect(|&key, counts| changes.push(Change::PatchTask(key, counts)));
        if thread.has_gauges.load(Relaxed) {
            let mut gauges = lock(&thread.gauges);
            thread.has_gauges.store(false, Relaxed);
            changes.extend(gauges.drain().map(|(key, gauge)| Change::Samples(key, gauge)));
        }

        // The open intervals are read after the counters, so that none is seen both ways.
        let mut mpi_ns = thread.mpi_ns();
        if let Some((start_ns, Some(function))) = thread.call_interval.read(|| thread.call.get())
            && start_ns < now_ns
        {
            mpi_ns += now_ns - start_ns;
            changes.push(Change::OpenCall(function, now_ns - start_ns));
        }
        changes.extend(self.open_task(now_ns, mpi_ns));
        if thread.is_main() {
            let (blocked_ns, _) = thread.blocking.read(now_ns, mpi_ns);
            let has_changed = std::mem::replace(&mut self.blocked_ns, blocked_ns) != blocked_ns;
            changes.extend(has_changed.then_some(Change::Blocked(blocked_ns)));
        }
        let since_last = |now: u64, last: &mut u64| now - std::mem::replace(last, now);
        changes.push(Change::Thread {
            thread,
            mpi_ns,
            overhead_ns: since_last(thread.overhead_ns.get(), &mut self.overhead_ns),
            cpu_wait_ns: since_last(thread.cpu_wait_ns.get(), &mut self.cpu_wait_ns),
        });
    }

    /// Describes the task that gets the thread's time. `mpi_ns` is all the thread's time in MPI up to `now_ns`.
    fn open_task(&self, now_ns: u64, mpi_ns: u64) -> Option<Change> {
        let thread = self.thread;
        let describe = || {
            let task = thread.timed_task.get().filter(|counters| counters.task != SymbolId::NONE)?;
            let end_ns = thread.team_end_ns();
            Some((task, thread.timed_patch.load(Relaxed), thread.mpi_before_task_ns.load(Relaxed), end_ns))
        };
        let (start_ns, description) = thread.task_interval.read(describe)?;
        let (task, patch, mpi_before_ns, end_ns) = description?;
        let ns = now_ns.min(end_ns).saturating_sub(start_ns);
        (ns > 0).then(|| Change::OpenTask(task, patch, [ns, mpi_ns.saturating_sub(mpi_before_ns).min(ns)]))
    }
}
