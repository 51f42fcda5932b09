//! What other threads may see of one of the application's threads, while it runs on.
//!
//! The thread that cuts a frame (a range of steps or of time) reads the time that has passed in the open task and
//! in the open MPI call. The watchdog, which is the thread that reports a stalled rank, reads the call's arguments.
//! A *task* is a named, timed region of the program, and a *patch* is a box of the simulation's domain.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use rankscope_lock_free::atomic_ref::AtomicRef;
use rankscope_lock_free::counter::Counter;
use rankscope_lock_free::open_interval::OpenInterval;
use rankscope_model::gauge::Gauge;
use rankscope_model::symbols::SymbolId;
use rustc_hash::FxHashMap;

use super::blocking::Blocking;
use super::task_counters::TaskCounters;
use super::task_log::TaskLog;
use super::team::Team;
use crate::guard::lock;
use crate::mpi_function::{BlockedArgs, MpiFunction};

/// Stands in as the call in progress while rankscope makes MPI calls of its own.
pub(super) static OURS: MpiFunction = MpiFunction::new(0, "rankscope");

/// The thread numbers that are in use. The main thread is number 0, and is not listed.
static NUMBERS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// One of the application's threads. Only the thread itself writes its counters and its open call and task.
// The order of the fields keeps those of an MPI call and those of a task hook in one cache line each.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Thread {
    /// The MPI call in progress.
    pub(crate) call: AtomicRef<MpiFunction>,
    pub(crate) call_interval: OpenInterval,
    /// The saved arguments of the last call that could block.
    blocked_args: [AtomicU64; 3],
    /// The time in the MPI calls that have returned. Polls, such as `MPI_Test`, count in `polling_ns` instead.
    calling_ns: Counter,
    polling_ns: Counter,
    last_poll: AtomicRef<MpiFunction>,

    /// The time since the last change of the task that gets the thread's time. The next three fields are that task,
    /// its patch, and the thread's time in MPI at that change.
    pub(super) task_interval: OpenInterval,
    pub(super) timed_task: AtomicRef<TaskCounters>,
    pub(super) timed_patch: AtomicU64,
    pub(super) mpi_before_task_ns: AtomicU64,
    /// The symbol of the innermost open task.
    pub(super) task: AtomicU32,
    /// The CPU on which the thread was last seen, plus 1. Only the thread itself can find that out cheaply.
    pub(super) cpu: AtomicU32,
    /// The time that rankscope has taken on this thread.
    pub(super) overhead_ns: Counter,
    /// The time for which the thread has waited for a CPU while it computed.
    pub(super) cpu_wait_ns: Counter,
    /// The recent changes of `timed_task`.
    pub(crate) task_log: TaskLog,
    /// Whether this thread started the recording. Its time in MPI counts as the rank's.
    pub(super) is_main: AtomicBool,
    /// Whether the thread works in `team`.
    pub(super) is_in_team: AtomicBool,
    /// Whether `gauges` has any. It is changed under that lock.
    pub(super) has_gauges: AtomicBool,
    /// The kernel's thread ID.
    pub(super) id: AtomicI32,

    /// The time in file I/O and asleep. Only the main thread has any.
    pub(crate) blocking: Blocking,
    pub(super) team: Mutex<Option<Arc<Team>>>,
    /// The samples since the last cut, by patch and metric. Their least and greatest values are not cumulative.
    pub(super) gauges: Mutex<FxHashMap<(u64, SymbolId), Gauge>>,
    /// The number passes to the next thread that reuses these counters, so there are no more numbers than threads
    /// that run at once.
    number: OnceLock<u32>,
}

impl Thread {
    /// Whether the thread is inside an MPI call. Calls made from there are MPI's own, and are not recorded.
    #[inline(always)]
    pub fn is_in_mpi(&self) -> bool {
        self.call.get().is_some()
    }

    // The compiler does not unroll a loop over iterators here.
    #[allow(clippy::needless_range_loop)]
    #[inline(always)]
    pub(crate) fn save_blocked_args(&self, blocked_args: [Option<u64>; 3]) {
        for at in 0..blocked_args.len() {
            if let Some(argument) = blocked_args[at] {
                self.blocked_args[at].store(argument, Relaxed);
            }
        }
    }

    /// Returns the application's MPI call in progress, with the arguments last saved.
    pub fn call(&self) -> Option<(&'static MpiFunction, BlockedArgs)> {
        let function = self.call.get().filter(|&it| !std::ptr::eq(it, &OURS))?;
        Some((function, self.blocked_args.each_ref().map(|argument| argument.load(Relaxed))))
    }

    #[inline(always)]
    pub(crate) fn add_mpi_time(&self, function: &'static MpiFunction, ns: u64) {
        if function.is_poll {
            self.last_poll.set(Some(function));
            self.polling_ns.add(ns);
        } else {
            self.calling_ns.add(ns);
        }
    }

    /// Returns the time in the MPI calls that have returned.
    #[inline(always)]
    pub fn mpi_ns(&self) -> u64 {
        self.calling_ns.get() + self.polling_ns.get()
    }

    /// Returns a number that grows whenever an MPI call returns, unless it is a poll.
    pub fn call_progress(&self) -> u64 {
        self.calling_ns.get()
    }

    /// Returns the function of the last poll, and a number that grows whenever a poll returns.
    pub fn last_poll(&self) -> Option<(&'static MpiFunction, u64)> {
        Some((self.last_poll.get()?, self.polling_ns.get()))
    }

    /// Returns the innermost open task, which messages are counted under.
    #[inline(always)]
    pub fn task(&self) -> SymbolId {
        SymbolId(self.task.load(Relaxed))
    }

    /// Returns when the team ended that the thread has yet to leave, or `u64::MAX`. A worker learns of that late.
    pub(super) fn team_end_ns(&self) -> u64 {
        let end_ns = || Some(lock(&self.team).as_ref()?.ended_ns.load(Relaxed));
        self.is_in_team.load(Relaxed).then(end_ns).flatten().unwrap_or(u64::MAX)
    }

    /// Returns the task that the thread works on now, for a report. It is none for a worker between two regions.
    pub fn active_task(&self) -> Option<SymbolId> {
        Some(self.task()).filter(|&task| task != SymbolId::NONE && self.team_end_ns() == u64::MAX)
    }

    /// Whether this thread started the recording.
    #[inline]
    pub fn is_main(&self) -> bool {
        self.is_main.load(Relaxed)
    }

    /// Returns the kernel's thread ID.
    pub fn id(&self) -> libc::pid_t {
        self.id.load(Relaxed)
    }

    pub(crate) fn cpu(&self) -> Option<u32> {
        self.cpu.load(Relaxed).checked_sub(1)
    }

    /// Returns the thread's number in the per-thread rows. If it has none yet, it takes the first free number from
    /// `wanted` on.
    pub(crate) fn number(&self, wanted: u32) -> u32 {
        let claim = || {
            let mut taken = lock(&NUMBERS);
            (wanted.max(1)..=u32::MAX).find(|&number| taken.insert(number)).unwrap_or(u32::MAX)
        };
        if self.is_main() { 0 } else { *self.number.get_or_init(claim) }
    }

    /// Returns the thread's number, if it has one yet.
    pub(crate) fn known_number(&self) -> Option<u32> {
        if self.is_main() { Some(0) } else { self.number.get().copied() }
    }

    /// Whether any thread but the main one has had a task. If not, frames need no per-thread rows.
    pub(crate) fn others_have_had_tasks() -> bool {
        !lock(&NUMBERS).is_empty()
    }
}
