//! Detects four ways of losing a GPU's time: ranks share one while others are free (`shared-gpu`), a rank is bound far
//! from its own (`distant-gpu`), one is throttled (`throttled-gpu`), or all stand idle (`idle-gpu`).
//!
//! They all rest on the GPUs' load, which is read once a second and sampled ten times as often.

use rankscope_model::function_kind::FunctionKind;
use rankscope_model::gpu_call::GpuCall;
use rankscope_model::gpu_load::{THROTTLING, UTILISATION};
use rankscope_model::metric::Metric;
use rankscope_model::samples::Activity;
use rankscope_model::table::Merge;

use super::context::AnalysisContext;
use super::figures::{GpuIdleTime, HostActivity};
use super::finding::{Finding, Problem};
use crate::gpus::{UsedGpu, by_node};
use crate::sampled::{dominant, owned_times};

/// A statement about a GPU's load needs this many samples, which come from at least two readings.
const MIN_SAMPLES: u64 = 15;
/// Sharing is a mistake in the job's script, so it is reported if it costs as little as this share of the time.
const MIN_SHARING_LOSS: f64 = 0.02;
/// Many GPUs run at their power limit all the time, and lose less than this share of the time by it.
const MIN_THROTTLING_LOSS: f64 = 0.1;
/// Even a well-tuned program leaves its GPUs idle for up to this share of the time.
const MIN_IDLE_SHARE: f64 = 0.3;
/// A program whose GPUs are busy for less than this does not compute on them. Its MPI may have made the context.
const MIN_BUSY_SHARE: f64 = 0.01;

/// Returns the time for which a GPU works. Where it does not tell, the time that its ranks wait for it stands in.
fn busy_ns(context: &AnalysisContext<'_>, gpu: &UsedGpu<'_>) -> f64 {
    gpu.busy_share().map_or_else(|| context.gpu_wait_ns(&gpu.load.ranks), |share| share * context.elapsed_ns)
}

fn costs(context: &AnalysisContext<'_>, lost_ns: f64, share: f64) -> bool {
    lost_ns > context.leniency.get() * share * context.elapsed_ns
}

fn painted<'a>(context: &AnalysisContext<'_>, metric: &str, finding: Finding<'a>) -> Finding<'a> {
    Finding { paint: Metric::find(&context.run.symbols, metric).unwrap_or_default(), ..finding }
}

/// Returns the ranks of these GPUs, each once, in the GPUs' order.
fn ranks_of<'s>(gpus: impl Iterator<Item = &'s UsedGpu<'s>>) -> Vec<u32> {
    let mut seen = std::collections::BTreeSet::new();
    gpus.flat_map(|gpu| &gpu.load.ranks).copied().filter(|&rank| seen.insert(rank)).collect()
}

pub(super) fn detect_shared<'a>(context: &'a AnalysisContext<'_>) -> Option<Finding<'a>> {
    let of_node = |gpus: &'a [UsedGpu<'_>]| {
        let crowded = gpus
            .iter()
            .rev()
            .max_by_key(|gpu| gpu.load.ranks.len())
            .filter(|it| it.load.samples >= MIN_SAMPLES)?;
        let free = Some(crowded.free_equals(gpus)).filter(|&free| free > 0)?;
        let used = gpus.iter().filter(|gpu| !gpu.load.ranks.is_empty()).count();
        let after = ranks_of(gpus.iter()).len().div_ceil(used + free);
        let saving_ns = busy_ns(context, crowded) * (1.0 - after as f64 / crowded.load.ranks.len() as f64);
        costs(context, saving_ns, MIN_SHARING_LOSS).then_some((crowded, free, saving_ns))
    };
    let mut nodes = Vec::from_iter(by_node(&context.gpus).filter_map(of_node));
    nodes.sort_by(|a, b| b.2.total_cmp(&a.2));
    let &(gpu, free, saving_ns) = nodes.first()?;
    let problem = Problem::SharedGpu { gpu, free, nodes: nodes.len() };
    Some(painted(
        context,
        UTILISATION,
        Finding::new(problem, ranks_of(nodes.iter().map(|node| node.0)), saving_ns),
    ))
}

pub(super) fn detect_distant<'a>(context: &'a AnalysisContext<'_>) -> Option<Finding<'a>> {
    let (run, mut far) = (context.run, Vec::new());
    for gpus in by_node(&context.gpus) {
        let allowed = run.nodes.get(&gpus[0].node).map(|node| &node.allowed);
        // Ranks that crowd on one GPU are told to spread first.
        let is_crowded = |gpu: &UsedGpu<'_>| gpu.load.ranks.len() > 1 && gpu.free_equals(gpus) > 0;
        for gpu in gpus
            .iter()
            .filter(|gpu| busy_ns(context, gpu) >= MIN_BUSY_SHARE * context.elapsed_ns && !is_crowded(gpu))
        {
            let bound = |rank| run.ranks.get(rank).map_or(0, |it| it.placement.cpus.0.len());
            let room =
                gpu.device.cpus.0.iter().filter(|&&cpu| allowed.is_some_and(|it| it.contains(cpu))).count();
            let has_room = room >= gpu.load.ranks.iter().map(bound).sum();
            for &rank in gpu.load.ranks.iter().filter(|&&rank| gpu.is_far_from(run, rank)) {
                let near =
                    || gpus.iter().filter(|it| !it.device.cpus.0.is_empty() && !it.is_far_from(run, rank));
                // Nothing is said if the rank has a near GPU too, or if nothing can be done.
                if near().all(|it| !it.load.ranks.contains(&rank)) && (has_room || near().next().is_some()) {
                    far.push((rank, gpu, context.gpu_wait_ns(&[rank])));
                }
            }
        }
    }
    far.sort_by(|a, b| b.2.total_cmp(&a.2).then(a.0.cmp(&b.0)));
    far.dedup_by_key(|it| it.0);
    let &(worst, gpu, wait_ns) = far.first()?;
    let (ranks, mut others) = (Vec::from_iter(far.iter().map(|it| it.0)), ranks_of(context.gpus.iter()));
    let named = std::collections::BTreeSet::from_iter(&ranks);
    others.retain(|rank| !named.contains(rank));
    // No transfer is measured, so the only figure is how much longer the rank waits than those with a near GPU.
    let near_wait_ns = (!others.is_empty()).then(|| context.gpu_wait_ns(&others));
    let saving_ns = near_wait_ns.map_or(0.0, |near_ns| wait_ns - near_ns);
    let saving_ns = if costs(context, saving_ns, MIN_SHARING_LOSS) { saving_ns } else { 0.0 };
    let problem =
        Problem::DistantGpu { gpu, cpus: &run.ranks.get(&worst)?.placement.cpus, wait_ns, near_wait_ns };
    Some(painted(context, "gpu-wait", Finding::new(problem, ranks, saving_ns)))
}

pub(super) fn detect_throttled<'a>(context: &'a AnalysisContext<'_>) -> Option<Finding<'a>> {
    let used =
        context.gpus.iter().filter(|gpu| !gpu.load.ranks.is_empty() && gpu.load.samples >= MIN_SAMPLES);
    let losses = used.filter_map(|gpu| Some((gpu, gpu.throttling()?.0 * busy_ns(context, gpu))));
    let mut losses =
        Vec::from_iter(losses.filter(|&(_, lost_ns)| costs(context, lost_ns, MIN_THROTTLING_LOSS)));
    losses.sort_by(|a, b| b.1.total_cmp(&a.1));
    let &(gpu, saving_ns) = losses.first()?;
    let problem = Problem::ThrottledGpu { gpu, count: losses.len() };
    Some(painted(
        context,
        THROTTLING,
        Finding::new(problem, ranks_of(losses.iter().map(|it| it.0)), saving_ns),
    ))
}

/// It looks at the busiest GPU. If only the others stand idle, the load is imbalanced, which has its own finding.
pub(super) fn detect_idle<'a>(context: &'a AnalysisContext<'_>) -> Option<Finding<'a>> {
    let used = || context.gpus.iter().filter(|gpu| !gpu.load.ranks.is_empty());
    let shares: Vec<f64> = used()
        .map(|gpu| gpu.busy_share().filter(|_| gpu.load.samples >= MIN_SAMPLES))
        .collect::<Option<_>>()?;
    let most = shares.iter().copied().reduce(f64::max).filter(|&most| most >= MIN_BUSY_SHARE)?;
    let (elapsed_ns, ranks) = (context.elapsed_ns, ranks_of(used()));
    let saving_ns = (1.0 - most) * elapsed_ns;
    if !costs(context, saving_ns, MIN_IDLE_SHARE) {
        return None;
    }
    let (busy_share, functions) =
        (shares.iter().sum::<f64>() / shares.len() as f64, context.run.symbols.functions());
    let wait_ns = context.gpu_wait_ns(&ranks);
    let mut parts = [
        (HostActivity::Mpi, context.mean_over(&ranks, |data| data.mpi_ns)),
        (HostActivity::Io, context.mean_over(&ranks, |data| data.blocked.io_ns)),
        (
            HostActivity::Code,
            context.mean_over(&ranks, |data| data.compute_ns().saturating_sub(data.blocked.io_ns)) - wait_ns,
        ),
    ];
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    // While a GPU works and no rank waits for it, it overlaps some activity of the host, and it is not known which.
    let overlapped_ns = (busy_share * elapsed_ns - wait_ns).max(0.0);
    let is_clear = parts[0].1 - overlapped_ns > parts[1].1;
    let mut owners = Default::default();
    for data in ranks.iter().filter_map(|rank| context.slice.ranks.get(rank)).filter(|_| is_clear) {
        let own = owned_times(functions, data, |key| match parts[0].0 {
            HostActivity::Mpi => key.activity == Activity::Mpi,
            HostActivity::Io => key.activity == Activity::Io,
            HostActivity::Code => {
                matches!(key.activity, Activity::Compute | Activity::Idle)
                    && functions.stack(key.stack.0).gpu_call == GpuCall::None
            }
        });
        Merge::merge(&mut owners, &own);
    }
    let function = dominant(functions, &owners).filter(|&id| functions.get(id).kind != FunctionKind::Mpi);
    let problem =
        Problem::IdleGpu(GpuIdleTime { busy_share, most_busy_share: most, wait_ns, parts, is_clear });
    Some(painted(context, UTILISATION, Finding { function, ..Finding::new(problem, ranks, saving_ns) }))
}
