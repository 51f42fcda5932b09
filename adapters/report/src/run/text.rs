//! Assembles the text report on one run: a title, the findings, a summary, and then tables.
//!
//! A finding is a problem that the analysis has detected, with its evidence and advice. A task is a named
//! region that the program times through hooks. A *slice* is each rank's data, summed over a range of steps.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_analysis::efficiency::{Efficiency, NodeBalance};
use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::text::{DescribedFinding, describe_findings};
use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::total;
use rankscope_model::text::{bytes, count, duration, percent, printable};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::{
    advice, call_sites, collected, counters, efficiency, files, functions, markers, overhead, stall, threads,
    waits,
};
use crate::table::table;

/// A longer table shows only its worst rows. The JSON has all of them.
const MAX_ROWS: usize = 16;
/// The rows of a table in the compact report.
const COMPACT_ROWS: usize = 3;
/// The position in the table of ranks of the columns for I/O and idle time, and the share of the time that they need.
const AFTER_COMPUTE: usize = 5;
const NOTABLE_SHARE: f64 = 0.005;

/// Formats the first lines of the text report: its title, its findings and its summary.
///
/// `segment` is the number of the launch within the run's folder, or `None` if all launches are joined.
pub fn text_findings(segment: Option<u32>, context: &AnalysisContext<'_>) -> String {
    let &AnalysisContext { run, slice, .. } = context;
    let mut lines = vec![title(run, slice, "incomplete (running or killed)")];
    lines.extend(segment.filter(|&number| number > 1).map(|number| {
        format!("This is launch {number} of the folder; --segments N picks another, and --segments all joins them.")
    }));
    lines.extend(run.annotations.metadata.values().map(|entry| format!("{} = {}", entry.key, entry.value)));
    lines.push(String::new());
    lines.extend(findings_and_summary(context, finding_paragraph));
    join_printable(&lines)
}

/// Formats the lines of the text report that follow [`text_findings`]: the advice, and the tables. Each
/// ends with a line break.
pub fn text_rest(context: &AnalysisContext<'_>) -> String {
    let (run, slice) = (context.run, context.slice);
    let advice = [functions::scalar_lines(context), advice::lines(context)].concat();
    let advice: String = advice.iter().map(|line| format!("{}\n", printable(line))).collect();
    let tables = (slice.stall(run).and_then(|stall| stall::merged_stacks(run, stall)).into_iter())
        .chain(common_tables(context, MAX_ROWS))
        .chain(functions::text_tables(context, MAX_ROWS))
        .chain(files::text_table(run, slice, MAX_ROWS / 2))
        .chain(waits::text_table(context, MAX_ROWS / 2))
        .chain(call_sites::text_table(context, MAX_ROWS))
        .chain(collected::text_tables(run, slice, MAX_ROWS))
        .chain(efficiency::text_table(context));
    tables.fold(advice, |text, table| format!("{text}\n{table}\n"))
}

fn join_printable(lines: &[String]) -> String {
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

/// Returns a finding's numbered message and, indented below it, its evidence, the time that a fix could save, and
/// its advice. The last line is empty.
fn finding_paragraph(number: usize, finding: &DescribedFinding) -> Vec<String> {
    let DescribedFinding { message, detail, evidence, at_stake_s, .. } = finding;
    let saving = (*at_stake_s > 0.0).then(|| format!("At stake: {}.", duration(at_stake_s * 1e9)));
    let mut lines = vec![format!("{number}. {message}")];
    lines.extend(evidence.iter().chain(&saving).chain([detail]).map(|line| format!("   {line}")));
    lines.push(String::new());
    lines
}

/// Formats a short report that fits a small terminal, for `rankscope report --watch`.
///
/// `has_ended` distinguishes a killed job from a running one.
pub fn compact_text(context: &AnalysisContext<'_>, has_ended: bool) -> String {
    let mut lines = vec![title(context.run, context.slice, if has_ended { "incomplete" } else { "running" })];
    lines.extend(findings_and_summary(context, |_, finding| {
        vec![format!("{} {}", finding.message, finding.detail)]
    }));
    [join_printable(&lines)]
        .into_iter()
        .chain(common_tables(context, COMPACT_ROWS))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn title(run: &Run, slice: &Slice, state_if_incomplete: &str) -> String {
    let nodes: BTreeSet<u32> = run.ranks.values().map(|history| history.placement.node).collect();
    let (ranks, nodes) = (count(run.launch.ranks as usize, "rank"), count(nodes.len(), "node"));
    let state = if run.complete { "complete" } else { state_if_incomplete };
    format!("{}: {ranks} on {nodes}, {}, {state}", run.program(), slice.describe())
}

/// Returns the lines of the findings, followed by the efficiency, the slowest step, rankscope's own cost, the ranks'
/// warnings and the timeline markers.
///
/// `format_finding` is given each finding with its number, from 1.
fn findings_and_summary(
    context: &AnalysisContext<'_>,
    format_finding: fn(usize, &DescribedFinding) -> Vec<String>,
) -> Vec<String> {
    let (&AnalysisContext { run, slice, .. }, findings) = (context, describe_findings(context));
    let mut lines: Vec<String> =
        (1..).zip(&findings).flat_map(|(number, finding)| format_finding(number, finding)).collect();
    lines.extend(findings.is_empty().then(|| rankscope_analysis::text::summary(context)));
    lines.extend(context.efficiency.map(|Efficiency { load_balance, communication, parallel }| {
        let [balance, communication, parallel] = [load_balance, communication, parallel].map(percent);
        format!("Load balance {balance} × communication efficiency {communication} = parallel efficiency {parallel}")
    }));
    lines.extend(
        NodeBalance::compute(run, slice).filter(|_| run.nodes.len() > 1).map(|split| split.to_string()),
    );
    lines.extend(rankscope_analysis::text::roles(context));
    lines.extend(rankscope_analysis::text::step_source(run));
    // `worst.0` is the slowest step, if the slice has steps.
    if let Some(step) = slice.steps().worst.0 {
        lines.push(format!("Slowest step: {}, at {}", step.number, duration(step.time_ns as f64)));
    }
    lines.extend(overhead::lines(run, slice));
    for warning in run.annotations.warnings.values() {
        lines.push(format!("Warning from rank {}: {}", warning.rank, warning.text));
    }
    lines.extend(rankscope_analysis::text::step_warning(run).map(|warning| format!("Warning: {warning}")));
    let listed_markers: Vec<_> = markers::in_slice(run, slice).collect();
    let left_out = listed_markers.len().saturating_sub(MAX_ROWS);
    lines.extend(
        (left_out > 0).then(|| format!("{} left out; --json has all", count(left_out, "earlier mark"))),
    );
    let unit = if run.axis() == Axis::Step { "step" } else { "tick" };
    for marker in &listed_markers[left_out..] {
        lines.push(format!("After {unit} {}: {}", marker.step, marker.text));
    }
    lines
}

/// Formats the tables that both the full and the compact report have.
fn common_tables(context: &AnalysisContext<'_>, max_rows: usize) -> impl Iterator<Item = String> {
    let &AnalysisContext { run, slice, .. } = context;
    let stalled =
        slice.stall(run).and_then(|stall| table(&stall::HEADER, stall::table_rows(stall), MAX_ROWS));
    let tables = [
        stalled,
        rank_table(context, max_rows),
        task_table(run, slice, max_rows),
        function_table(run, slice, max_rows),
    ];
    let more = [
        (threads::HEADER, threads::rows(run, slice, max_rows)),
        (counters::HEADER, counters::rows(run, slice)),
    ];
    let tables = tables.into_iter().chain(more.map(|(header, rows)| table(header, rows, max_rows)));
    tables.flatten()
}

/// Formats a row for each rank. If the table will be cut to `max_rows`, the ranks that compute longest come first.
fn rank_table(context: &AnalysisContext<'_>, max_rows: usize) -> Option<String> {
    let &AnalysisContext { run, slice, .. } = context;
    let mut ranks: Vec<_> = slice.ranks.iter().collect();
    if ranks.len() > max_rows {
        ranks.sort_by_key(|(_, data)| std::cmp::Reverse(data.compute_ns()));
    }
    // The parts of the compute time get columns only if some rank has a notable amount of them.
    let parts = [("Of it I/O", Metric::Io), ("Of it idle", Metric::Idle)];
    let amount = |metric: Metric, data: &FrameData| metric.amount(&run.symbols, 0, data).unwrap_or(0.0);
    let is_notable = |part: &(_, Metric)| {
        ranks.iter().any(|(_, data)| amount(part.1, data) > NOTABLE_SHARE * data.elapsed_ns as f64)
    };
    let parts = Vec::from_iter(parts.into_iter().filter(is_notable));
    let mut header = vec!["Rank", "Host", "CPUs", "Steps", "Compute", "MPI", "Waiting", "Sent"];
    header.splice(AFTER_COMPUTE..AFTER_COMPUTE, parts.iter().map(|part| part.0));
    let row = |(&rank, data): (&u32, &std::sync::Arc<FrameData>)| {
        let placement = &run.ranks[&rank].placement;
        let mut row = vec![
            rank.to_string(),
            placement.host.clone(),
            placement.cpus.to_string(),
            data.steps.count.to_string(),
            duration(data.compute_ns() as f64),
            duration(data.mpi_ns as f64),
            context.waiting().for_rank(rank).map_or("?".into(), |waiting| duration(waiting.waiting_ns)),
            bytes(rankscope_model::rank_traffic::sent(&run.symbols, rank, data).bytes as f64),
        ];
        row.splice(AFTER_COMPUTE..AFTER_COMPUTE, parts.iter().map(|part| duration(amount(part.1, data))));
        row
    };
    table(&header, ranks.into_iter().map(row).collect(), max_rows)
}

/// The calls and time of one task or MPI function, over all ranks.
#[derive(Default)]
struct RankSpread {
    calls: u64,
    total_ns: f64,
    /// The longest time on any rank, and that rank.
    max: (u64, u32),
}

/// Returns a row for each task or MPI function, costliest first: its name, its calls, its mean and longest time
/// on a rank, and the rank with the longest.
///
/// `calls_and_ns` lists the ID, the calls and the time of each one in a rank's data.
fn spread_rows(
    run: &Run,
    slice: &Slice,
    calls_and_ns: impl Fn(&FrameData) -> Vec<(SymbolId, u64, u64)>,
) -> Vec<(SymbolId, Vec<String>)> {
    let mut spreads: BTreeMap<SymbolId, RankSpread> = BTreeMap::new();
    for (&rank, data) in &slice.ranks {
        for (id, calls, ns) in calls_and_ns(data) {
            let spread = spreads.entry(id).or_default();
            spread.calls = spread.calls.saturating_add(calls);
            spread.total_ns += ns as f64;
            spread.max = spread.max.max((ns, rank));
        }
    }
    let mut spreads: Vec<_> = spreads.into_iter().collect();
    spreads.sort_by(|(_, a), (_, b)| b.total_ns.total_cmp(&a.total_ns));
    let row = |(id, RankSpread { calls, total_ns, max: (max_ns, rank) })| {
        let [mean, max] = [total_ns / slice.ranks.len() as f64, max_ns as f64].map(duration);
        (id, vec![run.symbols.name(id), calls.to_string(), mean, max, rank.to_string()])
    };
    spreads.into_iter().map(row).collect()
}

fn task_table(run: &Run, slice: &Slice, max_rows: usize) -> Option<String> {
    let rows = spread_rows(run, slice, |data| {
        let tasks = rankscope_model::time_category::inclusive(&run.symbols, &data.tasks);
        tasks.into_iter().map(|(id, time)| (id, time.calls, time.total_ns())).collect()
    });
    table(
        &["Task", "Calls", "Mean", "Max", "On rank"],
        rows.into_iter().map(|(_, row)| row).collect(),
        max_rows,
    )
}

fn function_table(run: &Run, slice: &Slice, max_rows: usize) -> Option<String> {
    let all = total(slice.ranks.values().map(|data| &data.functions));
    let rows = spread_rows(run, slice, |data| {
        data.functions.iter().map(|(&id, stats)| (id, stats.calls, stats.time_ns)).collect()
    });
    let with_bytes = |(id, mut row): (SymbolId, Vec<String>)| {
        row.extend(all.get(&id).map(|calls| bytes(calls.bytes as f64)));
        row
    };
    table(
        &["MPI function", "Calls", "Mean", "Max", "On rank", "Bytes"],
        rows.into_iter().map(with_bytes).collect(),
        max_rows,
    )
}
