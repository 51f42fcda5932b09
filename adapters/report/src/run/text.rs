//! The report for people.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_analysis::efficiency::{Efficiency, NodeBalance};
use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::text::{DescribedFinding, describe_findings};
use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::total;
use rankscope_model::text::{bytes, count, duration, percent, printable};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::{call_sites, counters, efficiency, markers, overhead, stall, threads, waits};
use crate::table::table;

/// Longer tables show their worst rows; the JSON has all.
const MOST_ROWS: usize = 16;
const COMPACT_ROWS: usize = 3;

/// Formats the report as text.
pub fn text(segment: Option<u32>, run: &Run, slice: &Slice) -> String {
    let mut lines = vec![title(run, slice, "incomplete (running or killed)")];
    lines.extend(segment.filter(|&number| number > 1).map(|number| {
        format!("This is launch {number} of the folder; --segments picks another, or joins all.")
    }));
    lines.extend(run.annotations.metadata.values().map(|entry| format!("{} = {}", entry.key, entry.value)));
    lines.push(String::new());
    let case = AnalysisContext::new(run, slice);
    lines.extend(verdict(&case, |number, DescribedFinding { message, detail, evidence, at_stake_s, .. }| {
        let stake = (*at_stake_s > 0.0).then(|| format!("At stake: {}.", duration(at_stake_s * 1e9)));
        let below = evidence.iter().chain(&stake).chain([detail]).map(|line| format!("   {line}"));
        [format!("{number}. {message}")].into_iter().chain(below).chain([String::new()]).collect()
    }));
    lines.extend(super::advice::lines(&case));
    let more = [
        waits::wait_table(&case, MOST_ROWS / 2),
        call_sites::site_table(&case, MOST_ROWS),
        efficiency::time_table(&case),
    ];
    [with_tables(&lines, &case, MOST_ROWS)]
        .into_iter()
        .chain(more.into_iter().flatten())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Fits a small terminal.
pub fn compact_text(run: &Run, slice: &Slice, has_ended: bool) -> String {
    let mut lines = vec![title(run, slice, if has_ended { "incomplete" } else { "running" })];
    let case = AnalysisContext::new(run, slice);
    lines.extend(verdict(&case, |_, finding| vec![format!("{} {}", finding.message, finding.detail)]));
    with_tables(&lines, &case, COMPACT_ROWS)
}

fn title(run: &Run, slice: &Slice, unless_complete: &str) -> String {
    let nodes: BTreeSet<u32> = run.ranks.values().map(|history| history.placement.node).collect();
    let (ranks, nodes) = (count(run.launch.ranks as usize, "rank"), count(nodes.len(), "node"));
    let state = if run.complete { "complete" } else { unless_complete };
    format!("{}: {ranks} on {nodes}, {}, {state}", run.program(), slice.describe())
}

/// `tell` gives the lines of a finding, with its number.
fn verdict(case: &AnalysisContext<'_>, tell: fn(usize, &DescribedFinding) -> Vec<String>) -> Vec<String> {
    let (&AnalysisContext { run, slice, .. }, findings) = (case, describe_findings(case));
    let mut lines: Vec<String> =
        (1..).zip(&findings).flat_map(|(number, finding)| tell(number, finding)).collect();
    lines.extend(findings.is_empty().then(|| rankscope_analysis::text::summary(case)));
    lines.extend(case.efficiency.map(|Efficiency { load_balance, communication, parallel }| {
        let [balance, communication, parallel] = [load_balance, communication, parallel].map(percent);
        format!("Load balance {balance} × communication efficiency {communication} = parallel efficiency {parallel}")
    }));
    lines.extend(
        NodeBalance::compute(run, slice).filter(|_| run.nodes.len() > 1).map(|split| split.to_string()),
    );
    lines.extend(
        slice
            .steps()
            .worst
            .0
            .map(|step| format!("Slowest step: {}, at {}", step.number, duration(step.time_ns as f64))),
    );
    lines.extend(overhead::lines(run, slice));
    lines.extend(
        run.annotations
            .warnings
            .values()
            .map(|warning| format!("Warning from rank {}: {}", warning.rank, warning.text)),
    );
    let marks: Vec<_> = markers::in_slice(run, slice).collect();
    let earlier = marks.len().saturating_sub(MOST_ROWS);
    lines.extend(
        (earlier > 0).then(|| format!("{} left out; --json has all", count(earlier, "earlier mark"))),
    );
    let unit = if run.axis() == Axis::Step { "step" } else { "tick" };
    lines.extend(marks[earlier..].iter().map(|mark| format!("After {unit} {}: {}", mark.step, mark.text)));
    lines
}

fn with_tables(lines: &[String], case: &AnalysisContext<'_>, most: usize) -> String {
    let &AnalysisContext { run, slice, .. } = case;
    let head = lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
    let stalled = slice.stall(run).and_then(|it| table(&stall::HEADER, stall::table_rows(it), MOST_ROWS));
    let tables =
        [stalled, rank_table(case, most), task_table(run, slice, most), function_table(run, slice, most)];
    let more =
        [(threads::HEADER, threads::rows(run, slice, most)), (counters::HEADER, counters::rows(run, slice))];
    let tables = tables.into_iter().chain(more.map(|(header, rows)| table(header, rows, most)));
    [head].into_iter().chain(tables.flatten()).collect::<Vec<_>>().join("\n\n")
}

fn rank_table(case: &AnalysisContext<'_>, most: usize) -> Option<String> {
    let &AnalysisContext { run, slice, .. } = case;
    let mut ranks: Vec<_> = slice.ranks.iter().collect();
    if ranks.len() > most {
        ranks.sort_by_key(|(_, activity)| std::cmp::Reverse(activity.compute_ns()));
    }
    let row = |(&rank, activity): (&u32, &std::sync::Arc<FrameData>)| {
        let placement = &run.ranks[&rank].placement;
        vec![
            rank.to_string(),
            placement.host.clone(),
            placement.cpus.to_string(),
            activity.steps.count.to_string(),
            duration(activity.compute_ns() as f64),
            duration(activity.mpi_ns as f64),
            case.waiting().for_rank(rank).map_or("?".into(), |account| duration(account.waiting_ns)),
            bytes(rankscope_model::rank_traffic::sent(&run.symbols, rank, activity).bytes as f64),
        ]
    };
    table(
        &["Rank", "Host", "CPUs", "Steps", "Compute", "MPI", "Waiting", "Sent"],
        ranks.into_iter().map(row).collect(),
        most,
    )
}

/// A row for each id, from every rank's calls and time, costliest first.
fn spread(
    run: &Run,
    slice: &Slice,
    of: impl Fn(&FrameData) -> Vec<(SymbolId, u64, u64)>,
) -> Vec<(SymbolId, Vec<String>)> {
    let mut sums: BTreeMap<SymbolId, (u64, f64, (u64, u32))> = BTreeMap::new();
    for (&rank, activity) in &slice.ranks {
        for (id, calls, ns) in of(activity) {
            let (all_calls, all_ns, most) = sums.entry(id).or_default();
            (*all_calls, *all_ns, *most) =
                (all_calls.saturating_add(calls), *all_ns + ns as f64, (*most).max((ns, rank)));
        }
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
    let row = |(id, (calls, ns, (most, rank))): (SymbolId, (u64, f64, (u64, u32)))| {
        let mean = duration(ns / slice.ranks.len() as f64);
        (id, vec![run.symbols.name(id), calls.to_string(), mean, duration(most as f64), rank.to_string()])
    };
    sums.into_iter().map(row).collect()
}

fn task_table(run: &Run, slice: &Slice, most: usize) -> Option<String> {
    let rows = spread(run, slice, |activity| {
        let tasks = rankscope_model::time_category::inclusive(&run.symbols, &activity.tasks);
        tasks.into_iter().map(|(id, time)| (id, time.calls, time.total_ns())).collect()
    });
    table(&["Task", "Calls", "Mean", "Max", "On rank"], rows.into_iter().map(|(_, row)| row).collect(), most)
}

fn function_table(run: &Run, slice: &Slice, most: usize) -> Option<String> {
    let all = total(slice.ranks.values().map(|activity| &activity.functions));
    let rows = spread(run, slice, |activity| {
        activity.functions.iter().map(|(&id, own)| (id, own.calls, own.time_ns)).collect()
    });
    let with_bytes = |(id, mut row): (SymbolId, Vec<String>)| {
        row.extend(all.get(&id).map(|calls| bytes(calls.bytes as f64)));
        row
    };
    table(
        &["MPI function", "Calls", "Mean", "Max", "On rank", "Bytes"],
        rows.into_iter().map(with_bytes).collect(),
        most,
    )
}
