//! The report for people.

use std::collections::{BTreeMap, BTreeSet};

use comfy_table::{CellAlignment, Table, presets};
use rankscope_model::analysis::efficiency::Efficiency;
use rankscope_model::analysis::{breakdown, findings, matrix};
use rankscope_model::frame::{Activity, Axis};
use rankscope_model::run::Run;
use rankscope_model::slice::Slice;
use rankscope_model::symbols::Id;
use rankscope_model::table::total;
use rankscope_model::text::{bytes, count, duration, percent, printable};

use super::cost;

/// Longer tables show their worst rows; the JSON has all.
const MOST_ROWS: usize = 16;
const COMPACT_ROWS: usize = 3;

pub fn report(segment: Option<u32>, run: &Run, slice: &Slice) -> String {
    let mut lines = vec![title(run, slice, "incomplete (running or killed)")];
    lines.extend(segment.filter(|&number| number > 1).map(|number| {
        format!("This is launch {number} of the folder; --segments picks another, or joins all.")
    }));
    lines.extend(run.metadata.values().map(|entry| format!("{} = {}", entry.key, entry.value)));
    lines.push(String::new());
    lines.extend(verdict(run, slice));
    with_tables(&lines, run, slice, MOST_ROWS)
}

/// Fits a small terminal.
pub fn compact(run: &Run, slice: &Slice, has_ended: bool) -> String {
    let mut lines = vec![title(run, slice, if has_ended { "incomplete" } else { "running" })];
    lines.extend(verdict(run, slice));
    with_tables(&lines, run, slice, COMPACT_ROWS)
}

fn title(run: &Run, slice: &Slice, unless_complete: &str) -> String {
    let nodes: BTreeSet<u32> = run.ranks.values().map(|history| history.placement.node).collect();
    let (ranks, nodes) = (count(run.launch.ranks as usize, "rank"), count(nodes.len(), "node"));
    let state = if run.complete { "complete" } else { unless_complete };
    format!("{}: {ranks} on {nodes}, {}, {state}", run.program(), slice.describe())
}

fn verdict(run: &Run, slice: &Slice) -> Vec<String> {
    let mut lines = Vec::new();
    let case = findings::Case::of(run, slice);
    let findings = case.findings();
    lines.extend(findings.iter().map(|finding| format!("{} {}", finding.message, finding.detail)));
    lines.extend(findings.is_empty().then(|| findings::summary(&case)));
    lines.extend(Efficiency::of(slice).map(|Efficiency { load_balance, communication, parallel }| {
        let [balance, communication, parallel] = [load_balance, communication, parallel].map(percent);
        format!("Load balance {balance} × communication efficiency {communication} = parallel efficiency {parallel}")
    }));
    lines.extend(
        slice
            .steps()
            .worst
            .0
            .map(|step| format!("Slowest step: {}, at {}", step.number, duration(step.time_ns as f64))),
    );
    lines.extend(cost::lines(run, slice));
    lines.extend(
        run.warnings.values().map(|warning| format!("Warning from rank {}: {}", warning.rank, warning.text)),
    );
    let marks: Vec<_> = super::marks(run, slice).collect();
    let earlier = marks.len().saturating_sub(MOST_ROWS);
    lines.extend(
        (earlier > 0).then(|| format!("{} left out; --json has all", count(earlier, "earlier mark"))),
    );
    let unit = if run.axis() == Axis::Step { "step" } else { "tick" };
    lines.extend(marks[earlier..].iter().map(|mark| format!("After {unit} {}: {}", mark.step, mark.text)));
    lines
}

fn with_tables(lines: &[String], run: &Run, slice: &Slice, most: usize) -> String {
    let head = lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
    let tables =
        [rank_table(run, slice, most), task_table(run, slice, most), function_table(run, slice, most)];
    [head].into_iter().chain(tables.into_iter().flatten()).collect::<Vec<_>>().join("\n\n")
}

/// Rows come worst first.
fn table(header: &[&str], rows: Vec<Vec<String>>, most: usize) -> Option<String> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    table.add_rows(rows.iter().take(most).map(|row| row.iter().map(|cell| printable(cell))));
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let more = if rows.len() > most { format!("\n and {} more", rows.len() - most) } else { String::new() };
    (!rows.is_empty()).then(|| table.trim_fmt() + &more)
}

fn rank_table(run: &Run, slice: &Slice, most: usize) -> Option<String> {
    let mut ranks: Vec<_> = slice.ranks.iter().collect();
    if ranks.len() > most {
        ranks.sort_by_key(|(_, activity)| std::cmp::Reverse(activity.compute_ns()));
    }
    let row = |(&rank, activity): (&u32, &std::sync::Arc<Activity>)| {
        let placement = &run.ranks[&rank].placement;
        vec![
            rank.to_string(),
            placement.host.clone(),
            placement.cpus.to_string(),
            activity.steps.count.to_string(),
            duration(activity.compute_ns() as f64),
            duration(activity.mpi_ns as f64),
            bytes(matrix::sent(&run.symbols, rank, activity).bytes as f64),
        ]
    };
    table(
        &["Rank", "Host", "CPUs", "Steps", "Compute", "MPI", "Sent"],
        ranks.into_iter().map(row).collect(),
        most,
    )
}

/// A row for each id, from every rank's calls and time, costliest first.
fn spread(run: &Run, slice: &Slice, of: impl Fn(&Activity) -> Vec<(Id, u64, u64)>) -> Vec<(Id, Vec<String>)> {
    let mut sums: BTreeMap<Id, (u64, f64, (u64, u32))> = BTreeMap::new();
    for (&rank, activity) in &slice.ranks {
        for (id, calls, ns) in of(activity) {
            let (all_calls, all_ns, most) = sums.entry(id).or_default();
            (*all_calls, *all_ns, *most) =
                (all_calls.saturating_add(calls), *all_ns + ns as f64, (*most).max((ns, rank)));
        }
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
    let row = |(id, (calls, ns, (most, rank))): (Id, (u64, f64, (u64, u32)))| {
        let mean = duration(ns / slice.ranks.len() as f64);
        (id, vec![run.symbols.name(id), calls.to_string(), mean, duration(most as f64), rank.to_string()])
    };
    sums.into_iter().map(row).collect()
}

fn task_table(run: &Run, slice: &Slice, most: usize) -> Option<String> {
    let rows = spread(run, slice, |activity| {
        let tasks = breakdown::inclusive(&run.symbols, &activity.tasks);
        tasks.into_iter().map(|(id, time)| (id, time.calls, time.total_ns())).collect()
    });
    table(&["Task", "Calls", "Mean", "Max", "On rank"], rows.into_iter().map(|(_, row)| row).collect(), most)
}

fn function_table(run: &Run, slice: &Slice, most: usize) -> Option<String> {
    let all = total(slice.ranks.values().map(|activity| &activity.functions));
    let rows = spread(run, slice, |activity| {
        activity.functions.iter().map(|(&id, own)| (id, own.calls, own.time_ns)).collect()
    });
    let with_bytes = |(id, mut row): (Id, Vec<String>)| {
        row.extend(all.get(&id).map(|calls| bytes(calls.bytes as f64)));
        row
    };
    table(
        &["MPI function", "Calls", "Mean", "Max", "On rank", "Bytes"],
        rows.into_iter().map(with_bytes).collect(),
        most,
    )
}
