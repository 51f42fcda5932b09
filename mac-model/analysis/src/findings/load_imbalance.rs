//! Detects ranks that compute for longer than the others.
//!
//! They either have more work (`load-imbalance`), or do the same work more slowly (`slow-core`). Time in
//! which a rank waited for a CPU does not count as work, since CPU contention has findings of its own. A task
//! is a named, timed region of the application. A patch is a box of the application's mesh that one rank
//! owns. A slice is a range of steps, with each rank's measurements summed over it.

use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::time_category::TimeCategory;

use super::context::AnalysisContext;
use super::finding::{CellLoad, Finding, Imbalance, Problem};
use crate::efficiency::{Efficiency, NodeBalance};
use crate::rebalance;

/// Imbalance is reported if an even split would save this share of the elapsed time.
const MIN_SAVING: f64 = 0.10;
/// A smaller saving is enough if the load balance is below [`Efficiency::ACCEPTABLE`], which the report
/// shows.
const MIN_SAVING_IF_POORLY_BALANCED: f64 = 0.02;
/// A rank is named if its work is above this multiple of the mean, or above halfway to the busiest rank's.
const OVERLOAD_RATIO: f64 = 1.1;
/// With more patches than this, estimating a rebalancing would slow every picture. The report still includes
/// a rebalancing plan.
const MAX_PATCHES: usize = 50_000;
/// Cell counts, call counts and slowdowns that differ by less than this factor count as equal.
const EQUAL_WITHIN: f64 = 1.15;
/// The imbalance has an onset if it is this many times as great in a step after it as before,
const ONSET_RATIO: f64 = 5.0;
/// and if the steps before and those after each make up this share of all.
const ONSET_SHARE: f64 = 0.1;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let &AnalysisContext { run, slice, elapsed_ns, .. } = context;
    // After a restart with other rank counts, a rank is present for only a share of the slice.
    let (active_fraction, work_ns) = (slice.active_fraction(), context.work_ns());
    let mut loads: Vec<_> =
        slice.ranks.iter().map(|(&rank, data)| (rank, work_ns(data) / active_fraction(data))).collect();
    let max_ns = loads.iter().map(|&(_, ns)| ns).reduce(f64::max).filter(|&ns| ns > 0.0)?;
    let mean_ns = slice.ranks.values().map(|data| work_ns(data)).sum::<f64>()
        / slice.ranks.values().map(|data| active_fraction(data)).sum::<f64>();
    let saving = (max_ns - mean_ns) / elapsed_ns;
    let is_poorly_balanced = mean_ns / max_ns < Efficiency::ACCEPTABLE;
    if saving < if is_poorly_balanced { MIN_SAVING_IF_POORLY_BALANCED } else { MIN_SAVING } {
        return None;
    }
    loads.retain(|&(_, ns)| ns > (OVERLOAD_RATIO * mean_ns).min((mean_ns + max_ns) / 2.0));
    loads.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ranks: Vec<u32> = loads.iter().map(|&(rank, _)| rank).collect();
    let worst = *ranks.first()?;

    let imbalance = Imbalance {
        max_ns,
        mean_ns,
        nodes: NodeBalance::compute(run, slice).filter(|_| run.nodes.len() > 1),
        cells: cell_load(context, worst),
        cpu: context.cpu_use(worst),
        waiting: context.waiting_caused_by(&ranks),
    };
    let (problem, call_site) = if imbalance.cells.is_some_and(|load| load.cells_ratio < EQUAL_WITHIN)
        && let Some(large_tasks) = evenly_slower_tasks(context, worst)
    {
        (Problem::SlowCore { imbalance, large_tasks }, None)
    } else {
        let patches: usize = slice.ranks.values().map(|data| data.patches.len()).sum();
        let rebalancing = if patches <= MAX_PATCHES { rebalance::estimate(run, slice) } else { None };
        let awaited_in = awaited_in(context, worst);
        (
            Problem::LoadImbalance { since_step: onset(context), imbalance, rebalancing, awaited_in },
            context.site_waiting_for(worst),
        )
    };
    let task = context.task_in_excess(worst);
    Some(Finding {
        task,
        call_site,
        paint: task.map_or(Metric::Compute, Metric::Task),
        traffic: context.waiting_measure(),
        ..Finding::new(problem, ranks, saving * elapsed_ns)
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

/// Compares a rank's cells, weighted by how long it owned them, with the mean. `None` if it has no cells.
fn cell_load(&AnalysisContext { slice, .. }: &AnalysisContext<'_>, rank: u32) -> Option<CellLoad> {
    let cells = |data: &FrameData| -> f64 {
        data.patches.iter().map(|(patch, owned)| patch.cells as f64 * owned.owned_ns as f64).sum()
    };
    let own = slice.ranks.get(&rank).filter(|data| cells(data) > 0.0)?;
    let over_mean = |amount: &dyn Fn(&FrameData) -> f64| {
        amount(own) * slice.ranks.len() as f64 / slice.ranks.values().map(|data| amount(data)).sum::<f64>()
    };
    let cells_ratio = over_mean(&cells);
    Some(CellLoad { cells_ratio, cost_ratio: over_mean(&|data| data.compute_ns() as f64) / cells_ratio })
}

/// Tells a slow core, which slows all tasks, from costly cells, which slow only some.
///
/// A task is large if it takes a tenth of the time in tasks. Returns the number of large tasks if there are
/// several, `rank` is slower in all by the same factor, and it calls none more often than the ranks do on
/// average.
fn evenly_slower_tasks(context: &AnalysisContext<'_>, rank: u32) -> Option<usize> {
    let task_times =
        context.times_beside_mean(rank).filter_map(|(category, mean_ns, own_ns)| match category {
            TimeCategory::Task(task) => Some((task, mean_ns, own_ns)),
            _ => None,
        });
    let mut tasks: Vec<(SymbolId, f64, f64)> = task_times.collect();
    let total_ns: f64 = tasks.iter().map(|&(_, mean_ns, _)| mean_ns).sum();
    tasks.retain(|&(_, mean_ns, _)| mean_ns >= total_ns / 10.0);

    let ranks = &context.slice.ranks;
    let calls = |data: &FrameData, task| data.tasks.get(task).map_or(0.0, |time| time.calls as f64);
    let has_no_more_calls = tasks.iter().all(|(task, ..)| {
        let mean = ranks.values().map(|data| calls(data, task)).sum::<f64>() / ranks.len() as f64;
        calls(&ranks[&rank], task) < EQUAL_WITHIN * mean
    });
    let slowdowns = || tasks.iter().map(|(_, mean_ns, own_ns)| own_ns / mean_ns);
    let is_even = slowdowns().fold(0.0, f64::max) < EQUAL_WITHIN * slowdowns().fold(f64::MAX, f64::min);
    (tasks.len() > 1 && is_even && has_no_more_calls).then_some(tasks.len())
}

/// Returns the MPI function whose mean time over the ranks exceeds this rank's time by the most.
fn awaited_in(context: &AnalysisContext<'_>, rank: u32) -> Option<TimeCategory> {
    let excess =
        context.times_beside_mean(rank).map(|(category, mean_ns, own_ns)| (category, mean_ns - own_ns));
    let functions =
        excess.filter(|&(category, ns)| matches!(category, TimeCategory::Function(_)) && ns > 0.0);
    Some(functions.max_by(|a, b| a.1.total_cmp(&b.1))?.0)
}
