//! A rank has to wait for a CPU: it shares one with other ranks, or with another process.

use rankscope_model::frame::FrameData;
use rankscope_model::machine::{Cpus, metrics};
use rankscope_model::metric::Metric;
use rankscope_model::text::{count, duration, percent};

use super::own_cost::Taken;
use super::{AnalysisContext, Finding, words};

/// Ranks that only spin in MPI also wait for a CPU. So sharing counts where computing fills this much of them.
const KEPT_BUSY: f64 = 0.7;

pub fn counter(case: &AnalysisContext<'_>, name: &str) -> impl Fn(&FrameData) -> f64 + use<> {
    let id = metrics::counter(&case.run.symbols, name);
    move |own| id.and_then(|id| own.counters.get(&id)).map_or(0.0, |&count| count as f64)
}

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let (AnalysisContext { run, slice, .. }, starved_ns) = (case, counter(case, metrics::CPU_WAIT));
    let engaged_ns = |own: &FrameData| own.compute_ns() as f64 + starved_ns(own);
    let (&victim, own) = slice.ranks.iter().max_by(|a, b| engaged_ns(a.1).total_cmp(&engaged_ns(b.1)))?;
    let place = &run.ranks.get(&victim)?.placement;
    let node = run.nodes.get(&place.node)?;
    let on_node: Vec<_> =
        run.ranks.values().map(|rank| &rank.placement).filter(|other| other.node == place.node).collect();
    let cores = node.cores();
    let is_idle =
        |core: &&Cpus| core.overlaps(&node.allowed) && on_node.iter().all(|other| !other.cpus.overlaps(core));
    let idle = cores.iter().filter(is_idle).count();
    let core = cores.iter().find(|core| !place.cpus.0.is_empty() && place.cpus.is_within(core));
    let within = |cpus: &Cpus| -> Vec<u32> {
        on_node.iter().filter(|other| other.cpus.is_within(cpus)).map(|other| other.rank).collect()
    };

    let (mut sharers, cpus) = (within(&place.cpus), place.cpus.0.len());
    let demand_ns: f64 =
        sharers.iter().filter_map(|rank| slice.ranks.get(rank)).map(|it| it.compute_ns() as f64).sum();
    let is_crowded = sharers.len() > cpus;
    let mut lost_ns = match is_crowded {
        true if demand_ns < KEPT_BUSY * cpus as f64 * case.elapsed_ns => 0.0,
        true => starved_ns(own),
        false => {
            // What rankscope itself took has a finding of its own.
            let ours = Taken::measure(case).filter(|taken| taken.root.node == place.node);
            let strays_ns = (starved_ns(own) - ours.map_or(0.0, |taken| taken.ns)).max(0.0);
            strays_ns.min(own.compute_ns() as f64) * own.compute_ns() as f64 / own.elapsed_ns.max(1) as f64
        }
    };
    // The hardware threads of a core slow each other down without any waiting, and at most to half.
    if let Some(siblings) = core.map(within).filter(|siblings| siblings.len() > sharers.len() && idle > 0) {
        let least_ns =
            siblings.iter().map(|rank| slice.ranks.get(rank).map_or(0, |it| it.compute_ns())).min()? as f64;
        let excess_ns = least_ns - case.efficiency?.parallel * case.elapsed_ns;
        (sharers, lost_ns) = (siblings, lost_ns.max(excess_ns.min(least_ns / 2.0)));
    }
    if !case.matters(lost_ns) {
        return None;
    }

    let (host, share) = (&place.host, percent(lost_ns / case.elapsed_ns));
    let finding = Finding {
        at_stake_s: lost_ns / 1e9,
        evidence: evidence(case, victim),
        paint: metrics::counter(&run.symbols, metrics::CPU_WAIT).map_or(Metric::Compute, Metric::Counter),
        ..Finding::default()
    };
    let sharing = words::ranks(&sharers);
    Some(if idle > 0 && (is_crowded || (core.is_some() && sharers.len() > 1)) {
        let shared = if core.is_some() { "one core".into() } else { count(cpus, "CPU") };
        let stand = if idle == 1 { "stands" } else { "stand" };
        Finding {
            kind: "shared-core",
            message: format!(
                "{sharing} share {shared} of {host}, while {} {stand} idle.",
                count(idle, "core")
            ),
            detail: format!(
                "Bind each to a core of its own (mpirun --bind-to core, srun --cpu-bind=cores) to save {share}."
            ),
            ranks: sharers,
            ..finding
        }
    } else if is_crowded {
        Finding {
            kind: "oversubscribed",
            message: format!("{sharing} share {} of {host}, and wait for their turn.", count(cpus, "CPU")),
            detail: format!("A CPU for each rank would save up to {share} of the time."),
            ranks: sharers,
            ..finding
        }
    } else {
        let mut slowed: Vec<_> =
            slice.ranks.iter().filter(|(_, other)| starved_ns(other) > starved_ns(own) / 2.0).collect();
        slowed.sort_by(|a, b| engaged_ns(b.1).total_cmp(&engaged_ns(a.1)));
        Finding {
            kind: "slow-core",
            message: format!(
                "Rank {victim} ({host}) loses {share} of the time to other threads or processes on its CPU."
            ),
            detail: "Look for stray processes there, and for more threads than the rank has CPUs.".into(),
            ranks: slowed.into_iter().map(|(&rank, _)| rank).collect(),
            ..finding
        }
    })
}

/// Gives a rank's compute time, less that in which it had no CPU.
pub fn work_ns(case: &AnalysisContext<'_>) -> impl Fn(&FrameData) -> f64 + use<> {
    let starved_ns = counter(case, metrics::CPU_WAIT_COMPUTING);
    move |own| (own.compute_ns() as f64 - starved_ns(own)).max(0.0)
}

/// What the machine gave this rank.
pub fn evidence(case: &AnalysisContext<'_>, rank: u32) -> Vec<String> {
    let (Some(own), Some(history)) = (case.slice.ranks.get(&rank), case.run.ranks.get(&rank)) else {
        return Vec::new();
    };
    let [cpu_ns, starved_ns, switches] =
        [metrics::CPU_TIME, metrics::CPU_WAIT, metrics::INVOLUNTARY_SWITCHES]
            .map(|name| counter(case, name)(own));
    let starved =
        if starved_ns > 0.0 { format!(", waited {} for a CPU", duration(starved_ns)) } else { String::new() };
    let line = format!(
        "On CPUs {}, in {}, rank {rank} had {} of CPU time{starved}, and was switched out {}.",
        history.placement.cpus,
        duration(own.elapsed_ns as f64),
        duration(cpu_ns),
        count(switches as usize, "time")
    );
    Vec::from_iter((cpu_ns > 0.0).then_some(line))
}
