//! Detects steps that are each uneven while the totals are not, because the busiest rank changes.
//!
//! The detector cuts the run into *samples*, sums their imbalance, and subtracts the imbalance that the totals show. So
//! it misses imbalance that evens out within one sample. In a run with steps, the samples are the bins of the overview,
//! which each summarise all ranks over one or more steps. Without steps they are a few long stretches of time. A task is a
//! named, timed region of the application.

use rankscope_model::frame::{Axis, StepRange};
use rankscope_model::functions::FunctionId;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_store::overview::OverviewBin;
use rankscope_store::slice::Slice;

use super::context::{AnalysisContext, leading_ranks, leading_task};
use super::figures::Moment;
use super::finding::{Finding, Problem};
use crate::efficiency::{Efficiency, subranges};
use crate::sampled::RankBesideOthers;

/// A task is named if its own imbalance is above this share of the time that is lost.
const MIN_TASK_SHARE: f64 = 0.25;
/// A run without steps is cut into at most this many stretches. They have to be long, since ranks that take turns within
/// a step look the same in a short one.
const MAX_STRETCHES: u64 = 8;
/// The moves of the load are listed if at most this many stays on one rank hold this share of the imbalance.
const MAX_STAYS: usize = 4;
const STAYS_SHARE: f64 = 0.85;

struct Sample {
    range: StepRange,
    start: Moment,
    busiest: u32,
    /// The busiest rank's compute time above the mean.
    excess_ns: f64,
}

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let (efficiency, elapsed_ns) = (Efficiency::outside_mpi(context.slice)?, context.elapsed_ns);
    // Ranks that do not wait for each other lose nothing, so the loss is at most the busiest rank's time in
    // MPI.
    let most_ns =
        Some((1.0 - efficiency.communication) * elapsed_ns).filter(|&ns| context.is_significant(ns))?;
    let samples = samples(context);
    let excess_ns: f64 = samples.iter().map(|sample| sample.excess_ns).sum();
    let lost_ns = (excess_ns - (efficiency.communication - efficiency.parallel) * elapsed_ns).min(most_ns);
    if !context.is_significant(lost_ns) {
        return None;
    }
    let ranks =
        leading_ranks(samples.iter().map(|sample| (sample.busiest, sample.excess_ns as u64)).collect());
    let task = leading_task(context.step_bins().flat_map(excess_by_task).collect(), MIN_TASK_SHARE * lost_ns);
    let rate = |sample: &Sample| sample.excess_ns / sample.range.width() as f64;
    let worst = samples.iter().max_by(|a, b| rate(a).total_cmp(&rate(b)))?;
    let problem = Problem::MovingImbalance {
        excess_ns,
        mean_ns: efficiency.parallel * elapsed_ns,
        total_load_balance: efficiency.load_balance,
        saving_share: (excess_ns / elapsed_ns).min(1.0 - efficiency.parallel),
        sample: samples.iter().map(|sample| sample.range).max_by_key(StepRange::width)?,
        moves: moves(&samples, excess_ns),
    };
    Some(Finding {
        task,
        function: function(context, &samples),
        paint: task.map_or(Metric::Compute, Metric::Task),
        positions: Some(worst.range.positions()),
        traffic: context.waiting_measure(),
        ..Finding::new(problem, ranks, lost_ns)
    })
}

fn samples(context: &AnalysisContext<'_>) -> Vec<Sample> {
    let of_bin = |bin: &OverviewBin| {
        let (start, excess_ns) =
            (Moment::Step(bin.step_numbers.0?.0), peak_above_mean_ns(bin, Metric::Compute));
        Some(Sample { range: bin.range, start, busiest: bin.busiest_rank, excess_ns })
    };
    if context.run.axis() == Axis::Step && context.run.overcount.is_none() {
        return context.step_bins().filter_map(of_bin).collect();
    }
    let of_stretch = |stretch: Slice| {
        let (&busiest, most) = stretch.ranks.iter().max_by_key(|(_, data)| data.compute_ns())?;
        let mean_ns = stretch.ranks.values().map(|data| data.compute_ns() as f64).sum::<f64>()
            / stretch.ranks.len() as f64;
        let start = Moment::Time(most.span_ns.0?.0);
        Some(Sample { range: stretch.range?, start, busiest, excess_ns: most.compute_ns() as f64 - mean_ns })
    };
    subranges(context.run, context.slice, MAX_STRETCHES).filter_map(of_stretch).collect()
}

/// Returns each busiest rank in turn with the moment at which it becomes that, unless the load moves often.
fn moves(samples: &[Sample], excess_ns: f64) -> Vec<(u32, Moment)> {
    let stays = samples.chunk_by(|a, b| a.busiest == b.busiest);
    let mut stays =
        Vec::from_iter(stays.map(|stay| (&stay[0], stay.iter().map(|sample| sample.excess_ns).sum::<f64>())));
    // Noise can make another rank the busiest for a moment.
    stays.retain(|stay| stay.1 >= 0.02 * excess_ns);
    let is_most = stays.iter().map(|stay| stay.1).sum::<f64>() >= STAYS_SHARE * excess_ns;
    stays.dedup_by_key(|stay| stay.0.busiest);
    let are_few = (2..=MAX_STAYS).contains(&stays.len());
    stays.into_iter().filter(|_| is_most && are_few).map(|(first, _)| (first.busiest, first.start)).collect()
}

/// Returns the function in which the busiest rank of each sample differs from the others.
fn function(context: &AnalysisContext<'_>, samples: &[Sample]) -> Option<FunctionId> {
    let (functions, mut both) = (context.run.symbols.functions(), RankBesideOthers::default());
    if context.stacks().is_empty() {
        return None;
    }
    for (index, slice) in context.read_some(samples.iter().map(|sample| sample.range.positions())) {
        let busiest = samples[index].busiest;
        let others = slice.ranks.iter().filter(|row| *row.0 != busiest).map(|row| &**row.1);
        slice.ranks.get(&busiest).inspect(|own| both.add(functions, own, others));
    }
    Some(both.excess(functions, None)?.function)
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
