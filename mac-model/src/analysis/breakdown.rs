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

/// Nanoseconds by piece.
pub fn pieces(symbols: &Symbols, activity: &Activity) -> Table<Piece, u64> {
    let timed = activity.tasks.iter().filter(|&(&task, _)| !symbols.is_reported(task));
    let tasks: Vec<_> = timed.map(|(&task, time)| (Piece::Task(task), time.compute_ns)).collect();
    let untasked = tasks.iter().fold(activity.compute_ns(), |left, (_, ns)| left.saturating_sub(*ns));
    let functions = activity.functions.iter().map(|(&id, calls)| (Piece::Function(id), calls.time_ns));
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
