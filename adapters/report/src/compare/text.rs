//! The comparison for people.

use rankscope_analysis::compare::{Change, Comparison, Figure, Outcome, ProfileEntry};
use rankscope_analysis::text::relative;
use rankscope_model::text::{count, duration, number, percent, printable, signed};

use super::gate::GateResult;
use crate::table::table;

/// The JSON has all.
const MOST_PARTS: usize = 24;

/// Formats the comparison as text.
pub fn text(comparison: &Comparison, trial: Option<&GateResult>) -> String {
    let worst = comparison.worst();
    let is_scaled = comparison.scaling(0).is_some();
    let mut blocks = vec![lines([comparison.headline(worst), comparison.confidence(worst)])];
    blocks.extend(parts(comparison, worst));
    blocks.extend(counts(comparison, worst));
    if comparison.runs.len() > 2 || is_scaled {
        blocks.extend(ranking(comparison, is_scaled));
    }
    if comparison.runs.len() > 2 {
        let names = |group: &Vec<usize>| {
            group.iter().map(|&run| &*comparison.runs[run].name).collect::<Vec<_>>().join(", ")
        };
        let groups = (1..).zip(&comparison.groups).map(|(at, group)| format!(" {at}. {}", names(group)));
        blocks.push(lines(["Like runs, in order of similarity:".into()].into_iter().chain(groups)));
    }
    blocks.extend(trial.map(|trial| {
        lines(trial.outcomes.iter().map(|(outcome, reason)| {
            format!("{} {reason}.", if *outcome == Outcome::Above { "FAIL" } else { "pass" })
        }))
    }));
    blocks.join("\n\n")
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
}

fn parts(comparison: &Comparison, run: usize) -> Option<String> {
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
    let (shown, runs) = (comparison.main_changes(run, MOST_PARTS), &comparison.runs);
    let title = format!("Mean rank, {}", comparison.basis());
    let noise = if shown.iter().any(|change| change.noise.is_some()) { "Noise" } else { "" };
    let header = [&*title, &runs[0].name, &runs[run].name, "Change", noise, "", ""].map(printable);
    let table = table(&header.each_ref().map(String::as_str), shown.iter().map(row).collect(), usize::MAX)?;
    Some(match comparison.main_changes(run, usize::MAX).len() - shown.len() {
        0 => table,
        left_out => format!("{table}\n and {}; --json has all", count(left_out, "smaller part")),
    })
}

fn counts(comparison: &Comparison, run: usize) -> Option<String> {
    let (base, other) = (&comparison.runs[0], &comparison.runs[run]);
    let row = |&figure: &Figure| {
        let (before, after) =
            figure.value_of(base).zip(figure.value_of(other)).filter(|_| figure != Figure::Time)?;
        Some(vec![figure.to_string(), figure.show(before), figure.show(after), relative(before, after)])
    };
    let header = [&*format!("All ranks, {}", comparison.basis()), &base.name, &other.name, ""].map(printable);
    table(&header.each_ref().map(String::as_str), Figure::ALL.iter().filter_map(row).collect(), usize::MAX)
}

fn ranking(comparison: &Comparison, is_scaled: bool) -> Option<String> {
    let row = |&index: &usize| {
        let (run, contrast) = (&comparison.runs[index], &comparison.contrasts[index]);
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
    let [one, other] = if is_scaled { ["Speed-up", "Efficiency"] } else { ["", "Mostly in"] };
    let header = ["Quickest first", "Ranks", whole, "Compute", "MPI", "Change", one, other];
    table(&header, comparison.ranking.iter().map(row).collect(), usize::MAX)
}
