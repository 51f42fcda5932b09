//! Splits a rank's elapsed time by task and by MPI function.

use crate::application::TaskTime;
use crate::frame::FrameData;
use crate::symbols::{SymbolId, Symbols};
use crate::table::Table;

/// Each task's calls, and its time with that of the tasks inside it.
pub fn inclusive(symbols: &Symbols, tasks: &Table<SymbolId, TaskTime>) -> Table<SymbolId, TaskTime> {
    let upwards = |(&task, &time): (&SymbolId, &TaskTime)| {
        let calls = move |outer| if outer == task { time.calls } else { 0 };
        symbols.enclosing(task).map(move |outer| (outer, TaskTime { calls: calls(outer), ..time }))
    };
    tasks.iter().flat_map(upwards).collect()
}

/// A piece of a rank's elapsed time. The pieces do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TimeCategory {
    /// Compute time in this task, and in none inside it.
    Task(SymbolId),
    /// Compute time in no task.
    Untasked,
    Function(SymbolId),
}

impl TimeCategory {
    pub fn name(self, symbols: &Symbols, among_tasks: bool) -> String {
        match self {
            Self::Task(id) | Self::Function(id) => symbols.name(id),
            Self::Untasked if among_tasks => "other compute".into(),
            Self::Untasked => "compute".into(),
        }
    }
}

/// What scales times that add up to `sum_ns` to fit in `wall_ns`. Several threads can spend more.
fn fitting(sum_ns: impl Iterator<Item = u64>, wall_ns: u64) -> f64 {
    (wall_ns as f64 / sum_ns.fold(0, u64::saturating_add).max(1) as f64).min(1.0)
}

/// Nanoseconds of wall time by piece.
pub fn time_by_category(
    symbols: &Symbols,
    activity: &FrameData,
) -> impl Iterator<Item = (TimeCategory, u64)> {
    let timed = || activity.tasks.iter().filter(|&(&task, _)| !symbols.is_reported(task));
    let scale = fitting(timed().map(|(_, time)| time.compute_ns), activity.compute_ns());
    let tasks = || {
        timed().map(move |(&task, time)| (TimeCategory::Task(task), (time.compute_ns as f64 * scale) as u64))
    };
    let untasked = tasks().fold(activity.compute_ns(), |left, (_, ns)| left.saturating_sub(ns));
    let scale = fitting(activity.functions.values().map(|calls| calls.time_ns), activity.mpi_ns);
    let functions = activity
        .functions
        .iter()
        .map(move |(&id, calls)| (TimeCategory::Function(id), (calls.time_ns as f64 * scale) as u64));
    tasks().chain([(TimeCategory::Untasked, untasked)]).chain(functions)
}
