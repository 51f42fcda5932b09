//! Assembles the text report on one run: a title, the findings, a summary, and then tables.
//!
//! A finding is a problem that the analysis has detected, with its evidence and advice. A task is a named
//! region that the program times through hooks. A *slice* is each rank's data, summed over a range of steps.

use std::collections::BTreeSet;

use rankscope_analysis::efficiency::{Efficiency, NodeBalance};
use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::text::{DescribedFinding, describe_findings};
use rankscope_model::frame::Axis;
use rankscope_model::text::{count, duration, percent, printable};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::{advice, functions, markers, overhead, stall, tables};

/// A longer table shows only its worst rows. The JSON has all of them.
const MAX_ROWS: usize = 16;
/// The rows of a table in the compact report.
const COMPACT_ROWS: usize = 3;

/// Formats the first lines of the text report: its title, its findings and its summary.
///
/// `segment` is the number of the launch within the run's folder, or `None` if all launches are joined.
pub fn text_findings(segment: Option<u32>, context: &AnalysisContext<'_>) -> String {
    let &AnalysisContext { run, slice, .. } = context;
    let mut lines = vec![title(run, slice, "incomplete (running or killed)")];
    lines.extend(launch_line(segment));
    lines.extend(run.annotations.metadata.values().map(|entry| format!("{} = {}", entry.key, entry.value)));
    lines.push(String::new());
    lines.extend(findings_and_summary(context, finding_paragraph));
    join_printable(&lines)
}

/// Says which launch is reported on, if the folder has earlier ones.
pub(super) fn launch_line(segment: Option<u32>) -> Option<String> {
    let number = segment.filter(|&number| number > 1)?;
    Some(format!(
        "This is launch {number} of the folder; --segments N picks another, and --segments all joins them."
    ))
}

/// Formats the lines of the text report that follow [`text_findings`]: the advice, and the tables. Each
/// ends with a line break.
pub fn text_rest(context: &AnalysisContext<'_>) -> String {
    let (run, slice) = (context.run, context.slice);
    let advice: String = advice_lines(context).iter().map(|line| format!("{}\n", printable(line))).collect();
    let tables = (slice.stall(run).and_then(|stall| stall::merged_stacks(run, stall)).into_iter())
        .chain(tables::all(context, MAX_ROWS).map(|table| table.to_string()));
    tables.fold(advice, |text, table| format!("{text}\n{table}\n"))
}

pub(super) fn advice_lines(context: &AnalysisContext<'_>) -> Vec<String> {
    [functions::scalar_lines(context), advice::lines(context)].concat()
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
        .chain(tables::common(context, COMPACT_ROWS).map(|table| table.to_string()))
        .collect::<Vec<_>>()
        .join("\n\n")
}

pub(super) fn title(run: &Run, slice: &Slice, state_if_incomplete: &str) -> String {
    let nodes: BTreeSet<u32> = run.ranks.values().map(|history| history.placement.node).collect();
    let (ranks, nodes) = (count(run.launch.ranks as usize, "rank"), count(nodes.len(), "node"));
    let state = if run.complete { "complete" } else { state_if_incomplete };
    let job = run.annotations.slurm_job.as_ref().map_or(String::new(), |job| format!(", {job}"));
    format!("{}: {ranks} on {nodes}, {}, {state}{job}", run.program(), slice.describe())
}

/// Returns the lines of the findings, followed by the [`summary_lines`].
///
/// `format_finding` is given each finding with its number, from 1.
fn findings_and_summary(
    context: &AnalysisContext<'_>,
    format_finding: fn(usize, &DescribedFinding) -> Vec<String>,
) -> Vec<String> {
    let findings = describe_findings(context);
    let mut lines: Vec<String> =
        (1..).zip(&findings).flat_map(|(number, finding)| format_finding(number, finding)).collect();
    lines.extend(findings.is_empty().then(|| rankscope_analysis::text::summary(context)));
    [lines, summary_lines(context)].concat()
}

/// Returns the efficiency, the slowest step, rankscope's own cost, the ranks' warnings and the timeline markers.
pub(super) fn summary_lines(context: &AnalysisContext<'_>) -> Vec<String> {
    let (&AnalysisContext { run, slice, .. }, mut lines) = (context, Vec::new());
    lines.extend(context.efficiency.map(|Efficiency { load_balance, communication, parallel }| {
        let [balance, communication, parallel] = [load_balance, communication, parallel].map(percent);
        format!("Load balance {balance} × communication efficiency {communication} = parallel efficiency {parallel}")
    }));
    lines.extend(
        NodeBalance::compute(run, slice).filter(|_| run.nodes.len() > 1).map(|split| split.to_string()),
    );
    lines.extend(rankscope_analysis::text::roles(context));
    lines.extend(rankscope_analysis::text::gpu_remarks(context));
    lines.extend(rankscope_analysis::text::step_source(run));
    // `worst.0` is the slowest step, if the slice has steps.
    if let Some(step) = slice.steps().worst.0 {
        lines.push(format!("Slowest step: {}, at {}", step.number, duration(step.time_ns as f64)));
    }
    lines.extend(
        context
            .trace()
            .into_iter()
            .flat_map(|trace| rankscope_analysis::text::trace::summary_lines(run, trace)),
    );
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
