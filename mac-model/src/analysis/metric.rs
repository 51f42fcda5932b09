//! Everything that can be painted, and its value on a rank. Panes never tell one metric from another.

use std::collections::{BTreeMap, BTreeSet};

use super::matrix;
use crate::application::TaskTime;
use crate::frame::Activity;
use crate::gauge::Gauge;
use crate::run::Run;
use crate::slice::{Basis, Slice};
use crate::symbols::{Id, Symbols};
use crate::table::{Table, total};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    #[default]
    Compute,
    Mpi,
    /// With the tasks inside it.
    Task(Id),
    BytesSent,
    MessagesSent,
    Gauge(Id),
    Counter(Id),
    Function(Id),
}

impl Metric {
    /// Those that the run has, grouped by kind and sorted by name.
    pub fn all(run: &Run) -> Vec<Self> {
        let mut found = BTreeSet::from([Self::Compute, Self::Mpi, Self::BytesSent, Self::MessagesSent]);
        for activity in run.ranks.values().map(|history| &history.total) {
            found.extend(activity.tasks.iter().map(|(&id, _)| Self::Task(id)));
            found.extend(activity.functions.iter().map(|(&id, _)| Self::Function(id)));
            found.extend(activity.counters.iter().map(|(&id, _)| Self::Counter(id)));
            let gauges = activity.patches.values().map(|patch| &patch.gauges).chain([&activity.gauges]);
            found.extend(gauges.flat_map(Table::iter).map(|(&id, _)| Self::Gauge(id)));
        }
        let mut all: Vec<_> = found.into_iter().collect();
        for kind in all.chunk_by_mut(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
            kind.sort_by_cached_key(|metric| metric.name(&run.symbols));
        }
        all
    }

    pub fn name(self, symbols: &Symbols) -> String {
        match self {
            Self::Compute => "compute time".into(),
            Self::Mpi => "MPI time".into(),
            Self::BytesSent => "bytes sent".into(),
            Self::MessagesSent => "messages sent".into(),
            Self::Task(id) => format!("task {}", symbols.name(id)),
            Self::Function(id) | Self::Gauge(id) | Self::Counter(id) => symbols.name(id),
        }
    }

    /// The base unit of its values.
    pub fn unit(self, symbols: &Symbols) -> &str {
        match self {
            Self::Compute | Self::Mpi | Self::Task(_) | Self::Function(_) => "ns",
            Self::BytesSent => "bytes",
            Self::MessagesSent => "",
            Self::Gauge(id) | Self::Counter(id) => symbols.descriptor(id).map_or("", |metric| &metric.unit),
        }
    }

    /// How its values sum up a slice: `per step`, or `mean` for a gauge.
    pub fn summary(self, basis: Basis) -> &'static str {
        if matches!(self, Self::Gauge(_)) { "mean" } else { basis.describe() }
    }

    /// The part of it that is in these tasks, if it is a time that tasks can account for.
    pub(super) fn in_tasks(self, symbols: &Symbols, tasks: &Table<Id, TaskTime>) -> Option<f64> {
        let rows = tasks.iter();
        match self {
            Self::Compute => {
                let timed = rows.filter(|&(&task, _)| !symbols.is_reported(task));
                Some(timed.fold(0.0, |sum, (_, time)| sum + time.compute_ns as f64))
            }
            Self::Task(outer) => {
                let inside = rows.filter(|&(&task, _)| symbols.enclosing(task).any(|id| id == outer));
                Some(inside.fold(0.0, |sum, (_, time)| sum + time.total_ns() as f64))
            }
            _ => None,
        }
    }

    /// Its total on a rank, or a gauge's mean. `None` where it was not measured.
    pub(super) fn amount(self, symbols: &Symbols, rank: u32, activity: &Activity) -> Option<f64> {
        match self {
            Self::Compute => Some(activity.compute_ns() as f64),
            Self::Mpi => Some(activity.mpi_ns as f64),
            Self::Task(_) => self.in_tasks(symbols, &activity.tasks),
            Self::Function(id) => Some(activity.functions.get(&id).map_or(0.0, |calls| calls.time_ns as f64)),
            Self::BytesSent => Some(matrix::sent(symbols, rank, activity).bytes as f64),
            Self::MessagesSent => Some(matrix::sent(symbols, rank, activity).messages as f64),
            Self::Counter(id) => activity.counters.get(&id).map(|&count| count as f64),
            Self::Gauge(id) => gauge(activity, id).mean(),
        }
    }

    /// Its value on each rank that has one, on the slice's basis.
    pub fn by_rank(self, symbols: &Symbols, slice: &Slice) -> BTreeMap<u32, f64> {
        let value = |(&rank, activity): (&u32, &Activity)| {
            let divisor =
                if matches!(self, Self::Gauge(_)) { 1.0 } else { slice.basis().divisor_for(activity) };
            Some((rank, self.amount(symbols, rank, activity)? / divisor))
        };
        slice.ranks.iter().filter_map(value).collect()
    }
}

/// A rank's own samples of a gauge, or else those of all its patches.
pub fn gauge(activity: &Activity, id: Id) -> Gauge {
    let of_patches = || total(activity.patches.values().filter_map(|patch| patch.gauges.get(&id)));
    activity.gauges.get(&id).copied().unwrap_or_else(of_patches)
}
