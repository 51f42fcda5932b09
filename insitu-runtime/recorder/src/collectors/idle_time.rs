//! Decides how much of the main thread's sleep is idle time. The main thread is the one that started the recording.
//!
//! A rank is not idle while its other threads or its child processes work. Nor is it idle if it uses a GPU,
//! because that may be at work.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::frame::FrameData;

use super::{child_processes, gpu_use, other_threads};
use crate::cpu_clock::clock_ns;

/// Threads or children that run for less than 1/5 of the main thread's sleep only poll, and do not make that time useful.
const POLLING_DIVISOR: u64 = 5;
/// The helper thread's readings find all of a sleep but this much.
const WATCHED_NS: i64 = 250_000_000;

/// The idle time that [`SleepWatch`] has found, less what has been recorded. It is negative if a sleep has been recorded
/// before its end.
static WATCHED_IDLE_NS: AtomicI64 = AtomicI64::new(0);

/// Watches one sleep of the main thread. In a rank whose threads work and sleep in turn, the helper thread's readings
/// are too far apart to tell whether they worked during the sleep. It is async-signal-safe.
pub(crate) struct SleepWatch {
    process_cpu_ns: u64,
}

impl SleepWatch {
    /// Returns `None` while no other thread has worked, which spares two system calls.
    #[inline(always)]
    pub(crate) fn start() -> Option<Self> {
        other_threads::COUNTER
            .get()
            .map(|_| Self { process_cpu_ns: clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID) })
    }

    /// Ends a sleep of `ns`.
    pub(crate) fn end(self, ns: u64) {
        if clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID).saturating_sub(self.process_cpu_ns) < ns / POLLING_DIVISOR
        {
            WATCHED_IDLE_NS.fetch_add((ns as i64).min(WATCHED_NS), Relaxed);
        }
    }
}

/// Returns how much of the main thread's sleep during `data` was idle time.
pub(crate) fn idle_ns(asleep_ns: u64, data: &FrameData) -> u64 {
    let [threads_ns, children_ns] = [&other_threads::COUNTER, &child_processes::COUNTER]
        .map(|counter| counter.get().and_then(|id| data.counters.get(id)).copied().unwrap_or(0));
    let is_work = |cpu_ns| cpu_ns > asleep_ns / POLLING_DIVISOR;
    let by_readings_ns = if is_work(threads_ns) { 0 } else { asleep_ns - threads_ns };
    let watched_ns = WATCHED_IDLE_NS.load(Relaxed);
    let idle_ns = by_readings_ns.max(asleep_ns.min(watched_ns.max(0) as u64));
    WATCHED_IDLE_NS.fetch_sub((idle_ns as i64).min(watched_ns + WATCHED_NS), Relaxed);
    if is_work(children_ns) || gpu_use::is_used() { 0 } else { idle_ns }
}
