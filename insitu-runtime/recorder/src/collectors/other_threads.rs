//! Counts the CPU time of the application's threads other than the main one, which started the recording. That
//! tells a rank that idles from one whose main thread waits for its workers.

use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};

use super::background_cpu;
use super::collector::{Collector, metric};
use crate::cpu_clock::{clock_ns, thread_clock};
use crate::thread;

/// Less than 1/25 of the time is not recorded. rankscope's own threads are subtracted with a delay, which leaves noise.
const NOISE_DIVISOR: u64 = 25;
/// Threads that run for less than 1/5 of the main thread's sleep only poll, and do not make that time useful.
const POLLING_DIVISOR: u64 = 5;

/// The helper thread's readings find all of a sleep but this much.
const WATCHED_NS: i64 = 250_000_000;

static COUNTER: OnceLock<SymbolId> = OnceLock::new();
/// The idle time that [`SleepWatch`] has found, less what has been recorded. It is negative if a sleep has been recorded
/// before its end.
static WATCHED_IDLE_NS: AtomicI64 = AtomicI64::new(0);

/// Returns the CPU time so far of the threads that are neither `main_id` nor rankscope's.
pub(super) fn cpu_ns(main_id: libc::pid_t) -> u64 {
    let main_ns = clock_ns(thread_clock(main_id));
    clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID).saturating_sub(main_ns + background_cpu::in_rank_ns())
}

/// Watches one sleep of the main thread. In a rank whose threads work and sleep in turn, the helper thread's readings
/// are too far apart to tell whether they worked during the sleep. It is async-signal-safe.
pub(crate) struct SleepWatch {
    process_cpu_ns: u64,
}

impl SleepWatch {
    /// Returns `None` while no other thread has worked, which spares two system calls.
    #[inline(always)]
    pub(crate) fn start() -> Option<Self> {
        COUNTER.get().map(|_| Self { process_cpu_ns: clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID) })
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
    let others_ns = COUNTER.get().and_then(|id| data.counters.get(id)).copied().unwrap_or(0);
    let by_readings_ns = if others_ns > asleep_ns / POLLING_DIVISOR { 0 } else { asleep_ns - others_ns };
    let watched_ns = WATCHED_IDLE_NS.load(Relaxed);
    let idle_ns = by_readings_ns.max(asleep_ns.min(watched_ns.max(0) as u64));
    WATCHED_IDLE_NS.fetch_sub((idle_ns as i64).min(watched_ns + WATCHED_NS), Relaxed);
    idle_ns
}

struct OtherThreads {
    main_id: libc::pid_t,
    /// The time of the last reading, and the highest reading so far.
    last_ns: u64,
    cpu_ns: u64,
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    let main_id = thread::current_id();
    Some(Box::new(OtherThreads { main_id, last_ns: 0, cpu_ns: cpu_ns(main_id) }))
}

impl Collector for OtherThreads {
    fn collect(&mut self, now_ns: u64, into: &mut FrameData) {
        let reading_ns = cpu_ns(self.main_id).max(self.cpu_ns);
        let new_ns = reading_ns - std::mem::replace(&mut self.cpu_ns, reading_ns);
        if new_ns > now_ns.saturating_sub(std::mem::replace(&mut self.last_ns, now_ns)) / NOISE_DIVISOR {
            let counter = || metric("CPU time of other threads", "ns", Domain::Machine, MergeRule::Counter);
            *into.counters.row(*COUNTER.get_or_init(counter)) = new_ns;
        }
    }
}
