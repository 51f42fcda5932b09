//! Everything that can be painted, and its value on a rank. Panes never tell one metric from another.

use crate::application::TaskTime;
use crate::basis::Basis;
use crate::frame::FrameData;
use crate::gauge::Gauge;
use crate::symbols::{MergeRule, Symbol, SymbolId, Symbols};
use crate::table::{Table, total};
use crate::{rank_traffic, time_category};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    #[default]
    Compute,
    Mpi,
    /// With the tasks inside it.
    Task(SymbolId),
    BytesSent,
    MessagesSent,
    Gauge(SymbolId),
    Counter(SymbolId),
    Function(SymbolId),
}

impl Metric {
    /// Those that the run has, grouped by kind and sorted by name.
    pub fn all(symbols: &Symbols) -> Vec<Self> {
        let named = (0..).map(SymbolId).zip(symbols.all()).filter_map(|(id, symbol)| match symbol {
            Symbol::Task { .. } => Some(Self::Task(id)),
            Symbol::Function(_) => Some(Self::Function(id)),
            Symbol::Metric(metric) if metric.merge_rule == MergeRule::Gauge => Some(Self::Gauge(id)),
            Symbol::Metric(_) => Some(Self::Counter(id)),
            _ => None,
        });
        let mut all: Vec<_> =
            named.chain([Self::Compute, Self::Mpi, Self::BytesSent, Self::MessagesSent]).collect();
        all.sort();
        for kind in all.chunk_by_mut(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
            kind.sort_by_cached_key(|metric| metric.name(symbols));
        }
        all
    }

    /// The one that a user means: by its whole name, else by its short one, else in any letter case.
    pub fn find(symbols: &Symbols, wanted: &str) -> Option<Self> {
        if wanted.is_empty() {
            return Some(Self::Compute);
        }
        let all = Self::all(symbols);
        let with = |name: &dyn Fn(Self) -> String, same: fn(&str, &str) -> bool| {
            all.iter().copied().find(|&metric| same(&name(metric), wanted))
        };
        [<str as PartialEq>::eq, str::eq_ignore_ascii_case].into_iter().find_map(|same| {
            with(&|metric| metric.name(symbols), same)
                .or_else(|| with(&|metric| metric.short_name(symbols), same))
        })
    }

    pub fn short_name(self, symbols: &Symbols) -> String {
        match self {
            Self::Compute => "compute".into(),
            Self::Mpi => "mpi".into(),
            Self::BytesSent => "bytes".into(),
            Self::MessagesSent => "messages".into(),
            Self::Task(id) | Self::Function(id) | Self::Gauge(id) | Self::Counter(id) => symbols.name(id),
        }
    }

    pub fn is_gauge(self) -> bool {
        matches!(self, Self::Gauge(_))
    }

    /// Whether it is a time that tasks can account for.
    pub fn is_task_time(self) -> bool {
        matches!(self, Self::Compute | Self::Task(_))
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
    pub fn basis_label(self, basis: Basis) -> &'static str {
        if self.is_gauge() { "mean" } else { basis.describe() }
    }

    /// The part of it that is in these tasks, if it is a time that tasks can account for.
    pub fn in_tasks(self, symbols: &Symbols, tasks: &Table<SymbolId, TaskTime>) -> Option<f64> {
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
    pub fn amount(self, symbols: &Symbols, rank: u32, activity: &FrameData) -> Option<f64> {
        match self {
            Self::Compute => Some(activity.compute_ns() as f64),
            Self::Mpi => Some(activity.mpi_ns as f64),
            Self::Task(_) => self.in_tasks(symbols, &activity.tasks),
            Self::Function(id) => Some(activity.functions.get(&id).map_or(0.0, |calls| calls.time_ns as f64)),
            Self::BytesSent => Some(rank_traffic::sent(symbols, rank, activity).bytes as f64),
            Self::MessagesSent => Some(rank_traffic::sent(symbols, rank, activity).messages as f64),
            Self::Counter(id) => activity.counters.get(&id).map(|&count| count as f64),
            Self::Gauge(id) => gauge(activity, id).mean(),
        }
    }

    /// Every metric that a rank's activity has, with its [`Self::amount`].
    pub fn amounts(symbols: &Symbols, rank: u32, activity: &FrameData) -> Vec<(Self, f64)> {
        let sent = rank_traffic::sent(symbols, rank, activity);
        let own = [
            (Self::Compute, activity.compute_ns()),
            (Self::Mpi, activity.mpi_ns),
            (Self::BytesSent, sent.bytes),
            (Self::MessagesSent, sent.messages),
        ];
        let tasks = time_category::inclusive(symbols, &activity.tasks).into_iter();
        let counts = (own.into_iter())
            .chain(tasks.map(|(id, time)| (Self::Task(id), time.total_ns())))
            .chain(activity.functions.iter().map(|(&id, calls)| (Self::Function(id), calls.time_ns)))
            .chain(activity.counters.iter().map(|(&id, &count)| (Self::Counter(id), count)));
        let mut gauges: Table<SymbolId, Gauge> = total(activity.patches.values().map(|patch| &patch.gauges));
        activity.gauges.iter().for_each(|(&id, gauge)| *gauges.row(id) = *gauge);
        let means = gauges.into_iter().filter_map(|(id, gauge)| Some((Self::Gauge(id), gauge.mean()?)));
        counts.map(|(metric, count)| (metric, count as f64)).chain(means).collect()
    }
}

/// A rank's own samples of a gauge, or else those of all its patches.
pub fn gauge(activity: &FrameData, id: SymbolId) -> Gauge {
    let of_patches = || total(activity.patches.values().filter_map(|patch| patch.gauges.get(&id)));
    activity.gauges.get(&id).copied().unwrap_or_else(of_patches)
}
