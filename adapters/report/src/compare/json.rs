//! The comparison for scripts. Its fields are kept in every release; `docs/compare.md` describes them.

use std::borrow::Cow;
use std::path::Path;

use rankscope_analysis::compare;
use rankscope_analysis::compare::{Comparison, Counts, EntryKind, Outcome, Verdict};
use serde::Serialize;

use super::gate::GateResult;
use crate::json::JsonLayout;

#[derive(Serialize)]
struct Report<'a> {
    per_step: bool,
    runs: Vec<Run<'a>>,
    ranking: &'a [usize],
    groups: &'a [Vec<usize>],
    gate: Option<Gate>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Gate {
    figure: String,
    limit_percent: f64,
    passed: bool,
    failed: Vec<usize>,
}

#[derive(Serialize)]
struct Run<'a> {
    path: Cow<'a, str>,
    ranks: u32,
    steps: Option<u64>,
    complete: bool,
    time_s: f64,
    #[serde(flatten)]
    counts: Counts,
    speed_up: Option<f64>,
    efficiency: Option<f64>,
    message: Option<String>,
    cause: Option<Cause<'a>>,
    parts: Vec<Part>,
}

#[derive(Serialize)]
struct Cause<'a> {
    kind: EntryKind,
    name: String,
    rank: Option<u32>,
    in_task: Option<&'a str>,
    change_percent: Option<f64>,
}

#[derive(Serialize)]
struct Part {
    kind: EntryKind,
    name: String,
    time_s: f64,
    change_s: f64,
    change_percent: Option<f64>,
    noise_s: Option<f64>,
    verdict: Verdict,
}

/// Formats a comparison as JSON. `paths` has the path of each run, in the order of `comparison.runs`.
pub fn json(
    comparison: &Comparison,
    paths: &[&Path],
    gate_result: Option<&GateResult>,
) -> serde_json::Result<String> {
    crate::json::to_string(&Report::of(comparison, paths, gate_result), JsonLayout::Indented)
}

/// `None` for what the base lacks.
fn change_percent(base: f64, other: f64) -> Option<f64> {
    (base > 0.0).then(|| (other / base - 1.0) * 100.0)
}

impl<'a> Report<'a> {
    fn of(comparison: &'a Comparison, paths: &[&'a Path], trial: Option<&GateResult>) -> Self {
        let gate = |trial: &GateResult| {
            let above = (1..).zip(&trial.outcomes).filter(|(_, (outcome, _))| *outcome == Outcome::Above);
            Gate {
                figure: trial.gate.figure.to_string(),
                limit_percent: trial.gate.percent,
                passed: trial.is_passed(),
                failed: above.map(|(run, _)| run).collect(),
            }
        };
        Self {
            per_step: comparison.has_steps(),
            runs: paths.iter().enumerate().map(|(index, path)| Run::of(comparison, index, path)).collect(),
            ranking: &comparison.ranking,
            groups: &comparison.groups,
            gate: trial.map(gate),
            warnings: comparison.warnings(),
        }
    }
}

impl<'a> Run<'a> {
    fn of(comparison: &'a Comparison, index: usize, path: &'a Path) -> Self {
        let (run, contrast) = (&comparison.runs[index], &comparison.contrasts[index]);
        let (scaling, has_steps) = (comparison.scaling(index), comparison.has_steps());
        let part = |change: &compare::Change| Part {
            kind: change.part.kind,
            name: change.part.name(has_steps),
            time_s: change.other / 1e9,
            change_s: change.delta_ns() / 1e9,
            change_percent: change_percent(change.base, change.other),
            noise_s: change.noise.map(|ns| ns / 1e9),
            verdict: change.verdict,
        };
        let cause = |cause: &'a compare::Cause| Cause {
            kind: cause.part.kind,
            name: cause.part.name(has_steps),
            rank: cause.rank,
            in_task: cause.task.as_deref(),
            change_percent: change_percent(cause.base, cause.other),
        };
        Self {
            path: path.to_string_lossy(),
            ranks: run.ranks,
            steps: run.steps,
            complete: run.complete,
            time_s: run.mean(&compare::ProfileEntry::ALL) / 1e9,
            counts: run.counts,
            speed_up: scaling.map(|scaling| scaling.speed_up),
            efficiency: scaling.map(|scaling| scaling.efficiency),
            message: (index > 0).then(|| comparison.headline(index)),
            cause: contrast.cause.as_ref().map(cause),
            parts: contrast.changes.iter().map(part).collect(),
        }
    }
}
