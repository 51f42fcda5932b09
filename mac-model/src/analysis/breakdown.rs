//! Where a rank's time went: by task, and by MPI function.

use std::collections::BTreeMap;

use crate::application::TaskTime;
use crate::frame::Activity;
use crate::slice::Slice;
use crate::symbols::{Id, Symbols};
use crate::table::Table;

/// Each task's calls, and its time with that of the tasks inside it.
pub fn inclusive(symbols: &Symbols, tasks: &Table<Id, TaskTime>) -> Table<Id, TaskTime> {
    let upwards = |(&task, &time): (&Id, &TaskTime)| {
        let calls = move |outer| if outer == task { time.calls } else { 0 };
        symbols.enclosing(task).map(move |outer| (outer, TaskTime { calls: calls(outer), ..time }))
    };
    tasks.iter().flat_map(upwards).collect()
}

/// A piece of a rank's elapsed time. The pieces do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    /// Compute time in this task, and in none inside it.
    Task(Id),
    /// Compute time in no task.
    Untasked,
    Function(Id),
}

impl Piece {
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
pub fn pieces(symbols: &Symbols, activity: &Activity) -> Table<Piece, u64> {
    let timed = || activity.tasks.iter().filter(|&(&task, _)| !symbols.is_reported(task));
    let scale = fitting(timed().map(|(_, time)| time.compute_ns), activity.compute_ns());
    let tasks: Vec<_> =
        timed().map(|(&task, time)| (Piece::Task(task), (time.compute_ns as f64 * scale) as u64)).collect();
    let untasked = tasks.iter().fold(activity.compute_ns(), |left, (_, ns)| left.saturating_sub(*ns));
    let scale = fitting(activity.functions.values().map(|calls| calls.time_ns), activity.mpi_ns);
    let functions = activity
        .functions
        .iter()
        .map(|(&id, calls)| (Piece::Function(id), (calls.time_ns as f64 * scale) as u64));
    tasks.into_iter().chain([(Piece::Untasked, untasked)]).chain(functions).collect()
}

/// The pieces of every rank in a slice, on the slice's basis.
pub struct Breakdown {
    pub ranks: BTreeMap<u32, BTreeMap<Piece, f64>>,
    /// The mean over ranks, greatest first.
    pub means: Vec<(Piece, f64)>,
}

impl Breakdown {
    pub fn of(symbols: &Symbols, slice: &Slice) -> Self {
        let mut means: BTreeMap<Piece, f64> = BTreeMap::new();
        let mut ranks = BTreeMap::new();
        for (&rank, activity) in &slice.ranks {
            let divisor = slice.basis().divisor_for(activity);
            let own: BTreeMap<_, _> =
                pieces(symbols, activity).iter().map(|(&piece, &ns)| (piece, ns as f64 / divisor)).collect();
            for (&piece, ns) in &own {
                *means.entry(piece).or_default() += ns / slice.ranks.len() as f64;
            }
            ranks.insert(rank, own);
        }
        let mut means: Vec<_> = means.into_iter().collect();
        means.sort_by(|a, b| b.1.total_cmp(&a.1));
        Self { ranks, means }
    }

    pub fn value(&self, rank: u32, piece: Piece) -> f64 {
        self.ranks.get(&rank).and_then(|own| own.get(&piece)).copied().unwrap_or(0.0)
    }

    pub fn has_tasks(&self) -> bool {
        self.means.iter().any(|(piece, _)| matches!(piece, Piece::Task(_)))
    }
}
