//! Tracks each thread's open PerfStubs timers, each of which is recorded as a task.
//!
//! PerfStubs allows a timer to be stopped on another thread than the one that started it, but a task must end on
//! its own thread. Such a stray stop is noted in a shared table. The starting thread finds it there, and ends the
//! task, when it next starts a timer.
//!
//! A *task* is a named, timed region of the program, and its *handle* is the number of its name.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_runtime::framework::{self, PthreadLocal};
use rankscope_runtime::mpi_events::lock;
use rankscope_runtime::task::Handle;

/// How many stops have found no open timer on their own thread. The count also serves as a logical clock.
static STRAY_STOPS: AtomicU64 = AtomicU64::new(0);
/// For each task, how many of its stray stops no thread has claimed yet, and the logical time of the last one.
static UNCLAIMED: Mutex<BTreeMap<Handle, (u64, u64)>> = Mutex::new(BTreeMap::new());
static THREAD_TIMERS: PthreadLocal<Timers> = PthreadLocal::new();

#[derive(Default)]
struct Timers {
    /// The tasks of the open timers, outermost first, each with the logical time of its start.
    open: Vec<(Handle, u64)>,
    /// The logical time at which this thread last looked for stray stops.
    seen_strays: u64,
}

impl Timers {
    /// Ends each open timer for which there is an unclaimed stop that is later than its start.
    #[cold]
    fn end_those_stopped_elsewhere(&mut self) {
        let mut unclaimed = lock(&UNCLAIMED);
        self.seen_strays = STRAY_STOPS.load(Relaxed);
        let is_stopped = |&mut (task, started): &mut (Handle, u64)| {
            let stops = unclaimed.get_mut(&task).filter(|(count, last)| *count > 0 && *last > started);
            stops.map(|(count, _)| *count -= 1).is_some()
        };
        let stopped = Vec::from_iter(self.open.extract_if(.., is_stopped));
        drop(unclaimed);
        stopped.into_iter().rev().for_each(|(task, _)| framework::end(task));
    }
}

pub(super) fn start(task: Handle) {
    THREAD_TIMERS.with(|own| {
        if own.seen_strays != STRAY_STOPS.load(Relaxed) {
            own.end_those_stopped_elsewhere();
        }
        own.open.push((task, own.seen_strays));
    });
    framework::begin(task);
}

/// Stops this thread's innermost timer for `task`, or notes a stray stop if it has none.
pub(super) fn stop(task: Handle) {
    let found = THREAD_TIMERS.with(|Timers { open, .. }| {
        Some(open.remove(open.iter().rposition(|&(open_task, _)| open_task == task)?))
    });
    if found == Some(None) {
        let mut unclaimed = lock(&UNCLAIMED);
        let stops = unclaimed.entry(task).or_default();
        let (unclaimed, _) = *stops;
        *stops = (unclaimed + 1, STRAY_STOPS.fetch_add(1, Relaxed) + 1);
    }
    framework::end(task);
}

pub(super) fn stop_innermost() {
    framework::end(THREAD_TIMERS.with(|own| own.open.pop()).flatten().map_or(0, |(task, _)| task));
}
