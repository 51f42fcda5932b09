//! Detects performance problems in a slice (a range of steps of a recording, summed for each rank).
//!
//! Each detector is a pure function in a file of its own, with its thresholds beside it. It returns a
//! [`Finding`], which holds figures and no sentences: the crate's `text` module puts it into words. This file
//! runs the detectors, drops the findings that are symptoms of another, and ranks the rest. An
//! [`AnalysisContext`] holds the slice and the analyses that several detectors share.

mod blocked_time;
mod context;
mod cpu_contention;
mod finding;
mod hand_written;
mod load_imbalance;
mod memory_growth;
mod moving_imbalance;
mod own_overhead;
mod placement;
mod serialisation;
mod spikes;
mod stall;
mod thread_imbalance;
mod tiny_messages;

pub use context::AnalysisContext;
use context::EXPLAINING_SHARE;
pub use finding::{
    CausedWaiting, CellLoad, CpuUse, Finding, Imbalance, Kind, Problem, StallDetails, ThreadSpread,
    UnevenRank,
};
pub(crate) use stall::from_stall;

use rankscope_model::metric::Metric;

use crate::patterns::Shape;
use crate::sampled::excess_on_rank;

/// Pairs a symptom with its possible causes. The symptom is dropped if one of the causes was found and
/// accounts for [`EXPLAINING_SHARE`] of its time. The rows apply in order, so a dropped finding explains
/// nothing in a later row.
const SYMPTOMS: &[(Kind, &[Kind])] = {
    use Kind::*;
    const CAUSES_OF_WAITING: &[Kind] =
        &[OwnOverhead, Spikes, SharedCore, Oversubscribed, SlowCore, MovingImbalance, TinyMessages, Io, Idle];
    &[
        (Spikes, &[OwnOverhead, SharedCore, Oversubscribed, Io, Idle]),
        (LoadImbalance, &[Spikes]),
        (MovingImbalance, &[OwnOverhead, Spikes, SharedCore, Oversubscribed, SlowCore, Io, Idle]),
        (Serialisation, CAUSES_OF_WAITING),
        (Synchronisation, CAUSES_OF_WAITING),
    ]
};

/// Runs every detector, and returns the findings with the most important first.
pub fn detect<'a>(context: &'a AnalysisContext<'_>) -> Vec<Finding<'a>> {
    let detected = [
        own_overhead::detect(context),
        cpu_contention::detect(context),
        blocked_time::detect_io(context),
        blocked_time::detect_idle(context),
        load_imbalance::detect(context),
        moving_imbalance::detect(context),
        spikes::detect(context),
        tiny_messages::detect(context),
        serialisation::detect(context),
        memory_growth::detect(context),
        context.with_advice.then(|| placement::detect(context)).flatten(),
        hand_written::detect(context, Shape::Broadcast),
        hand_written::detect(context, Shape::Gather),
        hand_written::detect(context, Shape::AllToAll),
        thread_imbalance::detect(context),
    ];
    let mut findings: Vec<_> = detected.into_iter().flatten().collect();
    drop_symptoms(&mut findings);
    findings.iter_mut().for_each(|finding| name_function(context, finding));
    sort_by_importance(&mut findings);
    // A stall comes first, because nothing else matters while the run makes no progress.
    findings.splice(..0, context.slice.stall(context.run).and_then(from_stall));
    let all_steps = context.slice.steps().numbers.0;
    findings.iter_mut().for_each(|finding| finding.steps = finding.steps.or(all_steps));
    findings
}

/// If the finding blames a rank for computing longer than the others, adds the function in which it does.
fn name_function(context: &AnalysisContext<'_>, finding: &mut Finding<'_>) {
    if matches!(finding.kind(), Kind::LoadImbalance | Kind::Spikes | Kind::Serialisation)
        && let Some(&rank) = finding.ranks.first()
        && let Some(excess) = excess_on_rank(context.run.symbols.functions(), context.slice, rank)
    {
        (finding.function, finding.excess) = (Some(excess.function), Some(excess));
        if finding.task.is_none() {
            finding.paint = Metric::Sampled(context.run.symbols.functions().get(excess.function).namesake);
        }
    }
}

fn drop_symptoms(findings: &mut Vec<Finding<'_>>) {
    for (symptom, causes) in SYMPTOMS {
        let causes = findings.iter().filter(|finding| causes.contains(&finding.kind()));
        let explained_ns = causes.fold(0.0, |most, cause| cause.saving_ns.max(most));
        findings.retain(|it| it.kind() != *symptom || explained_ns < EXPLAINING_SHARE * it.saving_ns);
    }
}

/// Sorts by the possible saving, with two exceptions that are moved towards the end.
fn sort_by_importance(findings: &mut [Finding<'_>]) {
    let has_traffic_problem =
        findings.iter().any(|finding| matches!(finding.kind(), Kind::Placement | Kind::HandWritten(_)));
    let tier = |finding: &Finding<'_>| match finding.kind() {
        // A launcher oversubscribes only when asked to, and the other problems remain once that is fixed.
        Kind::Oversubscribed => 2,
        // A traffic problem may be the cause of the waiting, although its own saving does not count that.
        Kind::Serialisation | Kind::Synchronisation if has_traffic_problem => 1,
        _ => 0,
    };
    findings.sort_by(|a, b| tier(a).cmp(&tier(b)).then(b.saving_ns.total_cmp(&a.saving_ns)));
}
