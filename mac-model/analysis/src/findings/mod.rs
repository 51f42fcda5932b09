//! Detects performance problems in a slice (a range of steps of a recording, summed for each rank).
//!
//! Each detector is a pure function in a file of its own, with its thresholds beside it. It returns a
//! [`Finding`], which holds figures and no sentences: the crate's `text` module puts it into words. This file
//! runs the detectors, drops the findings that are symptoms of another, and ranks the rest. An
//! [`AnalysisContext`] holds the slice and the analyses that several detectors share.

mod blocked_time;
mod context;
mod cpu_contention;
mod figures;
mod finding;
mod gpus;
mod hand_written;
mod load_imbalance;
mod memory_growth;
mod moving_imbalance;
mod own_overhead;
mod placement;
mod role_imbalance;
mod serialisation;
mod slow_core;
mod spikes;
mod stall;
mod task_graph;
mod thread_imbalance;
mod tiny_messages;

pub use context::AnalysisContext;
use context::EXPLAINING_SHARE;
pub use figures::{
    CausedWaiting, CellLoad, CpuUse, GpuIdleTime, HostActivity, Imbalance, Moment, Scope, SharedCode,
    SlowCoreEvidence, StallDetails, TaskShortage, ThreadSpread, UnevenRank,
};
pub use finding::{Finding, Kind, Problem};
pub(crate) use stall::from_stall;

use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;

use crate::patterns::Shape;

/// A finding that a live view shows first stays first while it has this share of its threshold, and of the greatest saving.
const HELD_SHARE: f64 = 0.5;

/// Pairs a symptom with its possible causes. The symptom is dropped if one of the causes was found and
/// accounts for [`EXPLAINING_SHARE`] of its time. The rows apply in order, so a dropped finding explains
/// nothing in a later row.
const SYMPTOMS: &[(Kind, &[Kind])] = {
    use Kind::*;
    const CAUSES_OF_WAITING: &[Kind] = &[
        OwnOverhead,
        Spikes,
        SharedCore,
        Oversubscribed,
        SlowCore,
        MovingImbalance,
        TinyMessages,
        Io,
        Idle,
        SharedGpu,
        ThrottledGpu,
    ];
    &[
        (Spikes, &[OwnOverhead, SharedCore, Oversubscribed, Io, Idle]),
        (
            MovingImbalance,
            &[OwnOverhead, Spikes, SharedCore, Oversubscribed, SlowCore, Io, Idle, SharedGpu, ThrottledGpu],
        ),
        (Serialisation, CAUSES_OF_WAITING),
        (Synchronisation, CAUSES_OF_WAITING),
    ]
};

/// Runs every detector, and returns the findings with the most important first.
pub fn detect<'a>(context: &'a AnalysisContext<'_>) -> Vec<Finding<'a>> {
    let mut findings = run_detectors(context);
    drop_symptoms(&mut findings);
    sort_by_importance(&mut findings);
    context.held.inspect(|&kind| hold(context, kind, &mut findings));
    // A stall comes first, because nothing else matters while the run makes no progress.
    findings.splice(..0, context.slice.stall(context.run).and_then(from_stall));
    let all_steps = context.slice.steps().numbers.0;
    for finding in &mut findings {
        finding.steps = finding.steps.or(all_steps);
        let is_painted =
            !matches!(finding.kind(), Kind::Io | Kind::Idle | Kind::IdleGpu | Kind::TinyMessages)
                && finding.task.is_none();
        if let Some(function) = finding.function.filter(|_| is_painted) {
            finding.paint = Metric::Sampled(context.run.symbols.functions().get(function).namesake);
        }
    }
    findings
}

fn run_detectors<'a>(context: &'a AnalysisContext<'_>) -> Vec<Finding<'a>> {
    // Each time that another process takes a rank's CPU it can make a slow step, even if the rank is in MPI.
    let contention = cpu_contention::detect(context);
    let taken_ns = match contention.as_ref().map(|finding| &finding.problem) {
        Some(Problem::CpuTakenByOthers { rank, .. }) => {
            context.counter(metrics::CPU_WAIT)(&context.slice.ranks[rank])
        }
        _ => 0.0,
    };
    let (spikes, slow_steps) =
        spikes::detect(context).filter(|(it, _)| taken_ns < EXPLAINING_SHARE * it.saving_ns).unzip();
    let detected = [
        own_overhead::detect(context),
        contention,
        gpus::detect_shared(context),
        gpus::detect_distant(context),
        gpus::detect_throttled(context),
        gpus::detect_idle(context),
        blocked_time::detect_io(context),
        blocked_time::detect_idle(context),
        load_imbalance::detect(
            context,
            &slow_steps.unwrap_or_default(),
            spikes.as_ref().and_then(|it| it.function),
        ),
        role_imbalance::detect(context),
        moving_imbalance::detect(context),
        spikes,
        tiny_messages::detect(context),
        serialisation::detect(context),
        memory_growth::detect(context),
        context.with_advice.then(|| placement::detect(context)).flatten(),
        hand_written::detect(context, Shape::Broadcast),
        hand_written::detect(context, Shape::Gather),
        hand_written::detect(context, Shape::AllToAll),
        thread_imbalance::detect(context),
        task_graph::detect(context),
    ];
    detected.into_iter().flatten().collect()
}

/// Moves the finding of this `kind` to the front, unless it has clearly gone or another is clearly worse.
fn hold<'a>(context: &'a AnalysisContext<'_>, kind: Kind, findings: &mut Vec<Finding<'a>>) {
    let most_ns = findings.first().map_or(0.0, |first| first.saving_ns);
    let is_kept = |finding: &Finding<'_>| finding.kind() == kind && finding.saving_ns >= HELD_SHARE * most_ns;
    let held = if findings.iter().any(|finding| finding.kind() == kind) {
        findings.iter().position(is_kept).map(|at| findings.remove(at))
    } else {
        context.leniency.set(HELD_SHARE);
        let found = run_detectors(context).into_iter().find(is_kept);
        context.leniency.set(1.0);
        // A symptom gives way to its cause.
        let causes = SYMPTOMS.iter().find(|row| row.0 == kind).map_or(&[][..], |row| row.1);
        found.filter(|_| findings.iter().all(|other| !causes.contains(&other.kind())))
    };
    findings.splice(..0, held);
}

fn drop_symptoms(findings: &mut Vec<Finding<'_>>) {
    // The threads that stand idle seem to have less work. A trace may cover only a part of the time, so savings do not compare.
    let idle_ranks =
        findings.iter().find(|it| matches!(it.kind(), Kind::IdleTaskThreads(_))).map(|it| it.ranks.clone());
    findings.retain(|it| {
        it.kind() != Kind::ThreadImbalance
            || idle_ranks.as_ref().is_none_or(|idle| !idle.contains(&it.ranks[0]))
    });
    // A rank that waits for a slow GPU seems to have more work.
    let slow_gpus = findings.iter().filter(|it| matches!(it.kind(), Kind::SharedGpu | Kind::ThrottledGpu));
    let slow_gpus = Vec::from_iter(slow_gpus.map(|cause| (cause.ranks.clone(), cause.saving_ns)));
    findings.retain(|it| {
        let explains = |(ranks, saving_ns): &(Vec<u32>, f64)| {
            it.ranks.first().is_some_and(|worst| ranks.contains(worst))
                && *saving_ns >= EXPLAINING_SHARE * it.saving_ns
        };
        !matches!(it.kind(), Kind::LoadImbalance | Kind::SlowCore) || !slow_gpus.iter().any(explains)
    });
    for (symptom, causes) in SYMPTOMS {
        let causes = findings.iter().filter(|finding| causes.contains(&finding.kind()));
        let explains_ns = |cause: &Finding<'_>| match &cause.problem {
            // A rank on a shared core waits in MPI while it has no CPU, and as long again while its peer has none.
            Problem::SharedCore { cpu: Some(cpu), .. }
                if matches!(symptom, Kind::Serialisation | Kind::Synchronisation) =>
            {
                cause.saving_ns.max(2.0 * cpu.cpu_wait_ns)
            }
            _ => cause.saving_ns,
        };
        let explained_ns = causes.map(explains_ns).fold(0.0, f64::max);
        findings.retain(|it| it.kind() != *symptom || explained_ns < EXPLAINING_SHARE * it.saving_ns);
    }
}

/// Sorts by the possible saving, with two exceptions that are moved towards the end, and one that is moved forward.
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
    // What keeps the GPUs idle may have a finding of its own with about the same saving, which then gives the details.
    let weight =
        |it: &Finding<'_>| it.saving_ns / if it.kind() == Kind::IdleGpu { EXPLAINING_SHARE } else { 1.0 };
    findings.sort_by(|a, b| tier(a).cmp(&tier(b)).then(weight(b).total_cmp(&weight(a))));
}
