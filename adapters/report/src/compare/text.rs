//! Formats a comparison of runs as text.
//!
//! Runs are compared by the entries of their profiles: the whole step, its compute and MPI time, and each
//! task (a timed part of the program) and MPI function. Run 0 is the *base*, which the others are compared
//! with. The detailed tables set the base against the run that did worst.

use rankscope_analysis::compare::{Change, Comparison, Figure, Outcome, ProfileEntry};
use rankscope_analysis::text::relative;
use rankscope_model::text::{count, duration, number, percent, printable, signed};

use super::gate::GateResult;
use crate::table::{Table, table};

/// The table of times shows this many entries at most. The JSON has all of them.
const MAX_ENTRIES: usize = 24;

/// Formats a comparison as text, with a line for each run that says whether it stayed within the limit of
/// `--fail-above`, if that is given.
pub fn text(comparison: &Comparison, gate_result: Option<&GateResult>) -> String {
    let worst = comparison.worst();
    let mut blocks = vec![join_lines([comparison.headline(worst), comparison.confidence(worst)])];
    blocks.extend(tables(comparison, MAX_ENTRIES).map(|table| table.to_string()));
    if let groups @ [_, ..] = &group_lines(comparison)[..] {
        let numbered = (1..).zip(groups).map(|(number, names)| format!(" {number}. {names}"));
        blocks.push(join_lines(["Groups of similar runs:".into()].into_iter().chain(numbered)));
    }
    blocks.extend(gate_result.map(|gate_result| join_lines(gate_lines(gate_result))));
    blocks.join("\n\n")
}

/// Returns the tables. That of the times has at most `max_entries` rows.
pub(super) fn tables(comparison: &Comparison, max_entries: usize) -> impl Iterator<Item = Table> {
    let (worst, has_scaling) = (comparison.worst(), comparison.scaling(0).is_some());
    let ranking = (comparison.runs.len() > 2 || has_scaling).then(|| ranking_table(comparison, has_scaling));
    [time_table(comparison, worst, max_entries), count_table(comparison, worst), ranking.flatten()]
        .into_iter()
        .flatten()
}

/// Names the runs of each group of similar runs, unless there are only two runs.
pub(super) fn group_lines(comparison: &Comparison) -> Vec<String> {
    let names =
        |group: &Vec<usize>| Vec::from_iter(group.iter().map(|&run| &*comparison.runs[run].name)).join(", ");
    comparison.groups.iter().filter(|_| comparison.runs.len() > 2).map(names).collect()
}

/// Says of each run whether it has stayed within the limit.
pub(super) fn gate_lines(gate_result: &GateResult) -> impl Iterator<Item = String> {
    let verdict = |outcome| if outcome == Outcome::Above { "FAIL" } else { "pass" };
    gate_result.outcomes.iter().map(move |(outcome, reason)| format!("{} {reason}.", verdict(*outcome)))
}

/// Joins lines, and spells out the control characters that a name in them may hold.
fn join_lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
}

/// Formats the entries whose time changed most from the base to `run`, each indented below the one that contains it.
fn time_table(comparison: &Comparison, run: usize, max_entries: usize) -> Option<Table> {
    let row = |change: &&Change| {
        let part = &change.part;
        vec![
            "  ".repeat(part.depth()) + &part.label(comparison.has_steps()),
            duration(change.base),
            duration(change.other),
            signed(change.delta_ns(), "ns"),
            change.noise.map_or(String::new(), |noise| format!("±{}", duration(noise))),
            relative(change.base, change.other),
            change.word().into(),
        ]
    };
    let (shown, runs) = (comparison.main_changes(run, max_entries), &comparison.runs);
    let title = format!("Mean rank, {}", comparison.basis());
    let noise = if shown.iter().any(|change| change.noise.is_some()) { "Noise" } else { "" };
    let header = [&*title, &runs[0].name, &runs[run].name, "Change", noise, "", ""];
    let left_out = comparison.main_changes(run, usize::MAX).len() - shown.len();
    let note = (left_out > 0).then(|| format!("and {}; --json has all", count(left_out, "smaller part")));
    Some(Table { note, ..table("Times", &header, shown.iter().map(row).collect(), usize::MAX)? })
}

/// Formats the bytes, messages, calls and instructions of the base and of `run`, where both have them.
fn count_table(comparison: &Comparison, run: usize) -> Option<Table> {
    let (base, other) = (&comparison.runs[0], &comparison.runs[run]);
    let row = |&figure: &Figure| {
        let (before, after) =
            figure.value_of(base).zip(figure.value_of(other)).filter(|_| figure != Figure::Time)?;
        Some(vec![figure.to_string(), figure.show(before), figure.show(after), relative(before, after)])
    };
    let header = [&*format!("All ranks, {}", comparison.basis()), &base.name, &other.name, ""];
    table("Counts", &header, Figure::ALL.iter().filter_map(row).collect(), usize::MAX)
}

/// Formats a row for each run, quickest first.
///
/// If the runs differ in their number of ranks (`has_scaling`), the last two columns are the speed-up and the
/// efficiency. Otherwise they say whether the run is slower or faster than the base, and in which entry.
fn ranking_table(comparison: &Comparison, has_scaling: bool) -> Option<Table> {
    let row = |&index: &usize| {
        let (run, contrast) = (&comparison.runs[index], &comparison.contrasts[index]);
        // The first change is that of the whole step.
        let whole = &contrast.changes[0];
        let mut row = vec![run.name.clone(), run.ranks.to_string()];
        row.extend(
            [ProfileEntry::ALL, ProfileEntry::COMPUTE, ProfileEntry::MPI]
                .map(|part| duration(run.mean(&part))),
        );
        row.push(if index == 0 { "base".into() } else { relative(whole.base, whole.other) });
        row.extend(match comparison.scaling(index) {
            Some(scaling) => [format!("{}×", number(scaling.speed_up)), percent(scaling.efficiency)],
            None => {
                let cause = contrast.cause.as_ref().filter(|_| !whole.word().is_empty());
                [whole.word().into(), cause.map_or(String::new(), |cause| cause.part.name(true))]
            }
        });
        row
    };
    let whole = if comparison.has_steps() { "Step" } else { "Time" };
    let [next_to_last, last] = if has_scaling { ["Speed-up", "Efficiency"] } else { ["", "Mostly in"] };
    let header = ["Quickest first", "Ranks", whole, "Compute", "MPI", "Change", next_to_last, last];
    table("Runs", &header, comparison.ranking.iter().map(row).collect(), usize::MAX)
}
