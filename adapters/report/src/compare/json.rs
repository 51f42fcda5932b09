//! Formats a comparison of runs as JSON. `docs/compare.md` describes its fields.
//!
//! Each struct here is one JSON object, and its fields are the keys, in order. Scripts read them, so every release
//! keeps them. Runs are referred to by their index, and run 0 is the base that the others are compared with.
//!
//! A *profile* is a run's tree of times, whose *entries* are the step, compute, MPI, each task (a timed part
//! of the program) and each MPI function.

use std::borrow::Cow;
use std::path::Path;

use rankscope_analysis::compare;
use rankscope_analysis::compare::{Comparison, Counts, EntryKind, Outcome, USUAL_NOISE, Verdict};
use serde::Serialize;

use super::gate::GateResult;
use crate::json::JsonLayout;

#[derive(Serialize)]
struct ComparisonJson<'a> {
    /// Whether times and counts are per step. If not, they are totals.
    per_step: bool,
    /// The change that is allowed for the usual noise from run to run. It is null if repeats have measured that.
    usual_noise_percent: Option<f64>,
    runs: Vec<RunJson<'a>>,
    /// The runs, quickest first.
    ranking: &'a [usize],
    /// The runs in groups of similar ones.
    groups: &'a [Vec<usize>],
    gate: Option<GateJson>,
    warnings: Vec<String>,
}

/// The limit of `--fail-above`, and the runs that exceed it.
#[derive(Serialize)]
struct GateJson {
    figure: String,
    limit_percent: f64,
    passed: bool,
    failed: Vec<usize>,
}

#[derive(Serialize)]
struct RunJson<'a> {
    path: Cow<'a, str>,
    repeats: usize,
    ranks: u32,
    steps: Option<u64>,
    complete: bool,
    time_s: f64,
    #[serde(flatten)]
    counts: Counts,
    speed_up: Option<f64>,
    efficiency: Option<f64>,
    message: Option<String>,
    cause: Option<CauseJson<'a>>,
    function: Option<FunctionJson<'a>>,
    parts: Vec<EntryJson>,
}

/// The sampled function that accounts for most of a run's change in compute time.
#[derive(Serialize)]
struct FunctionJson<'a> {
    name: &'a str,
    base_s: f64,
    time_s: f64,
}

/// The entry of the profile that accounts for most of a run's change from the base.
#[derive(Serialize)]
struct CauseJson<'a> {
    kind: EntryKind,
    name: String,
    /// The busiest rank, if the change is on so few ranks that the mean hides it.
    rank: Option<u32>,
    /// The task in which an MPI function's time changed.
    in_task: Option<&'a str>,
    change_percent: Option<f64>,
}

/// One entry of a run's profile, such as a task or an MPI function, and its change from the base.
#[derive(Serialize)]
struct EntryJson {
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
    crate::json::to_string(&ComparisonJson::new(comparison, paths, gate_result), JsonLayout::Indented)
}

/// Returns the growth from `base` to `other` in percent, or `None` if the base has no such time.
fn change_percent(base: f64, other: f64) -> Option<f64> {
    (base > 0.0).then(|| (other / base - 1.0) * 100.0)
}

impl<'a> ComparisonJson<'a> {
    fn new(comparison: &'a Comparison, paths: &[&'a Path], gate_result: Option<&GateResult>) -> Self {
        let gate = |gate_result: &GateResult| {
            let above =
                (1..).zip(&gate_result.outcomes).filter(|(_, (outcome, _))| *outcome == Outcome::Above);
            GateJson {
                figure: gate_result.gate.figure.to_string(),
                limit_percent: gate_result.gate.percent,
                passed: gate_result.is_passed(),
                failed: above.map(|(run, _)| run).collect(),
            }
        };
        Self {
            per_step: comparison.has_steps(),
            usual_noise_percent: (!comparison.contrasts[comparison.worst()].changes[0].has_repeats)
                .then_some(100.0 * USUAL_NOISE),
            runs: paths
                .iter()
                .enumerate()
                .map(|(index, path)| RunJson::new(comparison, index, path))
                .collect(),
            ranking: &comparison.ranking,
            groups: &comparison.groups,
            gate: gate_result.map(gate),
            warnings: comparison.warnings(),
        }
    }
}

impl<'a> RunJson<'a> {
    fn new(comparison: &'a Comparison, index: usize, path: &'a Path) -> Self {
        let (run, contrast) = (&comparison.runs[index], &comparison.contrasts[index]);
        let (scaling, has_steps) = (comparison.scaling(index), comparison.has_steps());
        let part = |change: &compare::Change| EntryJson {
            kind: change.part.kind,
            name: change.part.name(has_steps),
            time_s: change.other / 1e9,
            change_s: change.delta_ns() / 1e9,
            change_percent: change_percent(change.base, change.other),
            noise_s: change.noise.map(|ns| ns / 1e9),
            verdict: change.verdict,
        };
        let cause = |cause: &'a compare::Cause| CauseJson {
            kind: cause.part.kind,
            name: cause.part.name(has_steps),
            rank: cause.rank,
            in_task: cause.task.as_deref(),
            change_percent: change_percent(cause.base, cause.other),
        };
        Self {
            path: path.to_string_lossy(),
            repeats: run.repeats,
            ranks: run.ranks,
            steps: run.steps,
            complete: run.complete,
            time_s: run.mean(&compare::ProfileEntry::ALL) / 1e9,
            counts: run.counts,
            speed_up: scaling.map(|scaling| scaling.speed_up),
            efficiency: scaling.map(|scaling| scaling.efficiency),
            message: (index > 0).then(|| comparison.headline(index)),
            cause: contrast.cause.as_ref().map(cause),
            function: contrast.function.as_ref().map(|it| FunctionJson {
                name: &it.name,
                base_s: it.base / 1e9,
                time_s: it.other / 1e9,
            }),
            parts: contrast.changes.iter().map(part).collect(),
        }
    }
}
