//! Exports a run as tidy CSV, with one value in each row: either every metric, or every table as it is recorded.
//!
//! The first eight columns identify a frame, which is what one rank did over a range of steps. The other six
//! name a value of that frame. A task is a named region that the program times, and a patch is a block of its
//! mesh. A *slice* is each rank's data, summed over a range of steps. A *gauge* is a sampled level, such as
//! memory use.

use std::borrow::Cow;
use std::io::{Result, Write};

use rankscope_model::application::Patch;
use rankscope_model::frame::FrameData;
use rankscope_model::frame_tables::TableId;
use rankscope_model::gauge::Gauge;
use rankscope_model::metric;
use rankscope_model::metric::Metric;
use rankscope_model::schema::{Entity, KeyKind, Value};
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::table::Table;
use rankscope_model::text::printable;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::frames;
use crate::any_table;

const HEADER: &str =
    "run,rank,host,first_step,last_step,steps,start_ns,end_ns,kind,patch,name,measure,value,unit";

/// The last six columns of a row.
struct ValueColumns<'a> {
    /// What `name` is the name of, such as `task`, `function` or `gauge`.
    kind: &'static str,
    patch: Option<u64>,
    name: String,
    /// Which of its values this is, such as `total`, `calls` or `max`.
    measure: Cow<'a, str>,
    value: f64,
    unit: &'a str,
}

/// Spells out control characters, and puts `'` before text that a spreadsheet would evaluate as a formula.
fn escape_cell(text: &str) -> String {
    let prefix = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{prefix}{}", printable(text))
}

/// What a CSV export holds.
#[derive(Clone, Copy, PartialEq)]
pub enum CsvContents {
    /// Every metric, and the rows of the tables that collectors have added.
    Metrics,
    /// The rows of every table.
    Tables,
}

/// Writes the metrics of one or more runs as one CSV table.
///
/// Runs are added one at a time, because all of them together might not fit in memory.
pub struct MetricsCsv<W: Write> {
    table: csv::Writer<W>,
    contents: CsvContents,
    has_header: bool,
}

impl<W: Write> MetricsCsv<W> {
    /// Writes nothing until the first run is added.
    pub fn new(out: W, contents: CsvContents) -> Self {
        Self { table: csv::Writer::from_writer(out), contents, has_header: false }
    }

    /// Writes and flushes the rows of the steps in `slice`, with `run_name` in their first column.
    pub fn add_run(&mut self, run_name: &str, run: &Run, slice: &Slice) -> Result<()> {
        if !std::mem::replace(&mut self.has_header, true) {
            self.table.write_record(HEADER.split(',')).map_err(to_io_error)?;
        }
        let run_name = escape_cell(run_name);
        for (&rank, history) in &run.ranks {
            let host = escape_cell(&history.placement.host);
            for data in frames::in_slice(slice, history).map(|frame| frame.data) {
                // Each `.0` is a pair of a lowest and a highest value, or `None` if the frame has none.
                let (first, last) = data.steps.numbers.0.unzip();
                let (start_ns, end_ns) = data.span_ns.0.unwrap_or_default();
                let frame_columns = (&run_name, rank, &host, first, last, data.steps.count, start_ns, end_ns);
                let is_raw = self.contents == CsvContents::Tables;
                let mut values = if is_raw { Vec::new() } else { metric_values(&run.symbols, rank, &data) };
                values.extend(table_values(run, &data, |table| {
                    is_raw || matches!(table, TableId::Collected(_))
                }));
                for ValueColumns { kind, patch, name, measure, value, unit } in values {
                    let value_columns = (
                        kind,
                        patch,
                        escape_cell(&name),
                        escape_cell(&measure),
                        value.to_string(),
                        escape_cell(unit),
                    );
                    self.table.serialize((frame_columns, value_columns)).map_err(to_io_error)?;
                }
            }
        }
        self.table.flush()
    }
}

/// Keeps the kind of an I/O error, which `csv`'s own conversion loses, so that a caller can recognise a closed pipe.
fn to_io_error(error: csv::Error) -> std::io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => std::io::Error::new(cause.kind(), cause.to_string()),
        _ => error.into(),
    }
}

/// Returns the mean, minimum, maximum, latest value and count of a gauge's samples, each as the CSV columns
/// `measure`, `value` and `unit`.
fn gauge_measures<'a>(gauge: &Gauge, unit: &'a str) -> [(&'static str, f64, &'a str); 5] {
    // The `.0`s unwrap the types that merge samples (`Bounds`, `Max`) and that order floats.
    let (min, max) = gauge.bounds.0.unwrap_or_default();
    let last = gauge.last.0.map_or(f64::NAN, |sample| sample.value.0);
    let mean = gauge.mean().unwrap_or(f64::NAN);
    let samples = ("samples", gauge.count as f64, "");
    [("mean", mean, unit), ("min", min.0, unit), ("max", max.0, unit), ("last", last, unit), samples]
}

/// Lists the values in those tables of a frame that are wanted. A row's name is its table's, followed by its keys,
/// as in `files; path=a.h5`. A key with a semicolon or a quote is quoted. Each value column is a measure.
fn table_values<'a>(
    run: &'a Run,
    data: &FrameData,
    is_wanted: impl Fn(TableId) -> bool,
) -> Vec<ValueColumns<'a>> {
    let mut all = Vec::new();
    for (id, shape, table) in data.tables().filter(|table| is_wanted(table.0)) {
        let Some(schema) = id.schema(&run.symbols) else { continue };
        let patch_column = shape.keys_of_kind(KeyKind::Entity(Entity::Patch)).next();
        for any_table::Row { keys, values } in any_table::rows(run, schema, shape, table) {
            let patch = patch_column.and_then(|at| keys[at].parse().ok());
            let named =
                schema.key_names.iter().zip(&keys).enumerate().filter(|&(at, _)| Some(at) != patch_column);
            let name =
                named.fold(schema.name.clone(), |name, (_, (key, text))| match text.contains([';', '"']) {
                    true => format!("{name}; {key}={text:?}"),
                    false => format!("{name}; {key}={text}"),
                });
            let mut add = |measure, value, unit| {
                all.push(ValueColumns { kind: "table", patch, name: name.clone(), measure, value, unit })
            };
            for ((column, _), (value, unit)) in schema.value_names.iter().zip(values) {
                match value {
                    Value::Integer(integer) => add(column.into(), integer as f64, unit),
                    Value::Gauge(Gauge { count: 0, .. }) => {}
                    Value::Gauge(gauge) => {
                        gauge_measures(&gauge, unit).into_iter().for_each(|(figure, value, unit)| {
                            add(format!("{column} {figure}").into(), value, unit)
                        })
                    }
                }
            }
        }
    }
    all
}

/// Lists every metric of one frame: those of the rank first, and then those of its patches.
fn metric_values<'a>(symbols: &'a Symbols, rank: u32, data: &FrameData) -> Vec<ValueColumns<'a>> {
    let mut values = Vec::new();
    let mut add = |kind, patch, name: &str, measures: &[(&'static str, f64, &'a str)]| {
        let columns = |&(measure, value, unit): &(&'static str, _, _)| ValueColumns {
            kind,
            patch,
            name: name.into(),
            measure: measure.into(),
            value,
            unit,
        };
        values.extend(measures.iter().map(columns));
    };
    let gauge_measures = |id: SymbolId, gauge: &Gauge| gauge_measures(gauge, Metric::Gauge(id).unit(symbols));
    add("rank", None, "elapsed", &[("total", data.elapsed_ns as f64, "ns")]);
    let tasks = rankscope_model::time_category::inclusive(symbols, &data.tasks);
    for (metric, amount) in Metric::amounts(symbols, rank, data) {
        let (name, total) = (metric.short_name(symbols), ("total", amount, metric.unit(symbols)));
        match metric {
            Metric::Task(id) => {
                let time = tasks.get(&id).copied().unwrap_or_default();
                let kind = if symbols.is_reported(id) { "reported" } else { "task" };
                add(
                    kind,
                    None,
                    &name,
                    &[total, ("mpi", time.mpi_ns as f64, "ns"), ("calls", time.calls as f64, "")],
                );
            }
            Metric::Function(id) => {
                let stats = data.functions.get(&id).copied().unwrap_or_default();
                let bytes = ("bytes", stats.bytes as f64, "bytes");
                add("function", None, &name, &[total, ("calls", stats.calls as f64, ""), bytes]);
            }
            Metric::Gauge(id) => add("gauge", None, &name, &gauge_measures(id, &metric::gauge(data, id))),
            Metric::Counter(_) => add("counter", None, &name, &[total]),
            // A collected table is exported row by row.
            Metric::Column { .. } => {}
            _ => add("rank", None, &name, &[total]),
        }
    }
    // The patches that the rank no longer has are summed up under one ID, which is not exported.
    let patch = |id| Some(id).filter(|&id| id != Patch::OTHER.id);
    for rows in data.patch_tasks.rows().chunk_by(|a, b| a.0.0 == b.0.0) {
        let tasks: Table<_, _> = rows.iter().map(|&((_, task), time)| (task, time)).collect();
        for (task, time) in rankscope_model::time_category::inclusive(symbols, &tasks) {
            let measures = [("total", time.total_ns() as f64, "ns"), ("calls", time.calls as f64, "")];
            add("patch-task", patch(rows[0].0.0), &symbols.name(task), &measures);
        }
    }
    for (&(id, metric), gauge) in data.patch_gauges.iter() {
        add("patch-gauge", patch(id), &symbols.name(metric), &gauge_measures(metric, gauge));
    }
    values
}
