//! Splits a rank's elapsed time into categories that do not overlap: tasks, other compute time, and MPI functions.
//!
//! A task is a named, possibly nested region of the application's code. The time breakdowns in the dashboard and in
//! the report are built from these categories.

use crate::application::TaskTime;
use crate::frame::FrameData;
use crate::functions::FunctionId;
use crate::symbols::{SymbolId, Symbols};
use crate::table::Table;

/// Converts exclusive task times into inclusive ones: each task gets its own calls, and its own time plus the time
/// of the tasks nested in it.
pub fn inclusive(symbols: &Symbols, tasks: &Table<SymbolId, TaskTime>) -> Table<SymbolId, TaskTime> {
    let upwards = |(&task, &time): (&SymbolId, &TaskTime)| {
        let calls = move |outer| if outer == task { time.calls } else { 0 };
        symbols.enclosing(task).map(move |outer| (outer, TaskTime { calls: calls(outer), ..time }))
    };
    tasks.iter().flat_map(upwards).collect()
}

/// A share of a rank's elapsed time. The categories do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TimeCategory {
    /// Compute time in this task, excluding the tasks nested in it.
    Task(SymbolId),
    /// Compute time outside every task.
    Untasked,
    /// Compute time in this function and the system's functions that it calls, as estimated from samples. A breakdown
    /// has either these or tasks.
    Sampled(FunctionId),
    /// Time in file I/O, on a rank that has no tasks. A task's time includes its I/O.
    Io,
    /// Time asleep, on a rank that has no tasks.
    Idle,
    /// Time waiting for a GPU, on a rank that has no tasks. It is estimated from samples.
    GpuWait,
    /// Time inside this MPI function.
    Function(SymbolId),
}

impl TimeCategory {
    /// Returns the label to show. `among_tasks` says that tasks are listed too, so that the rest is "other
    /// compute".
    pub fn name(self, symbols: &Symbols, among_tasks: bool) -> String {
        match self {
            Self::Task(id) | Self::Function(id) => symbols.name(id),
            Self::Sampled(id) => symbols.functions().get(id).short_name(),
            Self::Io => "file I/O".into(),
            Self::Idle => "asleep".into(),
            Self::GpuWait => "waiting for GPU".into(),
            Self::Untasked if among_tasks => "other compute".into(),
            Self::Untasked => "compute".into(),
        }
    }
}

/// Returns the factor, at most 1, that makes `times_ns` add up to no more than `wall_ns`. The times of several
/// threads can exceed the wall time.
fn scale_to_fit(times_ns: impl Iterator<Item = u64>, wall_ns: u64) -> f64 {
    (wall_ns as f64 / times_ns.fold(0, u64::saturating_add).max(1) as f64).min(1.0)
}

/// Returns the nanoseconds of wall time in each category. Tasks that the application timed itself are left out,
/// because their time overlaps the measured time.
pub fn time_by_category(symbols: &Symbols, data: &FrameData) -> impl Iterator<Item = (TimeCategory, u64)> {
    let timed = || data.tasks.iter().filter(|&(&task, _)| !symbols.is_reported(task));
    let scale = scale_to_fit(timed().map(|(_, time)| time.compute_ns), data.compute_ns());
    let tasks = || {
        timed().map(move |(&task, time)| (TimeCategory::Task(task), (time.compute_ns as f64 * scale) as u64))
    };
    let blocked = [(TimeCategory::Io, data.blocked.io_ns), (TimeCategory::Idle, data.blocked.idle_ns)];
    let blocked = || blocked.into_iter().filter(|&(_, ns)| ns > 0 && data.tasks.is_empty());
    let untasked = tasks().chain(blocked()).fold(data.compute_ns(), |left, (_, ns)| left.saturating_sub(ns));
    let scale = scale_to_fit(data.functions.values().map(|calls| calls.time_ns), data.mpi_ns);
    let functions = data
        .functions
        .iter()
        .map(move |(&id, calls)| (TimeCategory::Function(id), (calls.time_ns as f64 * scale) as u64));
    tasks().chain([(TimeCategory::Untasked, untasked)]).chain(blocked()).chain(functions)
}
