//! The metrics that a user can colour, sort or chart by, and how each is computed from a rank's measurements.
//!
//! The dashboard's panes treat all metrics alike, through [`Metric`]. Each column of a table that a collector adds
//! to the recording is a metric, with no code of its own. A task is a named region of the application's
//! code, and a patch is a box of its domain. A gauge is a sampled value, and a counter is an integer that adds up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::any_table::AnyTable;
use crate::application::TaskTime;
use crate::basis::Basis;
use crate::frame::FrameData;
use crate::function_kind::FunctionKind;
use crate::functions::FunctionId;
use crate::gauge::Gauge;
use crate::samples::{SampleKey, Sampled};
use crate::schema::{Entity, KeyKind, Rule, Value};
use crate::symbols::{MergeRule, Symbol, SymbolId, Symbols};
use crate::table::{Merge, Table, total};
use crate::{rank_traffic, time_category};

/// The number of metrics that every frame has. [`Metric::amounts`] lists them first.
const BUILT_IN_COUNT: usize = 4;

/// A quantity that has one value on each rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Metric {
    /// Time outside MPI.
    #[default]
    Compute,
    /// Time inside MPI.
    Mpi,
    /// The part of the time outside MPI that went to file I/O.
    Io,
    /// The part of the time outside MPI in which the rank slept.
    Idle,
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
    /// A value column of a collected table, merged over the rows.
    Column {
        /// The symbol that describes the table.
        table: SymbolId,
        /// The column's position among the value columns.
        position: u8,
        /// The column's rule.
        rule: Rule,
    },
    /// The time in this function of the program and in all that it calls, as estimated from samples.
    Sampled(FunctionId),
    /// The part of the time outside MPI in which the rank waited for a GPU, as estimated from samples.
    GpuWait,
}

/// What was measured of a metric on one entity, such as a patch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Part {
    /// The total, or the sum of the samples.
    pub sum: f64,
    /// The number of samples. It is 0 for a metric that adds up.
    pub samples: u64,
}

impl Merge for Part {
    fn merge(&mut self, other: &Self) {
        self.sum += other.sum;
        self.samples.merge(&other.samples);
    }
}

impl Part {
    fn new(rule: Rule, value: Value) -> Self {
        match value {
            Value::Gauge(gauge) => Self { sum: gauge.sum, samples: gauge.count },
            Value::Integer(integer) => Self { sum: integer as f64, samples: (rule != Rule::Sum).into() },
        }
    }

    /// Returns the total, or the mean of the samples.
    pub fn amount(self) -> f64 {
        self.sum / self.samples.max(1) as f64
    }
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
        let columns =
            (0..symbols.all().len() as u32).flat_map(|table| Self::columns(symbols, SymbolId(table)));
        let built_in = [Self::Compute, Self::Mpi, Self::Io, Self::Idle, Self::BytesSent, Self::MessagesSent];
        let functions = (0..).map(FunctionId).zip(symbols.functions().all());
        let sampled = functions.filter(|(id, function)| {
            function.namesake == *id
                && !matches!(function.kind, FunctionKind::Mpi | FunctionKind::Placeholder)
        });
        let sampled = sampled.map(|(id, _)| Self::Sampled(id));
        let gpu_wait = symbols.functions().has_gpu_calls().then_some(Self::GpuWait);
        let mut all: Vec<_> = named.chain(columns).chain(built_in).chain(sampled).chain(gpu_wait).collect();
        // The functions come last, as there can be thousands.
        all.sort_by_key(|&metric| (matches!(metric, Self::Sampled(_)), metric));
        for kind in all.chunk_by_mut(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
            kind.sort_by_cached_key(|metric| metric.name(symbols));
        }
        all
    }

    /// Returns the metrics of the collected table with this symbol. A column of timestamps is not a metric.
    fn columns(symbols: &Symbols, table: SymbolId) -> impl Iterator<Item = Self> {
        let rules =
            (0..=u8::MAX).zip(symbols.schema(table).into_iter().flat_map(|schema| &schema.shape.rules));
        let amounts = rules.filter(|&(_, &rule)| rule != Rule::Latest);
        amounts.map(move |(position, &rule)| Self::Column { table, position, rule })
    }

    /// Finds the metric that a user typed: by full name, then by short name, then by either in any letter case. A
    /// function may also lack its outer namespaces. An empty name means compute time.
    pub fn find(symbols: &Symbols, wanted: &str) -> Option<Self> {
        if wanted.is_empty() {
            return Some(Self::Compute);
        }
        let all = Self::all(symbols);
        let find_by = |name: &dyn Fn(Self) -> String, same: fn(&str, &str) -> bool| {
            all.iter().copied().find(|&metric| same(&name(metric), wanted))
        };
        let whole = [<str as PartialEq>::eq, str::eq_ignore_ascii_case].into_iter().find_map(|same| {
            find_by(&|metric| metric.name(symbols), same)
                .or_else(|| find_by(&|metric| metric.short_name(symbols), same))
        });
        let ending = format!("::{}", wanted.trim_start_matches("function "));
        let has_ending =
            |metric: &Self| matches!(metric, Self::Sampled(_)) && metric.name(symbols).ends_with(&ending);
        whole.or_else(|| all.iter().copied().find(has_ending))
    }

    /// Returns the name that `--colour-by` takes, such as `mpi`.
    pub fn short_name(self, symbols: &Symbols) -> String {
        match self {
            Self::Compute => "compute".into(),
            Self::Mpi => "mpi".into(),
            Self::Io => "io".into(),
            Self::Idle => "idle".into(),
            Self::GpuWait => "gpu-wait".into(),
            Self::Sampled(id) => symbols.functions().get(id).name.clone(),
            Self::BytesSent => "bytes".into(),
            Self::MessagesSent => "messages".into(),
            Self::Task(id) | Self::Function(id) | Self::Gauge(id) | Self::Counter(id) => symbols.name(id),
            Self::Column { table, position, .. } => {
                format!("{} {}", symbols.name(table), column_name(symbols, table, position).0)
            }
        }
    }

    /// Returns whether the metric is a level, such as a sampled value, which is never divided by steps or time.
    pub fn is_gauge(self) -> bool {
        matches!(self, Self::Gauge(_) | Self::Column { rule: Rule::Gauge | Rule::Max, .. })
    }

    /// Returns whether the metric's course over the steps is kept, so that it can be charted.
    pub fn has_course(self) -> bool {
        !matches!(self, Self::Sampled(_) | Self::GpuWait)
    }

    /// Returns whether the metric is a level whose value over some time is the greatest in any part of that time.
    pub fn is_maximum(self) -> bool {
        matches!(self, Self::Column { rule: Rule::Max, .. })
    }

    /// Returns the name to show, such as `MPI time`.
    pub fn name(self, symbols: &Symbols) -> String {
        match self {
            Self::Compute => "compute time".into(),
            Self::Mpi => "MPI time".into(),
            Self::Io => "I/O time".into(),
            Self::Idle => "idle time".into(),
            Self::GpuWait => "time waiting for GPU".into(),
            Self::Sampled(_) => format!("function {}", self.short_name(symbols)),
            Self::BytesSent => "bytes sent".into(),
            Self::MessagesSent => "messages sent".into(),
            Self::Task(id) => format!("task {}", symbols.name(id)),
            _ => self.short_name(symbols),
        }
    }

    /// Returns the base unit of the values, such as `ns`.
    pub fn unit(self, symbols: &Symbols) -> &str {
        match self {
            Self::Compute | Self::Mpi | Self::Task(_) | Self::Function(_) => "ns",
            Self::Io | Self::Idle | Self::Sampled(_) | Self::GpuWait => "ns",
            Self::BytesSent => "bytes",
            Self::MessagesSent => "",
            Self::Gauge(id) | Self::Counter(id) => symbols.descriptor(id).map_or("", |metric| &metric.unit),
            Self::Column { table, position, .. } => column_name(symbols, table, position).1,
        }
    }

    /// Returns the words that say how values were reduced over time, such as `per step`, or `mean` for a gauge.
    pub fn basis_label(self, basis: Basis) -> &'static str {
        self.level_label().unwrap_or(basis.describe())
    }

    /// Returns the word that says how a level was reduced over time, or `None` if the metric adds up.
    pub fn level_label(self) -> Option<&'static str> {
        self.is_gauge().then_some(if self.is_maximum() { "maximum" } else { "mean" })
    }

    /// Returns what `time`, the exclusive time of `task`, adds to this metric.
    pub fn in_task(self, symbols: &Symbols, task: SymbolId, time: &TaskTime) -> f64 {
        match self {
            Self::Compute if !symbols.is_reported(task) => time.compute_ns as f64,
            Self::Task(outer) if symbols.enclosing(task).any(|id| id == outer) => time.total_ns() as f64,
            _ => 0.0,
        }
    }

    /// Returns what a rank measured of this metric on each `entity`, by the entity's number. Returns `None` if the
    /// metric is not measured on such entities.
    pub fn parts(self, symbols: &Symbols, data: &FrameData, entity: Entity) -> Option<Table<u64, Part>> {
        let of_task = |task, time: &TaskTime| Part { sum: self.in_task(symbols, task, time), samples: 0 };
        match (self, entity) {
            (Self::Compute | Self::Task(_), Entity::Patch) => {
                Some(data.patch_tasks.iter().map(|(&(id, task), time)| (id, of_task(task, time))).collect())
            }
            (Self::Compute | Self::Task(_), Entity::Thread) => {
                // Waiting at a barrier counts only for the wait task itself, and not for the tasks around it.
                let is_counted = |task| self == Self::Task(task) || !symbols.is_openmp_wait(task);
                let part = |task, time: &TaskTime| match self {
                    _ if !is_counted(task) => Part::default(),
                    Self::Compute => Part { sum: time.compute_ns as f64, samples: 0 },
                    _ => of_task(task, time),
                };
                Some(
                    data.thread_tasks
                        .iter()
                        .map(|(&(id, task), time)| (id.into(), part(task, time)))
                        .collect(),
                )
            }
            (Self::Sampled(id), Entity::Thread) => {
                let part = |sampled: &Sampled| Part { sum: sampled.time_ns as f64, samples: 0 };
                Some(samples_in(symbols, data, id).map(|(key, it)| (key.thread.into(), part(it))).collect())
            }
            (Self::Gauge(wanted), Entity::Patch) => {
                let rows = data.patch_gauges.iter().filter(|(key, _)| key.1 == wanted);
                Some(rows.map(|(key, &gauge)| (key.0, Part::new(Rule::Gauge, Value::Gauge(gauge)))).collect())
            }
            (Self::Column { table, position, .. }, _) => {
                let key = symbols.schema(table)?.shape.keys_of_kind(KeyKind::Entity(entity)).next()?;
                Some(column_parts(data, table, position, Some(key)).unwrap_or_default())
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
            Self::Io => Some(data.blocked.io_ns as f64),
            Self::Idle => Some(data.blocked.idle_ns as f64),
            Self::GpuWait => Some(data.gpu_wait_ns(symbols.functions()) as f64),
            Self::Sampled(id) => Some(total(samples_in(symbols, data, id).map(|row| row.1)).time_ns as f64),
            Self::Task(_) => Some(
                data.tasks.iter().fold(0.0, |sum, (&task, time)| sum + self.in_task(symbols, task, time)),
            ),
            Self::Function(id) => Some(data.functions.get(&id).map_or(0.0, |calls| calls.time_ns as f64)),
            Self::BytesSent => Some(rank_traffic::sent(symbols, rank, data).bytes as f64),
            Self::MessagesSent => Some(rank_traffic::sent(symbols, rank, data).messages as f64),
            Self::Counter(id) => data.counters.get(&id).map(|&count| count as f64),
            Self::Gauge(id) => gauge(data, id).mean(),
            Self::Column { table, position, rule } => {
                let whole =
                    column_parts(data, table, position, None).and_then(|parts| parts.get(&0).copied());
                // A rank without rows has a total of 0, but no level.
                let whole = whole.unwrap_or_default();
                (rule == Rule::Sum || whole.samples > 0).then(|| whole.amount())
            }
        }
    }

    /// Returns every metric that `data` has but those from samples of the stacks, with its [`Self::amount`].
    pub fn amounts(symbols: &Symbols, rank: u32, data: &FrameData) -> Vec<(Self, f64)> {
        let mut amounts = Self::amounts_except_tasks(symbols, rank, data);
        let tasks = time_category::inclusive(symbols, &data.tasks).into_iter();
        let at = BUILT_IN_COUNT;
        amounts.splice(at..at, tasks.map(|(id, time)| (Self::Task(id), time.total_ns() as f64)));
        amounts
    }

    /// Works as [`Self::amounts`] does, but leaves out the tasks.
    pub fn amounts_except_tasks(symbols: &Symbols, rank: u32, data: &FrameData) -> Vec<(Self, f64)> {
        let sent = rank_traffic::sent(symbols, rank, data);
        let built_in: [_; BUILT_IN_COUNT] = [
            (Self::Compute, data.compute_ns()),
            (Self::Mpi, data.mpi_ns),
            (Self::BytesSent, sent.bytes),
            (Self::MessagesSent, sent.messages),
        ];
        let blocked = [(Self::Io, data.blocked.io_ns), (Self::Idle, data.blocked.idle_ns)];
        let counts = (built_in.into_iter())
            .chain(blocked.into_iter().filter(|&(_, ns)| ns > 0))
            .chain(data.functions.iter().map(|(&id, calls)| (Self::Function(id), calls.time_ns)))
            .chain(data.counters.iter().map(|(&id, &count)| (Self::Counter(id), count)));
        let mut gauges: Table<SymbolId, Gauge> =
            data.patch_gauges.iter().map(|(key, &gauge)| (key.1, gauge)).collect();
        data.gauges.iter().for_each(|(&id, gauge)| *gauges.row(id) = *gauge);
        let means = gauges.into_iter().filter_map(|(id, gauge)| Some((Self::Gauge(id), gauge.mean()?)));
        let columns = data.collected.iter().flat_map(|(&table, _)| Self::columns(symbols, table));
        let columns = columns.filter_map(|metric| Some((metric, metric.amount(symbols, rank, data)?)));
        counts.map(|(metric, count)| (metric, count as f64)).chain(means).chain(columns).collect()
    }
}

/// Returns the rows of the stacks in which a function of the same name as `function` occurs.
fn samples_in<'a>(
    symbols: &'a Symbols,
    data: &'a FrameData,
    function: FunctionId,
) -> impl Iterator<Item = (&'a SampleKey, &'a Sampled)> {
    let functions = symbols.functions();
    let wanted = functions.get(function).namesake;
    data.stacks
        .iter()
        .filter(move |(key, _)| key.path(functions).any(|id| functions.get(id).namesake == wanted))
}

/// Returns the name and the unit of a value column of a collected table.
fn column_name(symbols: &Symbols, table: SymbolId, position: u8) -> (&str, &str) {
    let column = symbols.schema(table).and_then(|schema| schema.value_names.get(usize::from(position)));
    column.map_or(("", ""), |(name, unit)| (name, unit))
}

/// Merges a value column of a collected table over the rows that agree in the key column at `key`. Without a key
/// column, all rows are merged under the key 0. Returns `None` if `data` lacks the table or the columns.
fn column_parts(
    data: &FrameData,
    table: SymbolId,
    position: u8,
    key: Option<usize>,
) -> Option<Table<u64, Part>> {
    let (table, mut cells) = (data.collected.get(&table)?, Vec::new());
    let (rule, column) = table.shape().values().nth(position.into())?;
    table.write_rows(&mut cells);
    let mut merged: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
    for row in cells.chunks_exact(table.shape().width()) {
        let own = merged.entry(key.map_or(Some(0), |at| row.get(at).copied())?);
        rule.merge(own.or_insert_with(|| vec![0; rule.width()]), &row[column.clone()]);
    }
    Some(merged.into_iter().map(|(key, cells)| (key, Part::new(rule, rule.value(&cells)))).collect())
}

/// Returns the rank's own samples of a gauge or, if the rank has none, the samples of all its patches together.
pub fn gauge(data: &FrameData, id: SymbolId) -> Gauge {
    let from_patches = || total(data.patch_gauges.iter().filter(|(key, _)| key.1 == id).map(|row| row.1));
    data.gauges.get(&id).copied().unwrap_or_else(from_patches)
}
