//! Measures how long the main thread (the one that started the recording) waits for a CPU while it computes.
//!
//! The kernel gives one total, which includes waiting inside MPI calls. While that total grows, and only then, it
//! is also read on entering and leaving MPI, so that the share of the compute intervals can be separated.

use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_log::OrLog;

use crate::procfs::second_number;
use crate::state;

/// A shorter interval cannot contain another thread's time slice, so it is not worth a reading.
const MIN_INTERVAL_NS: u64 = 200_000;

static SCHEDSTAT: OnceLock<Option<File>> = OnceLock::new();
/// How many readings of the total were made while MPI calls did not watch it.
pub(crate) static UNWATCHED_READINGS: AtomicU64 = AtomicU64::new(0);

/// Returns the kernel's total of run-queue time, if it keeps one. The first call selects the calling thread.
pub(crate) fn waited_ns() -> Option<u64> {
    second_number(
        SCHEDSTAT
            .get_or_init(|| File::open("/proc/thread-self/schedstat").or_log("open schedstat"))
            .as_ref()?,
    )
}

/// The interval of computing or of MPI that the main thread is in.
#[derive(Default)]
pub(crate) struct CpuWait {
    /// The start of the interval, and the last reading of the kernel's total.
    last: Option<(u64, u64)>,
    /// The value of [`UNWATCHED_READINGS`] at that start.
    unwatched_readings: u64,
}

impl CpuWait {
    /// Ends an interval of computing, or an interval inside MPI if `was_computing` is false. Returns the time for
    /// which it waited for a CPU if it was one of computing and was watched throughout, and otherwise 0.
    pub(crate) fn end_interval(&mut self, now_ns: u64, was_computing: bool) -> u64 {
        if !state::is_cpu_wait_watched() {
            return 0;
        }
        let readings = UNWATCHED_READINGS.load(Relaxed);
        let was_watched = std::mem::replace(&mut self.unwatched_readings, readings) == readings;
        let Some((since_ns, reading)) = self.last.as_mut().filter(|_| was_watched) else {
            self.last = waited_ns().map(|reading| (now_ns, reading));
            return 0;
        };
        let interval_ns = now_ns.saturating_sub(std::mem::replace(since_ns, now_ns));
        let Some(new) = (interval_ns >= MIN_INTERVAL_NS).then(waited_ns).flatten() else { return 0 };
        let waited_ns = new.saturating_sub(std::mem::replace(reading, new));
        if was_computing { waited_ns.min(interval_ns) } else { 0 }
    }
}
