//! The cumulative counters of one task (a named, timed region of the program) on one thread.
//!
//! A frame has two tables of tasks. The rank's table sums all threads, and the per-thread rows keep them apart.

use std::sync::atomic::{AtomicBool, AtomicU32};

use rankscope_lock_free::counter::Counter;
use rankscope_model::symbols::SymbolId;

/// The positions in [`TaskCounters::counts`]. The time is exclusive, and includes the time in MPI.
pub(crate) const CALLS: usize = 0;
pub(crate) const TIME_NS: usize = 1;
pub(crate) const MPI_NS: usize = 2;
/// The calls that were counted but not timed.
pub(crate) const UNTIMED_CALLS: usize = 3;

/// A task's counts, and what they mean. Only the task's thread writes any of it, and it is never freed.
#[derive(Default)]
pub(crate) struct TaskCounters {
    pub counts: [Counter; 4],
    pub task: SymbolId,
    /// The task that gets the time in the rank's table, or `NONE`. If it differs from `task`, the calls are not
    /// counted there.
    pub rank_task: AtomicU32,
    /// Whether a hook task inside this one has the same full name. That task then counts the calls for both.
    pub has_same_path_child: AtomicBool,
    /// Whether the application reports the time, or a team's leader decides whether it is timed.
    pub is_reported: bool,
}

impl TaskCounters {
    pub(crate) fn new(task: SymbolId, is_reported: bool) -> &'static Self {
        Box::leak(Box::new(Self { task, rank_task: task.0.into(), is_reported, ..Self::default() }))
    }
}
