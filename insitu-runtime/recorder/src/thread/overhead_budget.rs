//! Keeps the cost of task hooks within the overhead budget, by no longer timing tasks that are short and frequent.
//!
//! The calls of such a task are still counted exactly, and its time goes to its parent.
//!
//! A *task* is a named, timed region of the program. The *overhead budget* is the share of a thread's time that
//! timing tasks may take. A *review* compares the recent cost with it.

use std::cmp::Reverse;

use super::task_counters::{CALLS, TIME_NS};
use super::task_tree::{Mode, Node};

/// The least time between two reviews.
pub(crate) const REVIEW_NS: u64 = 100_000_000;
/// A task is *tiny* if its mean time, including the tasks inside it, is below this.
const TINY_NS: u64 = 10_000;
/// A task is *hot* if it is called at least this often between two reviews.
const HOT_CALLS: u64 = 1000;

/// Stops timing tiny, hot tasks, the most frequent first, until the timing of the rest would have cost at most
/// `allowed_ns` since the last review. Timing one call costs `call_ns`.
pub(crate) fn review(nodes: &mut [Node], call_ns: u64, allowed_ns: u64) {
    let mut inside_ns = vec![0; nodes.len()];
    let (mut cost_ns, mut candidates) = (0, Vec::new());
    // Children come after their parents, so going backwards sums each task's inclusive time before it is needed.
    for (index, node) in nodes.iter_mut().enumerate().rev().filter(|(_, node)| node.mode != Mode::Reported) {
        let now = [CALLS, TIME_NS].map(|column| node.counters.counts[column].get());
        let before = std::mem::replace(&mut node.reviewed, now);
        let (calls, whole_ns) = (now[0] - before[0], now[1] - before[1] + inside_ns[index]);
        inside_ns[node.parent as usize] += whole_ns;
        if node.mode == Mode::Timed {
            cost_ns += calls * call_ns;
            if calls >= HOT_CALLS && whole_ns / calls < TINY_NS {
                candidates.push((Reverse(calls), index));
            }
        }
    }
    candidates.sort();
    for (Reverse(calls), index) in candidates {
        if cost_ns > allowed_ns {
            nodes[index].mode = Mode::Counted;
            cost_ns -= calls * call_ns;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task_handles::{Origin, register};
    use crate::thread::task_tree::{ROOT, TaskTree};

    #[test]
    fn the_hottest_tiny_tasks_go_first_and_no_more_than_must() {
        let stopped = |allowed_ns| {
            let mut tasks = TaskTree::default();
            let mut add = |parent, name, calls, each_ns| {
                let index = tasks.child(parent, register(name, Origin::Hook));
                let counts = &tasks.nodes[index as usize].counters.counts;
                counts[CALLS].add(calls);
                counts[TIME_NS].add(calls * each_ns);
                index
            };
            let shell = add(ROOT, "thin shell", 2000, 50);
            let indices = [
                add(ROOT, "hottest", 90_000, 50),
                add(ROOT, "hot", 5000, 50),
                add(ROOT, "rare", 900, 50),
                add(shell, "large", 2000, 20_000),
                shell,
            ];
            review(&mut tasks.nodes, 10, allowed_ns);
            indices.map(|index| tasks.nodes[index as usize].mode == Mode::Counted)
        };
        assert_eq!(stopped(1_000_000), [false; 5]);
        assert_eq!(stopped(100_000), [true, false, false, false, false]);
        assert_eq!(stopped(0), [true, true, false, false, false]);
    }
}
