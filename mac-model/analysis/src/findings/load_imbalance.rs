//! Detects ranks that compute for longer than the others.
//!
//! They either have more work (`load-imbalance`), or do the same work more slowly (`slow-core`). A rank is compared with
//! those of its role. Time in which it waited for a CPU does not count as work, since CPU contention has findings of its
//! own, and nor do the slow steps of a `spikes` finding. A task is a named, timed region of the application. A patch is a
//! box of the application's mesh that one rank owns. A slice is a range of steps, with each rank's measurements summed
//! over it.

use std::ops::Range;
use std::sync::Arc;

use rankscope_model::frame::FrameData;
use rankscope_model::functions::FunctionId;
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::table::{Merge, Table, total};
use rankscope_model::time_category::TimeCategory;
use rankscope_store::slice::Slice;

use super::context::{AnalysisContext, EXPLAINING_SHARE};
use super::figures::{CellLoad, Imbalance, Scope};
use super::finding::{Finding, Problem};
use super::slow_core::{self, Cause};
use crate::efficiency::{Efficiency, NodeBalance};
use crate::rebalance;
use crate::sampled::{RankBesideOthers, dominant};

/// Imbalance is reported if an even split would save this share of the elapsed time.
const MIN_SAVING: f64 = 0.10;
/// A smaller saving is enough if the load balance is below [`Efficiency::ACCEPTABLE`], which the report
/// shows.
const MIN_SAVING_IF_POORLY_BALANCED: f64 = 0.02;
/// Beside slow steps, which have the run reported on anyway, this share of the other steps' time is enough.
const MIN_SAVING_BESIDE_SPIKES: f64 = 0.05;
/// Time that is left out of a rank's work is mentioned if it is this share of its compute time.
const NOTABLE_SHARE: f64 = 0.02;
/// A rank is named if its work is above this multiple of the mean, or above halfway to the busiest rank's.
const OVERLOAD_RATIO: f64 = 1.1;
/// Together with its waits for a CPU, the busiest rank must compute this many times as long as some other.
const MIN_BUSY_RATIO: f64 = 1.05;
/// With more patches than this, estimating a rebalancing would slow every picture. The report still includes
/// a rebalancing plan.
const MAX_PATCHES: usize = 50_000;
/// The imbalance has an onset if it is this many times as great in a step after it as before,
const ONSET_RATIO: f64 = 5.0;
/// and if the steps before and those after each make up this share of all.
const ONSET_SHARE: f64 = 0.1;

/// `slow_steps` are the positions of a `spikes` finding, and `in_slow_steps` is its function.
pub(super) fn detect<'a>(
    context: &AnalysisContext<'a>,
    slow_steps: &[Range<u64>],
    in_slow_steps: Option<FunctionId>,
) -> Option<Finding<'a>> {
    let &AnalysisContext { run, slice, .. } = context;
    let (mut left_out_ns, mut elapsed_ns) = (Table::<u32, u64>::default(), context.elapsed_ns);
    for spike in slow_steps.iter().map(|positions| Slice::times_at(run, positions.clone())) {
        left_out_ns.merge(&spike.ranks.iter().map(|(&rank, data)| (rank, data.useful_ns())).collect());
        elapsed_ns -= spike.ranks.values().map(|data| data.elapsed_ns).max().unwrap_or(0) as f64;
    }
    // After a restart with other rank counts, a rank is present for only a share of the slice.
    let (active_fraction, all_work_ns) = (slice.active_fraction(), context.work_ns());
    let work_ns = |rank: u32, data: &FrameData| {
        let left_out = left_out_ns.get(&rank).map_or(0.0, |&ns| ns as f64 / data.useful_ns().max(1) as f64);
        all_work_ns(data) * (1.0 - left_out).max(0.0)
    };
    let load_ns = |rank: u32, data: &FrameData| work_ns(rank, data) / active_fraction(data);
    let mean_of = |ranks: &mut dyn Iterator<Item = (&u32, &Arc<FrameData>)>| {
        let (ns, count) = ranks.fold((0.0, 0.0), |sum, (&rank, data)| {
            (sum.0 + work_ns(rank, data), sum.1 + active_fraction(data))
        });
        ns / count
    };
    let loads = slice.ranks.iter().map(|(&rank, data)| (rank, load_ns(rank, data)));
    let (worst, max_ns) = loads.rev().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|it| it.1 > 0.0)?;
    let is_worth_it = |mean_ns: f64| {
        let least = match () {
            () if mean_ns / max_ns < Efficiency::ACCEPTABLE => MIN_SAVING_IF_POORLY_BALANCED,
            () if slow_steps.is_empty() => MIN_SAVING,
            () => MIN_SAVING_BESIDE_SPIKES,
        };
        elapsed_ns > 0.0 && max_ns - mean_ns >= context.leniency.get() * least * elapsed_ns
    };
    // The roles are looked for only if they can matter.
    if !is_worth_it(mean_of(&mut slice.ranks.iter())) {
        return None;
    }
    let members =
        |ranks: &'_ [u32]| Vec::from_iter(ranks.iter().filter_map(|rank| slice.ranks.get_key_value(rank)));
    let role_mean_ns = |ranks: &[u32]| mean_of(&mut members(ranks).into_iter());
    let peers = &context.roles().iter().find(|role| role.ranks.binary_search(&worst).is_ok())?.ranks;
    // Once every role is even, the busiest role sets the pace.
    let even_ns = context.roles().iter().map(|role| role_mean_ns(&role.ranks)).fold(0.0, f64::max);
    if !is_worth_it(even_ns) {
        return None;
    }
    // In a farm, a rank that gets more CPU time takes more tasks. It is then busy no longer than its peers, and none waits for it.
    let busy_ns = |data: &FrameData| data.useful_ns() as f64 / active_fraction(data);
    if members(peers).iter().all(|(_, data)| MIN_BUSY_RATIO * busy_ns(data) > busy_ns(&slice.ranks[&worst]))
        && slow_steps.is_empty()
    {
        return None;
    }
    let peer_data = Vec::from_iter(members(peers).into_iter().map(|(_, data)| &**data));
    if has_taken_more_tasks(context, &slice.ranks[&worst], &peer_data) {
        return None;
    }
    let mean_ns = role_mean_ns(peers);
    let mut loads =
        Vec::from_iter(members(peers).into_iter().map(|(&rank, data)| (rank, load_ns(rank, data))));
    loads.retain(|&(_, ns)| ns > (OVERLOAD_RATIO * mean_ns).min((mean_ns + max_ns) / 2.0));
    loads.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ranks: Vec<u32> = loads.iter().map(|&(rank, _)| rank).collect();

    let sum = |amount: &dyn Fn(&FrameData) -> f64| slice.ranks.values().map(|data| amount(data)).sum::<f64>();
    let (own, compute_ns) = (&slice.ranks[&worst], sum(&|data| data.compute_ns() as f64));
    let is_notable = |amount: &dyn Fn(&FrameData) -> f64| {
        amount(own) > NOTABLE_SHARE * own.compute_ns() as f64 || sum(amount) > NOTABLE_SHARE * compute_ns
    };
    let imbalance = Imbalance {
        max_ns,
        mean_ns,
        scope: Scope {
            without_other_roles: context.roles().len() > 1,
            without_spikes: !slow_steps.is_empty(),
            without_cpu_wait: is_notable(&|data| data.useful_ns() as f64 - all_work_ns(data)),
            without_blocked_time: is_notable(&|data| (data.compute_ns() - data.useful_ns()) as f64),
        },
        whole_ns: [own.compute_ns() as f64, compute_ns / slice.ranks.len() as f64],
        nodes: NodeBalance::compute(run, slice).filter(|_| run.nodes.len() > 1),
        cells: cell_load(own, &members(peers)),
        cpu: context.cpu_use(worst),
        waiting: context.waiting_caused_by(&ranks),
    };
    let functions = run.symbols.functions();
    let sampled =
        RankBesideOthers::in_slice(functions, slice, worst, |rank| peers.binary_search(&rank).is_ok());
    let excess = sampled
        .excess(functions, in_slow_steps)
        .or_else(|| in_slow_steps.and(sampled.excess(functions, None)));
    let (task, saving_ns) = (context.task_in_excess(worst), max_ns - even_ns);
    let finding = match slow_core::cause(context, worst, members(peers).len(), &imbalance, &sampled) {
        Cause::SlowCore(evidence) => {
            Finding::new(Problem::SlowCore { imbalance, evidence }, ranks, saving_ns)
        }
        cause => {
            let patches: usize = slice.ranks.values().map(|data| data.patches.len()).sum();
            let problem = Problem::LoadImbalance {
                since_step: onset(context).filter(|_| slow_steps.is_empty()),
                imbalance,
                rebalancing: if patches <= MAX_PATCHES { rebalance::estimate(run, slice) } else { None },
                awaited_in: awaited_in(context, worst),
                may_be_slow_core: matches!(cause, Cause::Either),
            };
            // If one function has so much of the rank's time that the rest is less than the excess, it holds part of that.
            let is_unavoidable = |id: &FunctionId| {
                let all_ns: f64 = sampled.own.values().map(|it| it.time_ns as f64).sum();
                let share = sampled.own.get(id).map_or(0.0, |it| it.time_ns as f64 / all_ns);
                1.0 - share < 0.5 * (1.0 - mean_ns / max_ns)
            };
            let function = excess
                .map(|it| it.function)
                .or_else(|| dominant(functions, &sampled.own).filter(is_unavoidable));
            Finding {
                function,
                excess,
                call_site: context.site_waiting_for(worst),
                ..Finding::new(problem, ranks, saving_ns)
            }
        }
    };
    Some(Finding {
        task,
        paint: task.map_or(Metric::Compute, Metric::Task),
        traffic: context.waiting_measure(),
        ..finding
    })
}

/// Returns the step at which the imbalance sets in, if it clearly does.
fn onset(context: &AnalysisContext<'_>) -> Option<i64> {
    let bins = context.step_bins().map(|bin| {
        let ([mean_ns, peak_ns], steps) =
            (bin.mean_and_peak(Metric::Compute).unwrap_or_default(), bin.range.width() as f64);
        (bin, steps, (peak_ns - mean_ns) * steps)
    });
    let (all_steps, all_ns) =
        bins.clone().fold((0.0, 0.0), |sum, (_, steps, ns)| (sum.0 + steps, sum.1 + ns));
    // The onset is where the sum of the imbalance so far lies furthest below that of an even rate.
    let before = bins.scan((0.0, 0.0), |sum, (bin, steps, ns)| {
        Some((bin, std::mem::replace(sum, (sum.0 + steps, sum.1 + ns))))
    });
    let deficit_ns = |(steps, ns): (f64, f64)| all_ns * steps / all_steps - ns;
    let (bin, (steps, ns)) = before.max_by(|a, b| deficit_ns(a.1).total_cmp(&deficit_ns(b.1)))?;
    let is_clear = (ONSET_SHARE..1.0 - ONSET_SHARE).contains(&(steps / all_steps))
        && (all_ns - ns) / (all_steps - steps) > ONSET_RATIO * ns / steps;
    bin.step_numbers.0.filter(|_| is_clear).map(|(first, _)| first)
}

/// Compares a rank's cells, weighted by how long it owned them, with the mean of its `peers`. `None` if it has no cells.
fn cell_load(own: &FrameData, peers: &[(&u32, &Arc<FrameData>)]) -> Option<CellLoad> {
    let cells = |data: &FrameData| -> f64 {
        data.patches.iter().map(|(patch, owned)| patch.cells as f64 * owned.owned_ns as f64).sum()
    };
    let over_mean = |amount: &dyn Fn(&FrameData) -> f64| {
        amount(own) * peers.len() as f64 / peers.iter().map(|(_, data)| amount(data)).sum::<f64>()
    };
    let cells_ratio = over_mean(&cells);
    (cells_ratio > 0.0).then(|| CellLoad {
        cells_ratio,
        cost_ratio: over_mean(&|data| data.compute_ns() as f64) / cells_ratio,
    })
}

/// Returns the MPI function whose mean time over the ranks exceeds this rank's time by the most.
fn awaited_in(context: &AnalysisContext<'_>, rank: u32) -> Option<TimeCategory> {
    let excess =
        context.times_beside_mean(rank).map(|(category, mean_ns, own_ns)| (category, mean_ns - own_ns));
    let functions =
        excess.filter(|&(category, ns)| matches!(category, TimeCategory::Function(_)) && ns > 0.0);
    Some(functions.max_by(|a, b| a.1.total_cmp(&b.1))?.0)
}

/// Returns whether `busiest` is a worker of a farm that has done more tasks only because its `peers` lacked a CPU. They
/// then wait in MPI while the master runs in their place.
fn has_taken_more_tasks(context: &AnalysisContext<'_>, busiest: &FrameData, peers: &[&FrameData]) -> bool {
    let (cpu_wait_ns, work_ns) = (context.counter(metrics::CPU_WAIT), context.work_ns());
    let calls = |data: &FrameData| total(data.call_sites.values()).calls as f64;
    let above_mean = |amount: &dyn Fn(&FrameData) -> f64| {
        let mean = peers.iter().map(|data| amount(data)).sum::<f64>() / peers.len() as f64;
        (amount(busiest) - mean, mean)
    };
    let [(extra_ns, mean_ns), (extra_calls, mean_calls), (extra_wait_ns, _)] =
        [above_mean(&work_ns), above_mean(&calls), above_mean(&cpu_wait_ns)];
    context.roles().iter().any(|role| role.is_serving)
        && extra_ns > 0.0
        && extra_calls / mean_calls >= EXPLAINING_SHARE * extra_ns / mean_ns
        && -extra_wait_ns >= EXPLAINING_SHARE * extra_ns
}
