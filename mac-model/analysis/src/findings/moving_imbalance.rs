//! Detects steps that are each uneven while the totals are not, because the busiest rank changes.
//!
//! The run's overview is a series of bins, which each summarise all ranks over one or more steps. The
//! detector sums the imbalance of the bins, and subtracts the imbalance that the totals show. So it needs
//! steps, and it misses imbalance that evens out within one bin. A bin lasts at least 10 ms, and longer in a
//! large run. A task is a named, timed region of the application.

use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_store::overview::OverviewBin;

use super::context::{AnalysisContext, leading_ranks, leading_task};
use super::finding::{Finding, Problem};
use crate::efficiency::Efficiency;

/// A task is named if its own imbalance is above this share of the time that is lost.
const MIN_TASK_SHARE: f64 = 0.25;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let (efficiency, elapsed_ns) = (Efficiency::outside_mpi(context.slice)?, context.elapsed_ns);
    let compute_excess_ns = |bin: &OverviewBin| peak_above_mean_ns(bin, Metric::Compute);
    let excess_ns: f64 = context.step_bins().map(compute_excess_ns).sum();
    let in_totals_ns = (efficiency.communication - efficiency.parallel) * elapsed_ns;
    // Ranks that do not wait for each other lose nothing, so the loss is at most the busiest rank's time in
    // MPI.
    let lost_ns = (excess_ns - in_totals_ns).min((1.0 - efficiency.communication) * elapsed_ns);
    if !context.is_significant(lost_ns) {
        return None;
    }
    let ranks = leading_ranks(
        context.step_bins().map(|bin| (bin.busiest_rank, compute_excess_ns(bin) as u64)).collect(),
    );
    let task = leading_task(context.step_bins().flat_map(excess_by_task).collect(), MIN_TASK_SHARE * lost_ns);
    let per_step_ns = |bin: &OverviewBin| compute_excess_ns(bin) / bin.range.width() as f64;
    let worst_bin = context.step_bins().max_by(|a, b| per_step_ns(a).total_cmp(&per_step_ns(b)));
    let problem = Problem::MovingImbalance {
        excess_ns,
        mean_ns: efficiency.parallel * elapsed_ns,
        total_load_balance: efficiency.load_balance,
        saving_share: (excess_ns / elapsed_ns).min(1.0 - efficiency.parallel),
        steps_per_sample: context.step_bins().map(|bin| bin.range.width()).max().unwrap_or(1),
    };
    Some(Finding {
        task,
        paint: task.map_or(Metric::Compute, Metric::Task),
        positions: worst_bin.map(|bin| bin.range.positions()),
        traffic: context.waiting_measure(),
        ..Finding::new(problem, ranks, lost_ns)
    })
}

/// Returns how far the highest rank's time is above the mean, over all of a bin's steps.
fn peak_above_mean_ns(bin: &OverviewBin, metric: Metric) -> f64 {
    bin.mean_and_peak(metric).map_or(0.0, |[mean, peak]| (peak - mean) * bin.range.width() as f64)
}

/// Returns each task's imbalance in a bin. A task in which the other ranks wait is uneven too, so each is
/// scaled by the share of its time that is its own compute time.
fn excess_by_task(bin: &OverviewBin) -> impl Iterator<Item = (SymbolId, u64)> {
    bin.tasks().map(|(task, _)| {
        let whole_ns = bin.mean_and_peak(Metric::Task(task)).map_or(0.0, |[mean, _]| mean);
        (task, (peak_above_mean_ns(bin, Metric::Task(task)) * bin.in_task(task) / whole_ns.max(1.0)) as u64)
    })
}
