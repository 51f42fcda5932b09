//! Exports every metric as tidy CSV, with one value in each row.
//!
//! The first eight columns identify a frame, which is what one rank did over a range of steps. The other six
//! name a value of that frame. A task is a named region that the program times, and a patch is a block of its
//! mesh. A *slice* is each rank's data, summed over a range of steps. A *gauge* is a sampled level, such as
//! memory use.

use std::io::{Result, Write};

use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::metric;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::text::printable;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::frames;

const HEADER: &str =
    "run,rank,host,first_step,last_step,steps,start_ns,end_ns,kind,patch,name,measure,value,unit";

/// The last six columns of a row.
struct ValueColumns<'a> {
    /// What `name` is the name of, such as `task`, `function` or `gauge`.
    kind: &'static str,
    patch: Option<u64>,
    name: String,
    /// Which of its values this is, such as `total`, `calls` or `max`.
    measure: &'static str,
    value: f64,
    unit: &'a str,
}

/// Spells out control characters, and puts `'` before text that a spreadsheet would evaluate as a formula.
fn escape_cell(text: &str) -> String {
    let prefix = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{prefix}{}", printable(text))
}

/// Writes the metrics of one or more runs as one CSV table.
///
/// Runs are added one at a time, because all of them together might not fit in memory.
pub struct MetricsCsv<W: Write> {
    table: csv::Writer<W>,
    has_header: bool,
}

impl<W: Write> MetricsCsv<W> {
    /// Writes nothing until the first run is added.
    pub fn new(out: W) -> Self {
        Self { table: csv::Writer::from_writer(out), has_header: false }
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
                for ValueColumns { kind, patch, name, measure, value, unit } in
                    frame_values(&run.symbols, rank, &data)
                {
                    let value_columns =
                        (kind, patch, escape_cell(&name), measure, value.to_string(), escape_cell(unit));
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

/// Lists every value in one frame: those of the rank first, and then those of its patches.
fn frame_values<'a>(symbols: &'a Symbols, rank: u32, data: &FrameData) -> Vec<ValueColumns<'a>> {
    let mut values = Vec::new();
    let mut add = |kind, patch, name: &str, measures: &[(&'static str, f64, &'a str)]| {
        let columns =
            |&(measure, value, unit)| ValueColumns { kind, patch, name: name.into(), measure, value, unit };
        values.extend(measures.iter().map(columns));
    };
    let gauge_measures = |id: SymbolId, gauge: &Gauge| {
        // The `.0`s unwrap the types that merge samples (`Bounds`, `Max`) and that order floats.
        let (unit, (min, max)) = (Metric::Gauge(id).unit(symbols), gauge.bounds.0.unwrap_or_default());
        let last = gauge.last.0.map_or(f64::NAN, |sample| sample.value.0);
        let mean = gauge.mean().unwrap_or(f64::NAN);
        let samples = ("samples", gauge.count as f64, "");
        [("mean", mean, unit), ("min", min.0, unit), ("max", max.0, unit), ("last", last, unit), samples]
    };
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
            _ => add("rank", None, &name, &[total]),
        }
    }
    for (patch, patch_data) in data.patches.iter() {
        // A patch without bounds is the sum of patches that the rank no longer has, so it has no ID.
        let id = Some(patch.id).filter(|_| !patch.bounds.is_empty());
        for (task, time) in rankscope_model::time_category::inclusive(symbols, &patch_data.tasks) {
            let measures = [("total", time.total_ns() as f64, "ns"), ("calls", time.calls as f64, "")];
            add("patch-task", id, &symbols.name(task), &measures);
        }
        for (&metric, gauge) in patch_data.gauges.iter() {
            add("patch-gauge", id, &symbols.name(metric), &gauge_measures(metric, gauge));
        }
    }
    values
}
