//! The report's sampled functions, in text and JSON. All their times are estimates.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::sampled::{FunctionTime, MIN_SAMPLES, function_times, mpi_callers};
use rankscope_analysis::text::place;
use rankscope_model::function_kind::file_name;
use rankscope_model::machine::metrics;
use rankscope_model::samples::Activity;
use rankscope_model::stack::Placeholder;
use rankscope_model::table::total;
use rankscope_model::text::{count, duration, percent};
use serde::Serialize;

use crate::json::seconds;
use crate::table::{Table, table};

const LISTED_LINES: usize = 5;
/// The table of lines has those of this many functions.
const FUNCTIONS_WITH_LINES: usize = 3;
/// A function is called scalar if it has this share of the computation, mostly at arithmetic, of which less than
/// [`SCALAR_BELOW`] is on vectors.
const COSTLY_SHARE: f64 = 0.15;
const SCALAR_BELOW: f64 = 0.1;
/// Less of the CPU time without samples, or of the stacks cut, goes unmentioned.
const NOTABLE_SHARE: f64 = 0.1;

/// One element of the JSON's `functions`, summed over all ranks and threads.
#[derive(Serialize)]
pub(super) struct FunctionJson<'a> {
    name: &'a str,
    module: Option<&'a str>,
    /// Its costliest line.
    file: Option<String>,
    line: Option<u32>,
    self_s: f64,
    total_s: f64,
    /// The part of `total_s` in MPI.
    mpi_s: f64,
    /// The samples behind `self_s`.
    samples: u64,
    vector_share: Option<f64>,
    lines: Vec<LineJson>,
}

#[derive(Serialize)]
struct LineJson {
    file: String,
    line: u32,
    total_s: f64,
}

fn times(context: &AnalysisContext<'_>) -> Vec<FunctionTime> {
    function_times(context.run.symbols.functions(), context.stacks())
}

/// Returns the JSON's `functions`.
pub(super) fn entries<'a>(context: &AnalysisContext<'a>) -> Vec<FunctionJson<'a>> {
    let entry = |time: FunctionTime| {
        let function = context.run.symbols.functions().get(time.id);
        let lines = time.lines.iter().take(LISTED_LINES);
        let lines = Vec::from_iter(lines.map(|((file, line), ns)| LineJson {
            file: file.to_string(),
            line: *line,
            total_s: seconds(*ns),
        }));
        FunctionJson {
            name: &function.name,
            module: Some(function.module.as_str()).filter(|module| !module.is_empty()),
            file: lines.first().map(|first| first.file.clone()),
            line: lines.first().map(|first| first.line),
            self_s: seconds(time.own.time_ns),
            total_s: seconds(time.total.time_ns),
            mpi_s: seconds(time.mpi_ns),
            samples: time.own.count,
            vector_share: time.vector_share(),
            lines,
        }
    };
    times(context).into_iter().map(entry).collect()
}

/// Returns a sentence for each costly function that does not use vector instructions.
pub(super) fn scalar_lines(context: &AnalysisContext<'_>) -> Vec<String> {
    let times = times(context);
    let all_ns = total(times.iter().map(|time| &time.own)).time_ns as f64;
    let line = |time: &FunctionTime| {
        let (share, vector_share) = (time.own.time_ns as f64 / all_ns, time.vector_share()?);
        let is_arithmetic =
            time.at_arithmetic.count >= MIN_SAMPLES && time.at_arithmetic.time_ns > time.own.time_ns / 2;
        (share >= COSTLY_SHARE && is_arithmetic && vector_share < SCALAR_BELOW).then(|| {
            let name = context.run.symbols.functions().get(time.id).short_name();
            format!("{name} is scalar: it takes about {} of the computation, and {} of its arithmetic is on vectors.", percent(share), percent(vector_share))
        })
    };
    times.iter().filter_map(line).collect()
}

/// Formats the costliest functions, their costliest lines, and the callers of MPI. Times are means over the ranks.
pub(super) fn in_words(context: &AnalysisContext<'_>, max_rows: usize) -> impl Iterator<Item = Table> {
    let (functions, times) = (context.run.symbols.functions(), times(context));
    let mean = |ns: u64| duration(ns as f64 / context.slice.ranks.len() as f64);
    let row = |time: &FunctionTime| {
        let (function, vector) = (functions.get(time.id), time.vector_share().map_or(String::new(), percent));
        let module = if function.is_named() { file_name(&function.module) } else { "" };
        vec![function.short_name(), mean(time.own.time_ns), mean(time.total.time_ns), vector, module.into()]
    };
    let by_function = table(
        "Functions",
        &["Function (estimated)", "Self", "Total", "Vector", "In"],
        times.iter().map(row).collect(),
        max_rows,
    );
    let mut lines = Vec::new();
    for time in times.iter().take(FUNCTIONS_WITH_LINES).filter(|time| time.own.count >= MIN_SAMPLES) {
        let row = |((file, line), ns): &((std::sync::Arc<str>, u32), u64)| {
            let share = percent(*ns as f64 / time.total.time_ns as f64);
            vec![format!("{}:{line}", file_name(file)), mean(*ns), share, functions.get(time.id).short_name()]
        };
        lines.extend(time.lines.iter().take(FUNCTIONS_WITH_LINES).map(row));
    }
    let callers = mpi_callers(functions, context.stacks()).into_iter();
    let callers = callers.map(|it| {
        vec![place(functions, it.caller), functions.get(it.mpi).name.clone(), mean(it.sampled.time_ns)]
    });
    let tables = [
        by_function.map(|table| Table { note: Some(basis(context)), ..table }),
        table("Costliest lines", &["Line (estimated)", "Total", "Share", "Of function"], lines, max_rows),
        table("Callers of MPI", &["Caller of MPI (estimated)", "Calls", "Mean"], callers.collect(), max_rows),
    ];
    tables.into_iter().flatten()
}

/// Says how many samples the estimates rest on, and what the samples miss.
fn basis(context: &AnalysisContext<'_>) -> String {
    let (symbols, stacks) = (&context.run.symbols, context.stacks());
    let running =
        || stacks.iter().filter(|(key, _)| matches!(key.activity, Activity::Compute | Activity::Mpi));
    let running_ns = total(running().map(|row| row.1)).time_ns as f64;
    let is_cut = |row: &(&rankscope_model::samples::SampleKey, _)| {
        row.0.path(symbols.functions()).last() == Some(Placeholder::Cut.into())
    };
    let cut = total(running().filter(is_cut).map(|row| row.1)).time_ns as f64 / running_ns;
    let counter = metrics::counter(symbols, metrics::CPU_TIME);
    let cpu_ns: f64 = context
        .slice
        .ranks
        .values()
        .filter_map(|data| data.counters.get(&counter?))
        .map(|&ns| ns as f64)
        .sum();
    let missed = 1.0 - running_ns / cpu_ns;
    let mut text = format!(
        "These are means over the ranks, from {}.",
        count(total(stacks.values()).count as usize, "sample")
    );
    text.extend((missed >= NOTABLE_SHARE).then(|| {
        format!(
            " {} of the CPU time has no samples, as it was in the kernel or in short-lived threads.",
            percent(missed)
        )
    }));
    text.extend(
        (cut >= NOTABLE_SHARE).then(|| format!(" {} of the stacks lack their outer callers.", percent(cut))),
    );
    text
}
