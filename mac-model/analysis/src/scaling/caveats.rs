//! Finds what makes a prediction less certain than its interval says.

use std::collections::BTreeSet;

use rankscope_scaling::Design;

use super::error::ModelError;
use super::measured::MeasuredRun;
use super::parameters::Parameters;
use super::part::{Part, PartKind};

/// Two runs are alike if they have in common this share of the tasks and MPI calls of the one that has fewer.
const MIN_COMMON_SHARE: f64 = 0.5;
/// The model fits poorly if it misses the mean of a point's runs by this factor, and by this much time.
const POOR_FIT_FACTOR: f64 = 1.25;
const POOR_FIT_NS: f64 = 20e6;
/// A prediction is far from the runs beyond this factor on a parameter.
const FAR_FACTOR: f64 = 16.0;

/// A reason to doubt a prediction. Runs and parameters are given by their indices.
#[derive(Clone, Debug, PartialEq)]
pub enum Caveat {
    /// The two named runs have different executables, or few tasks and MPI calls in common.
    UnlikePrograms(String, String),
    /// The ranks of these runs shared cores.
    SharedCores(Vec<usize>),
    /// The model gives this time for that run's point, which is far from what was measured.
    PoorFit(usize, f64),
    /// The runs differ in their number of ranks, which is no parameter.
    RanksVary,
    /// All runs had one node, and the prediction is for more ranks.
    OneNode,
    /// The prediction lies far beyond the runs in this parameter.
    FarBeyond(usize),
    /// The prediction lies well below the runs in this parameter.
    FarBelow(usize),
    /// The ranks form several groups, and even the busiest spends much of its time in MPI.
    PartlyInTurns,
    /// Only one of the two parameters was varied at a time.
    OneAtATime,
}

/// Refuses runs of unlike programs. A run that differs only in its executable's name, or only in its parts, gets a caveat.
pub(super) fn compare_programs(
    runs: &[MeasuredRun],
    longest: &MeasuredRun,
) -> Result<Option<Caveat>, ModelError> {
    fn timed(run: &MeasuredRun) -> BTreeSet<&Part> {
        run.parts.iter().filter(|part| matches!(part.kind, PartKind::Task | PartKind::CallSite)).collect()
    }
    let (theirs, mut caveat) = (timed(longest), None);
    for run in runs {
        let own = timed(run);
        let common = own.intersection(&theirs).count() as f64;
        let [name, other] = [run, longest].map(|it| format!("{} ({})", it.name, it.program));
        match (
            run.program == longest.program,
            common >= MIN_COMMON_SHARE * own.len().min(theirs.len()) as f64,
        ) {
            (true, true) => {}
            (false, false) => return Err(ModelError::UnlikePrograms(name, other)),
            _ => caveat = caveat.or(Some(Caveat::UnlikePrograms(name, other))),
        }
    }
    Ok(caveat)
}

/// Returns the other caveats. `fitted_ns` is the model's elapsed time for each run.
pub(super) fn of_runs(
    runs: &[MeasuredRun],
    parameters: &Parameters,
    design: &Design,
    fitted_ns: &[f64],
) -> Vec<Caveat> {
    let shared = Vec::from_iter((0..runs.len()).filter(|&at| runs[at].has_shared_cores));
    let misfit = |at: usize| {
        let repeats = (0..runs.len()).filter(|&other| parameters.points[other] == parameters.points[at]);
        let mean_ns =
            repeats.clone().map(|other| runs[other].elapsed_ns).sum::<f64>() / repeats.count() as f64;
        let factor = (mean_ns / fitted_ns[at]).max(fitted_ns[at] / mean_ns);
        (factor > POOR_FIT_FACTOR && (mean_ns - fitted_ns[at]).abs() > POOR_FIT_NS).then_some((factor, at))
    };
    let worst = (0..runs.len()).filter_map(misfit).max_by(|a, b| a.0.total_cmp(&b.0));
    let values_are_ranks = |&at: &usize| {
        runs.iter().zip(&parameters.points).all(|(run, point)| point[at] == f64::from(run.ranks))
    };
    let ranks = (0..parameters.names.len()).find(values_are_ranks);
    let ranks_vary = runs.iter().any(|run| run.ranks != runs[0].ranks);
    let has_one_node = runs.iter().all(|run| run.nodes == 1);
    let caveats = [
        (!shared.is_empty()).then_some(Caveat::SharedCores(shared)),
        worst.map(|(_, at)| Caveat::PoorFit(at, fitted_ns[at])),
        (ranks_vary && ranks.is_none()).then_some(Caveat::RanksVary),
        ranks.filter(|&at| has_one_node && parameters.reach(at) > 1.0).map(|_| Caveat::OneNode),
        design.is_one_at_a_time().then_some(Caveat::OneAtATime),
        (parameters.reach(parameters.axis) > FAR_FACTOR).then_some(Caveat::FarBeyond(parameters.axis)),
        (0..2).find(|&at| 2.0 * parameters.target[at] < parameters.ranges[at][0]).map(Caveat::FarBelow),
    ];
    caveats.into_iter().flatten().collect()
}
