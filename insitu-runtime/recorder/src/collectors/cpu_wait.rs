//! Measures how long the main thread (the one that started the recording) waits for a CPU while it computes.
//!
//! The kernel gives one total, which includes waiting inside MPI calls. While that total grows, and only then, it
//! is also read on entering and leaving MPI, so that the share of the compute intervals can be separated.

use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_log::OrLog;
use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics::CPU_WAIT;
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};
use rankscope_model::table::Merge;

use super::collector::{Collector, metric};
use crate::procfs::second_number;

/// A shorter interval cannot contain another thread's time slice, so it is not worth a reading.
const MIN_INTERVAL_NS: u64 = 200_000;
/// If the rank waits for a CPU for more than 1/20 of the time, its MPI calls read the total for [`WATCH_NS`].
const WAIT_SHARE_DIVISOR: u64 = 20;
const WATCH_NS: u64 = 250_000_000;

static SCHEDSTAT: OnceLock<Option<File>> = OnceLock::new();
static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// Returns the kernel's total of run-queue time, if it keeps one. The first call selects the calling thread.
fn waited_ns() -> Option<u64> {
    second_number(
        SCHEDSTAT
            .get_or_init(|| File::open("/proc/thread-self/schedstat").or_log("open schedstat"))
            .as_ref()?,
    )
}

/// Whether MPI calls should read the total on entry and on exit.
#[inline(always)]
pub(crate) fn is_watched() -> bool {
    IS_WATCHED.load(Relaxed)
}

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
        IS_WATCHED.store(now_ns < self.watched_until_ns, Relaxed);
    }
}

/// The CPU wait that fell into one thread's compute intervals.
#[derive(Default)]
pub(crate) struct CpuWait {
    /// The start of the current interval, and the last reading of the kernel's total.
    last: Option<(u64, u64)>,
    /// The wait in compute intervals since the last [`Self::take_ns`].
    computing_ns: u64,
}

impl CpuWait {
    /// Ends an interval of computing, or an interval inside MPI if `was_computing` is false.
    #[cold]
    pub(crate) fn end_interval(&mut self, now_ns: u64, was_computing: bool) {
        let Some((since_ns, reading)) = &mut self.last else {
            return self.last = waited_ns().map(|reading| (now_ns, reading));
        };
        let interval_ns = now_ns.saturating_sub(std::mem::replace(since_ns, now_ns));
        if interval_ns >= MIN_INTERVAL_NS
            && let Some(new) = waited_ns()
        {
            let waited_ns = new.saturating_sub(std::mem::replace(reading, new));
            self.computing_ns += if was_computing { waited_ns.min(interval_ns) } else { 0 };
        }
    }

    /// Returns the wait since the last call. If watching has stopped, the open interval is forgotten.
    pub(crate) fn take_ns(&mut self) -> u64 {
        self.last = self.last.filter(|_| is_watched());
        std::mem::take(&mut self.computing_ns)
    }
}
