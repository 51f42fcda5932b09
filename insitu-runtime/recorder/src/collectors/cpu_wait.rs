//! How long the thread that started the recording waits for a CPU while it computes.
//!
//! The kernel gives one sum, which includes the time in MPI. So while that sum grows, and only then, it is also
//! read on entering and leaving MPI.

use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::procfs::second_number;

/// A shorter stretch cannot hold another thread's turn, and is not worth a reading.
const MIN_INTERVAL_NS: u64 = 200_000;

static SCHEDSTAT: OnceLock<Option<File>> = OnceLock::new();
static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// The kernel's sum, if it keeps one. The first call chooses the thread.
pub(crate) fn waited_ns() -> Option<u64> {
    second_number(SCHEDSTAT.get_or_init(|| File::open("/proc/thread-self/schedstat").ok()).as_ref()?)
}

#[inline(always)]
pub(crate) fn is_watched() -> bool {
    IS_WATCHED.load(Relaxed)
}

pub(crate) fn watch(is_wanted: bool) {
    IS_WATCHED.store(is_wanted, Relaxed);
}

#[derive(Default)]
pub(crate) struct CpuWait {
    /// When the present stretch began, and the last reading.
    last: Option<(u64, u64)>,
    computing_ns: u64,
}

impl CpuWait {
    /// Ends a stretch of computing, or one in MPI.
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

    pub(crate) fn take_ns(&mut self) -> u64 {
        self.last = self.last.filter(|_| is_watched());
        std::mem::take(&mut self.computing_ns)
    }
}
