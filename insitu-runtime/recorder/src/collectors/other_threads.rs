//! Counts the CPU time of the application's threads other than the main one, which started the recording. That
//! tells a rank that idles from one whose main thread waits for its workers.

use std::sync::OnceLock;

use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};

use super::background_cpu;
use super::collector::{Collector, metric};
use crate::cpu_clock::{clock_ns, thread_clock};
use crate::thread;

/// Less than 1/25 of the time is not recorded. rankscope's own threads are subtracted with a delay, which leaves noise.
const NOISE_DIVISOR: u64 = 25;

/// The metric, once the threads have worked.
pub(super) static COUNTER: OnceLock<SymbolId> = OnceLock::new();

/// Returns the CPU time so far of the threads that are neither `main_id` nor rankscope's.
pub(super) fn cpu_ns(main_id: libc::pid_t) -> u64 {
    let main_ns = clock_ns(thread_clock(main_id));
    clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID).saturating_sub(main_ns + background_cpu::in_rank_ns())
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
