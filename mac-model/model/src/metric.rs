//! The metrics that a user can colour, sort or chart by, and how each is computed from a rank's measurements.
//!
//! The dashboard's panes treat all metrics alike, through [`Metric`]. A task is a named region of the application's
//! code, and a patch is a box of its domain. A gauge is a sampled value, and a counter is an integer that adds up.

use crate::application::TaskTime;
use crate::basis::Basis;
use crate::frame::FrameData;
use crate::gauge::Gauge;
use crate::symbols::{MergeRule, Symbol, SymbolId, Symbols};
use crate::table::{Table, total};
use crate::{rank_traffic, time_category};

/// A quantity that has one value on each rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    /// Time outside MPI.
    #[default]
    Compute,
    /// Time inside MPI.
    Mpi,
    /// Time in this task, including the tasks nested in it.
    Task(SymbolId),
    /// Bytes sent, of all kinds of traffic.
    BytesSent,
    /// Messages sent, of all kinds of traffic.
    MessagesSent,
    /// The mean of a sampled value.
    Gauge(SymbolId),
    /// The total of a counter.
    Counter(SymbolId),
    /// Time inside this MPI function.
    Function(SymbolId),
}

impl Metric {
    /// Returns the metrics of a run, grouped by kind and sorted by name.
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

    /// Finds the metric that a user typed: by full name, then by short name, then by either in any letter case. An
    /// empty name means compute time.
    pub fn find(symbols: &Symbols, wanted: &str) -> Option<Self> {
        if wanted.is_empty() {
            return Some(Self::Compute);
        }
        let all = Self::all(symbols);
        let find_by = |name: &dyn Fn(Self) -> String, same: fn(&str, &str) -> bool| {
            all.iter().copied().find(|&metric| same(&name(metric), wanted))
        };
        [<str as PartialEq>::eq, str::eq_ignore_ascii_case].into_iter().find_map(|same| {
            find_by(&|metric| metric.name(symbols), same)
                .or_else(|| find_by(&|metric| metric.short_name(symbols), same))
        })
    }

    /// Returns the name that `--colour-by` takes, such as `mpi`.
    pub fn short_name(self, symbols: &Symbols) -> String {
        match self {
            Self::Compute => "compute".into(),
            Self::Mpi => "mpi".into(),
            Self::BytesSent => "bytes".into(),
            Self::MessagesSent => "messages".into(),
            Self::Task(id) | Self::Function(id) | Self::Gauge(id) | Self::Counter(id) => symbols.name(id),
        }
    }

    /// Returns whether the metric is a sampled value, which is averaged and never divided by steps or time.
    pub fn is_gauge(self) -> bool {
        matches!(self, Self::Gauge(_))
    }

    /// Returns whether the metric is a time that can be split by task.
    pub fn is_task_time(self) -> bool {
        matches!(self, Self::Compute | Self::Task(_))
    }

    /// Returns the name to show, such as `MPI time`.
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

    /// Returns the base unit of the values, such as `ns`.
    pub fn unit(self, symbols: &Symbols) -> &str {
        match self {
            Self::Compute | Self::Mpi | Self::Task(_) | Self::Function(_) => "ns",
            Self::BytesSent => "bytes",
            Self::MessagesSent => "",
            Self::Gauge(id) | Self::Counter(id) => symbols.descriptor(id).map_or("", |metric| &metric.unit),
        }
    }

    /// Returns the words that say how values were reduced over time, such as `per step`, or `mean` for a gauge.
    pub fn basis_label(self, basis: Basis) -> &'static str {
        if self.is_gauge() { "mean" } else { basis.describe() }
    }

    /// Returns the part of this metric that falls in `tasks`, or `None` if it cannot be split by task.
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

    /// Returns the metric's total in the `data` of `rank`, or the mean of a gauge. Returns `None` if it was not
    /// measured.
    pub fn amount(self, symbols: &Symbols, rank: u32, data: &FrameData) -> Option<f64> {
        match self {
            Self::Compute => Some(data.compute_ns() as f64),
            Self::Mpi => Some(data.mpi_ns as f64),
            Self::Task(_) => self.in_tasks(symbols, &data.tasks),
            Self::Function(id) => Some(data.functions.get(&id).map_or(0.0, |calls| calls.time_ns as f64)),
            Self::BytesSent => Some(rank_traffic::sent(symbols, rank, data).bytes as f64),
            Self::MessagesSent => Some(rank_traffic::sent(symbols, rank, data).messages as f64),
            Self::Counter(id) => data.counters.get(&id).map(|&count| count as f64),
            Self::Gauge(id) => gauge(data, id).mean(),
        }
    }

    /// Returns every metric that `data` has, with its [`Self::amount`].
    pub fn amounts(symbols: &Symbols, rank: u32, data: &FrameData) -> Vec<(Self, f64)> {
        let sent = rank_traffic::sent(symbols, rank, data);
        let built_in = [
            (Self::Compute, data.compute_ns()),
            (Self::Mpi, data.mpi_ns),
            (Self::BytesSent, sent.bytes),
            (Self::MessagesSent, sent.messages),
        ];
        let tasks = time_category::inclusive(symbols, &data.tasks).into_iter();
        let counts = (built_in.into_iter())
            .chain(tasks.map(|(id, time)| (Self::Task(id), time.total_ns())))
            .chain(data.functions.iter().map(|(&id, calls)| (Self::Function(id), calls.time_ns)))
            .chain(data.counters.iter().map(|(&id, &count)| (Self::Counter(id), count)));
        let mut gauges: Table<SymbolId, Gauge> = total(data.patches.values().map(|patch| &patch.gauges));
        data.gauges.iter().for_each(|(&id, gauge)| *gauges.row(id) = *gauge);
        let means = gauges.into_iter().filter_map(|(id, gauge)| Some((Self::Gauge(id), gauge.mean()?)));
        counts.map(|(metric, count)| (metric, count as f64)).chain(means).collect()
    }
}

/// Returns the rank's own samples of a gauge or, if the rank has none, the samples of all its patches together.
pub fn gauge(data: &FrameData, id: SymbolId) -> Gauge {
    let from_patches = || total(data.patches.values().filter_map(|patch| patch.gauges.get(&id)));
    data.gauges.get(&id).copied().unwrap_or_else(from_patches)
}
