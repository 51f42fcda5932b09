//! Counts the whole time for which the main thread, which started the recording, waits for a CPU.

use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics::CPU_WAIT;
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};
use rankscope_model::table::Merge;

use super::collector::{Collector, metric};
use crate::cpu_wait::{UNWATCHED_READINGS, waited_ns};
use crate::state;

/// If the rank waits for a CPU for more than 1/20 of the time, its MPI calls read the total for [`WATCH_NS`].
const WAIT_SHARE_DIVISOR: u64 = 20;
const WATCH_NS: u64 = 250_000_000;

/// Counts the whole wait, and decides when MPI calls should read it too.
struct TotalWait {
    counter: SymbolId,
    /// The time of the last reading, and its value.
    last: (u64, u64),
    watched_until_ns: u64,
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    let last = (0, waited_ns()?);
    let counter = metric(CPU_WAIT, "ns", Domain::Machine, MergeRule::Counter);
    Some(Box::new(TotalWait { counter, last, watched_until_ns: 0 }))
}

impl Collector for TotalWait {
    fn collect(&mut self, now_ns: u64, into: &mut FrameData) {
        let Some(reading) = waited_ns() else { return };
        let (since_ns, last_reading) = std::mem::replace(&mut self.last, (now_ns, reading));
        let waited_ns = reading.saturating_sub(last_reading);
        into.counters.row(self.counter).merge(&waited_ns);
        if waited_ns > now_ns.saturating_sub(since_ns) / WAIT_SHARE_DIVISOR {
            self.watched_until_ns = now_ns + WATCH_NS;
        }
        UNWATCHED_READINGS.fetch_add(u64::from(!state::is_cpu_wait_watched()), Relaxed);
        state::watch_cpu_wait(now_ns < self.watched_until_ns);
    }
}
