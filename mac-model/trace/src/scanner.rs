//! Looks up what a thread has done at many evenly spaced times, as the columns of a timeline need.
//!
//! A binary search through millions of events misses the cache at most of its steps. So each search starts as far past the last result
//! as that was past the one before. A *task* is a named, timed region of the program.

use rankscope_model::symbols::SymbolId;

use crate::thread::Thread;

/// The last result of the searches in one list, and how far it was from the one before.
#[derive(Default)]
struct Position {
    index: usize,
    stride: usize,
}

impl Position {
    /// Works as `partition_point` does.
    fn find<T>(&mut self, items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
        let guess = (self.index + self.stride).min(items.len());
        let (mut low, mut high, mut reach) = (guess, guess, 2);
        while low > 0 && !is_before(&items[low - 1]) {
            (low, high, reach) = (low.saturating_sub(reach), low - 1, 4 * reach);
        }
        while high < items.len() && is_before(&items[high]) {
            (low, high, reach) = (high + 1, (high + reach).min(items.len()), 4 * reach);
        }
        let index = low + items[low..high].partition_point(is_before);
        *self = Self { index, stride: index.saturating_sub(self.index) };
        index
    }
}

/// Answers for any times, and quickly if they rise in even steps.
pub struct Scanner<'a> {
    thread: &'a Thread,
    calls: Position,
    waits: Position,
    tasks: Position,
}

impl<'a> Scanner<'a> {
    /// Starts at the beginning of `thread`.
    pub fn new(thread: &'a Thread) -> Self {
        Self { thread, calls: Position::default(), waits: Position::default(), tasks: Position::default() }
    }

    /// Returns the time in MPI before `at_ns`, and the part of it that was waiting.
    pub fn mpi_and_waiting_ns(&mut self, at_ns: u64) -> [u64; 2] {
        let Thread { calls, waits, .. } = self.thread;
        let call = calls[..self.calls.find(calls, |call| call.start_ns < at_ns)].last();
        let wait = waits[..self.waits.find(waits, |wait| wait.start_ns < at_ns)].last();
        [
            call.map_or(0, |call| call.earlier_ns + call.end_ns.min(at_ns) - call.start_ns),
            wait.map_or(0, |wait| wait.all_ns_before(at_ns)),
        ]
    }

    /// Returns the innermost task at `at_ns`.
    pub fn task_at(&mut self, at_ns: u64) -> SymbolId {
        self.thread.task_before(self.tasks.find(&self.thread.tasks, |change| change.0 <= at_ns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_the_partition_point_from_any_position() {
        for length in [0, 1, 2, 40] {
            let items = Vec::from_iter(0..length);
            for (index, stride) in (0..=length).flat_map(|index| [0, 1, 7, 99].map(|stride| (index, stride)))
            {
                assert!(
                    (0..=length).all(
                        |wanted| Position { index, stride }.find(&items, |&item| item < wanted) == wanted
                    )
                );
            }
        }
    }
}
