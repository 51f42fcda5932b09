//! Every metric as tidy CSV: a row for each figure of each rank and frame.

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

struct Figure<'a> {
    kind: &'static str,
    patch: Option<u64>,
    name: String,
    measure: &'static str,
    value: f64,
    unit: &'a str,
}

/// A spreadsheet would work out text that starts like a formula.
fn inert(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", printable(text))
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
            self.table.write_record(HEADER.split(',')).map_err(cause)?;
        }
        let run_name = inert(run_name);
        for (&rank, history) in &run.ranks {
            let host = inert(&history.placement.host);
            for data in frames::in_slice(slice, history).map(|frame| frame.data) {
                let (first, last) = data.steps.numbers.0.unzip();
                let (start_ns, end_ns) = data.span_ns.0.unwrap_or_default();
                let frame_columns = (&run_name, rank, &host, first, last, data.steps.count, start_ns, end_ns);
                for Figure { kind, patch, name, measure, value, unit } in figures(&run.symbols, rank, &data) {
                    let figure_columns = (kind, patch, inert(&name), measure, value.to_string(), inert(unit));
                    self.table.serialize((frame_columns, figure_columns)).map_err(cause)?;
                }
            }
        }
        self.table.flush()
    }
}

/// The error of the stream itself, by which a closed pipe is known.
fn cause(error: csv::Error) -> std::io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => std::io::Error::new(cause.kind(), cause.to_string()),
        _ => error.into(),
    }
}

fn figures<'a>(symbols: &'a Symbols, rank: u32, activity: &FrameData) -> Vec<Figure<'a>> {
    let mut figures = Vec::new();
    let mut add = |kind, patch, name: &str, measures: &[(&'static str, f64, &'a str)]| {
        let figure =
            |&(measure, value, unit)| Figure { kind, patch, name: name.into(), measure, value, unit };
        figures.extend(measures.iter().map(figure));
    };
    let of_gauge = |id: SymbolId, gauge: &Gauge| {
        let (unit, (min, max)) = (Metric::Gauge(id).unit(symbols), gauge.bounds.0.unwrap_or_default());
        let last = gauge.last.0.map_or(f64::NAN, |sample| sample.value.0);
        let mean = gauge.mean().unwrap_or(f64::NAN);
        let samples = ("samples", gauge.count as f64, "");
        [("mean", mean, unit), ("min", min.0, unit), ("max", max.0, unit), ("last", last, unit), samples]
    };
    add("rank", None, "elapsed", &[("total", activity.elapsed_ns as f64, "ns")]);
    let tasks = rankscope_model::time_category::inclusive(symbols, &activity.tasks);
    for (metric, amount) in Metric::amounts(symbols, rank, activity) {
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
                let own = activity.functions.get(&id).copied().unwrap_or_default();
                let bytes = ("bytes", own.bytes as f64, "bytes");
                add("function", None, &name, &[total, ("calls", own.calls as f64, ""), bytes]);
            }
            Metric::Gauge(id) => add("gauge", None, &name, &of_gauge(id, &metric::gauge(activity, id))),
            Metric::Counter(_) => add("counter", None, &name, &[total]),
            _ => add("rank", None, &name, &[total]),
        }
    }
    for (patch, own) in activity.patches.iter() {
        let id = Some(patch.id).filter(|_| !patch.bounds.is_empty());
        for (task, time) in rankscope_model::time_category::inclusive(symbols, &own.tasks) {
            let measures = [("total", time.total_ns() as f64, "ns"), ("calls", time.calls as f64, "")];
            add("patch-task", id, &symbols.name(task), &measures);
        }
        for (&metric, gauge) in own.gauges.iter() {
            add("patch-gauge", id, &symbols.name(metric), &of_gauge(metric, gauge));
        }
    }
    figures
}
