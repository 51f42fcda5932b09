//! The last few thousand changes of the task that gets a thread's time. A *task* is a named, timed region of the
//! program.
//!
//! A sample of the thread's stack is read up to a tenth of a second after it was taken. The log then gives its task.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rankscope_model::symbols::SymbolId;

const ENTRIES: usize = 8192;
/// An entry has the task in its low bits. The others have the time in units of 64 ns, which wraps in 13 days.
const TASK_BITS: u32 = 20;
const TIME_SHIFT: u32 = TASK_BITS - 6;
const TASK_MASK: u64 = (1 << TASK_BITS) - 1;
/// A change can be this much later than a sample that is looked up. One that seems later still is very old.
const LATEST_NS: u64 = 60_000_000_000;

/// Only the thread itself adds to its log.
pub(crate) struct TaskLog {
    count: AtomicU64,
    entries: Box<[AtomicU64; ENTRIES]>,
}

impl Default for TaskLog {
    fn default() -> Self {
        // SAFETY: zeros are valid integers. Memory that is zeroed this way takes no space until it is used.
        Self { count: AtomicU64::new(0), entries: unsafe { Box::new_zeroed().assume_init() } }
    }
}

impl TaskLog {
    /// Notes that `task` gets the thread's time from `now_ns` on.
    #[inline(always)]
    pub(crate) fn add(&self, now_ns: u64, task: SymbolId) {
        let count = self.count.load(Relaxed);
        self.entries[count as usize % ENTRIES]
            .store(now_ns << TIME_SHIFT & !TASK_MASK | u64::from(task.0), Relaxed);
        self.count.store(count + 1, Release);
    }

    /// Returns the task at a recent time. It is none if the log no longer reaches back to that time.
    pub(crate) fn task_at(&self, at_ns: u64) -> SymbolId {
        let count = self.count.load(Acquire);
        let mut newest_first = (count.saturating_sub(ENTRIES as u64)..count).rev();
        let is_earlier = |entry: &u64| {
            entry.wrapping_sub(at_ns << TIME_SHIFT | TASK_MASK).wrapping_sub(1) > LATEST_NS << TIME_SHIFT
        };
        let entry = newest_first
            .find_map(|at| Some(self.entries[at as usize % ENTRIES].load(Relaxed)).filter(is_earlier));
        SymbolId((entry.unwrap_or(0) & TASK_MASK) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_gets_the_task_that_began_last_before_it_or_none_if_that_is_forgotten() {
        // The stored time wraps between the two changes.
        let (log, start_ns) = (TaskLog::default(), (1 << 50) - 1000);
        log.add(start_ns, SymbolId(1));
        log.add(start_ns + 2000, SymbolId(2));
        let task = |after_ns: i64| log.task_at(start_ns.wrapping_add_signed(after_ns)).0;
        assert_eq!([-100, 0, 1900, 2100, 86_400_000_000_000].map(task), [0, 1, 1, 2, 2]);
        (0..ENTRIES as u64).for_each(|at| log.add(start_ns + 9000 + at, SymbolId(3)));
        assert_eq!([2100, 99_000].map(task), [0, 3]);
    }
}
