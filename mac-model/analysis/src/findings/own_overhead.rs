//! Detects that rankscope's renderer and writer take CPU time that the ranks need.
//!
//! The renderer draws the dashboard, and the writer writes the recording. Both run on rank 0's node. If the
//! ranks occupy every CPU there, the time that they wait for a CPU is put down to rankscope, up to the CPU
//! time that it used.

use rankscope_model::machine::{Placement, metrics};
use rankscope_model::metric::Metric;

use super::context::{AnalysisContext, EXPLAINING_SHARE};
use super::finding::{Finding, Problem};
use crate::overhead::Background;

/// Starting the renderer and the writer takes up to this much CPU time in any job.
const MIN_LOSS_NS: f64 = 50e6;

/// The CPU time that the renderer and the writer took from the ranks of their node.
pub(super) struct TakenCpuTime<'a> {
    /// The placement of the rank that runs the writer.
    pub root: &'a Placement,
    /// The time taken, summed over the node's ranks.
    pub ns: f64,
    background: Background,
    /// The node's ranks, each with the time that it waited for a CPU, longest first.
    waits: Vec<(u32, f64)>,
    /// The number of CPUs that the job has on the node.
    cpus: usize,
}

impl<'a> TakenCpuTime<'a> {
    /// Returns `None` if the job has a CPU on that node that no rank uses, since rankscope's threads move to
    /// it.
    pub(super) fn measure(context: &AnalysisContext<'a>) -> Option<Self> {
        let &AnalysisContext { run, slice, .. } = context;
        let background = Background::measure(&run.symbols, slice)?;
        let root = &run.ranks.get(&background.rank)?.placement;
        let placements = run.ranks.values().map(|rank| &rank.placement);
        let on_node: Vec<_> = placements.filter(|other| other.node == root.node).collect();
        let allowed = &run.nodes.get(&root.node)?.allowed.0;
        if allowed.iter().any(|&cpu| on_node.iter().all(|other| !other.cpus.contains(cpu))) {
            return None;
        }
        let cpu_wait_ns = context.counter(metrics::CPU_WAIT);
        let wait = |other: &&Placement| Some((other.rank, cpu_wait_ns(slice.ranks.get(&other.rank)?)));
        let mut waits: Vec<_> = on_node.iter().filter_map(wait).collect();
        waits.sort_by(|a, b| b.1.total_cmp(&a.1));
        let max_ns = match metrics::counter(&run.symbols, metrics::CPU_WAIT) {
            Some(_) => waits.iter().map(|wait| wait.1).sum(),
            // This kernel does not count CPU waits. With a rank on each CPU, all of rankscope's CPU time was
            // taken from ranks.
            None if on_node.len() >= allowed.len() => f64::INFINITY,
            None => 0.0,
        };
        Some(Self { root, ns: background.total_ns().min(max_ns), background, waits, cpus: allowed.len() })
    }
}

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let TakenCpuTime { root, ns: taken_ns, background, waits, cpus } = TakenCpuTime::measure(context)?;
    // A rank without a CPU delays all others. But where ranks outnumber the CPUs, other ranks run meanwhile.
    let delay_ns = if waits.len() > cpus { taken_ns / cpus.max(1) as f64 } else { taken_ns };
    let work_ns = context.work_ns();
    let busiest_ns = context.slice.ranks.values().map(|data| work_ns(data)).fold(0.0, f64::max);
    let lost_ns = delay_ns.min(context.elapsed_ns - busiest_ns);
    // The threshold is lower than usual (9% rather than 15%): it is the least that can explain a finding
    // about waiting. So no waiting that rankscope caused is blamed on the network.
    if lost_ns < MIN_LOSS_NS || !context.is_significant(lost_ns / EXPLAINING_SHARE) {
        return None;
    }
    let &(worst, longest_ns) = waits.first()?;
    let ranks = waits.iter().filter(|wait| wait.1 >= longest_ns / 3.0).map(|wait| wait.0).collect();
    let Background { renderer_ns, writer_ns, .. } = background;
    let problem =
        Problem::OwnOverhead { host: &root.host, renderer_ns, writer_ns, cpu: context.cpu_use(worst) };
    let paint =
        metrics::counter(&context.run.symbols, metrics::CPU_WAIT).map_or(Metric::Compute, Metric::Counter);
    Some(Finding { paint, ..Finding::new(problem, ranks, lost_ns) })
}
