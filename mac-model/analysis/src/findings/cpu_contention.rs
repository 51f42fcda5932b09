//! Detects a rank that has to wait for a CPU, because it shares one with other ranks or with another process.
//!
//! Only the rank that needs the most CPU time is examined, since it sets the pace of the run. The evidence is
//! the kernel's count of time on the run queue ("CPU wait"), and the CPU binding of the ranks on its node.

use rankscope_model::frame::FrameData;
use rankscope_model::machine::{Cpus, metrics};
use rankscope_model::metric::Metric;
use rankscope_model::samples::Activity;
use rankscope_model::table::total;

use super::context::AnalysisContext;
use super::finding::{Finding, Problem};
use super::own_overhead::TakenCpuTime;
use crate::efficiency::Efficiency;
use crate::sampled::MIN_SAMPLES;

/// Ranks that only spin in MPI also wait for a CPU, at little cost to the run. So that wait counts in full only where
/// the ranks' compute time fills this share of their CPUs.
const FULL_CPU_LOAD: f64 = 0.7;
/// Below that load it counts in proportion, and however small it is, if samples show that the ranks run for this share of
/// their compute time. Otherwise they may only sleep.
const MIN_RUNNING_SHARE: f64 = 0.25;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let &AnalysisContext { run, slice, elapsed_ns, .. } = context;
    let cpu_wait_ns = context.counter(metrics::CPU_WAIT);
    let demand_ns = |data: &FrameData| data.compute_ns() as f64 + cpu_wait_ns(data);
    let (&rank, data) = slice.ranks.iter().max_by(|a, b| demand_ns(a.1).total_cmp(&demand_ns(b.1)))?;
    let placement = &run.ranks.get(&rank)?.placement;
    let node = run.nodes.get(&placement.node)?;
    let on_node: Vec<_> =
        run.ranks.values().map(|rank| &rank.placement).filter(|other| other.node == placement.node).collect();
    let cores = node.cores();
    let is_idle =
        |core: &&Cpus| core.overlaps(&node.allowed) && on_node.iter().all(|other| !other.cpus.overlaps(core));
    let idle_cores = cores.iter().filter(is_idle).count();
    let own_core = cores.iter().find(|core| !placement.cpus.0.is_empty() && placement.cpus.is_within(core));
    let ranks_bound_to = |cpus: &Cpus| -> Vec<u32> {
        on_node.iter().filter(|other| other.cpus.is_within(cpus)).map(|other| other.rank).collect()
    };
    let compute_ns = |rank: &u32| slice.ranks.get(rank).map_or(0, |data| data.compute_ns());

    let (mut sharers, cpus) = (ranks_bound_to(&placement.cpus), placement.cpus.0.len());
    let load_ns: f64 = sharers.iter().map(|rank| compute_ns(rank) as f64).sum();
    let is_crowded = sharers.len() > cpus;
    let load = load_ns / (FULL_CPU_LOAD * cpus as f64 * elapsed_ns);
    // A short range has too few samples, so the whole run decides.
    let totals = || sharers.iter().filter_map(|rank| Some(&run.ranks.get(rank)?.total));
    let samples =
        totals().flat_map(|data| data.stacks.iter()).filter(|(key, _)| key.activity == Activity::Compute);
    let (running, whole_ns) =
        (total(samples.map(|row| row.1)), totals().map(|data| data.compute_ns() as f64).sum::<f64>());
    let is_sure =
        is_crowded && running.count >= MIN_SAMPLES && running.time_ns as f64 >= MIN_RUNNING_SHARE * whole_ns;
    let mut lost_ns = match is_crowded {
        true if load < 1.0 && !is_sure => 0.0,
        true => cpu_wait_ns(data) * load.min(1.0),
        false => {
            // The CPU time that rankscope took has a finding of its own.
            let ours = TakenCpuTime::measure(context).filter(|taken| taken.root.node == placement.node);
            let by_others_ns = (cpu_wait_ns(data) - ours.map_or(0.0, |taken| taken.ns)).max(0.0);
            // Only the part of the CPU wait that falls into compute time delays the run.
            let own_ns = data.compute_ns() as f64;
            by_others_ns.min(own_ns) * own_ns / data.elapsed_ns.max(1) as f64
        }
    };
    // Ranks on the hardware threads of one core slow each other down without any CPU wait, at most to half
    // their speed. It shows as compute time above the mean on all of them.
    let siblings = own_core.map(ranks_bound_to);
    if let Some(siblings) = siblings.filter(|siblings| siblings.len() > sharers.len() && idle_cores > 0) {
        let least_ns = siblings.iter().map(compute_ns).min()? as f64;
        let excess_ns = least_ns - Efficiency::outside_mpi(slice)?.parallel * elapsed_ns;
        (sharers, lost_ns) = (siblings, lost_ns.max(excess_ns.min(least_ns / 2.0)));
    }
    if !is_sure && !context.is_significant(lost_ns) {
        return None;
    }

    let (host, cpu) = (&*placement.host, context.cpu_use(rank));
    let (problem, ranks) = if idle_cores > 0 && (is_crowded || (own_core.is_some() && sharers.len() > 1)) {
        (Problem::SharedCore { host, cpus: own_core.is_none().then_some(cpus), idle_cores, cpu }, sharers)
    } else if is_crowded {
        (Problem::Oversubscribed { host, cpus, cpu }, sharers)
    } else {
        let mut slowed: Vec<_> =
            slice.ranks.iter().filter(|(_, other)| cpu_wait_ns(other) > cpu_wait_ns(data) / 2.0).collect();
        slowed.sort_by(|a, b| demand_ns(b.1).total_cmp(&demand_ns(a.1)));
        (Problem::CpuTakenByOthers { rank, cpu }, slowed.into_iter().map(|(&rank, _)| rank).collect())
    };
    let paint = metrics::counter(&run.symbols, metrics::CPU_WAIT).map_or(Metric::Compute, Metric::Counter);
    Some(Finding { paint, ..Finding::new(problem, ranks, lost_ns) })
}
