//! Detects a few steps that take far longer than those around them, as a checkpoint does.
//!
//! It reads the run's overview, whose bins each summarise all ranks over one or more steps and keep their
//! slowest step. So at most one spike is found in each bin.

use std::ops::Range;

use rankscope_model::frame::WorstStep;
use rankscope_model::functions::FunctionId;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Merge, Table};
use rankscope_store::overview::OverviewBin;

use super::context::{AnalysisContext, leading_ranks, leading_task};
use super::finding::{Finding, Problem};
use crate::sampled::{computing, dominant};

/// A spike takes at least this many times as long as the usual step, which ordinary variation does not reach.
const MIN_RATIO: f64 = 3.0;
/// It also takes this much longer, since the scheduler alone delays a short step by a few milliseconds.
const MIN_EXCESS_NS: f64 = 10e6;
/// The usual step is the median of a bin and this many on each side, so that a slow trend is no spike.
const BINS_EACH_SIDE: usize = 8;
/// A spike is blamed on one rank only if the mean extra compute time over all ranks is below this share of
/// that rank's extra time.
const MAX_MEAN_SHARE: f64 = 0.75;

/// Slow steps are *routine* if they come at a fixed interval, at least this often, and the ranks share their work as they
/// share that of the other steps. Rebuilding neighbour lists is an example. They then have to cost this many times as much.
const MIN_ROUTINE_SPIKES: usize = 4;
const ROUTINE_FACTOR: f64 = 2.5;
/// The work is shared alike if the busiest rank's part of the extra work is less than this multiple of its usual part.
const SHARED_ALIKE: f64 = 1.25;

struct Spike<'a> {
    /// The bin that holds the slow step.
    bin: &'a OverviewBin,
    /// The nearby bin with the median step time.
    usual: &'a OverviewBin,
    step: WorstStep,
    /// How much longer the slow step took than the usual one.
    excess_ns: f64,
}

impl<'a> Spike<'a> {
    /// Returns the spike in `bins[index]`, if there is one. Each bin comes with its mean step time.
    fn find(bins: &[(f64, &'a OverviewBin)], index: usize) -> Option<Self> {
        let bin = bins[index].1;
        let step = bin.worst.0.filter(|step| step.time_ns as f64 >= MIN_EXCESS_NS)?;
        let mut around =
            bins[index.saturating_sub(BINS_EACH_SIDE)..bins.len().min(index + BINS_EACH_SIDE + 1)].to_vec();
        around.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A slow step may have a bin of its own, between bins of many steps.
        let (all, mut steps) = (around.iter().map(|it| it.1.range.width() as f64).sum::<f64>(), 0.0);
        let (usual_ns, usual) = around.into_iter().find(|it| {
            steps += it.1.range.width() as f64;
            steps > all / 2.0
        })?;
        let excess_ns = step.time_ns as f64 - usual_ns;
        (excess_ns >= MIN_EXCESS_NS.max((MIN_RATIO - 1.0) * usual_ns)).then_some(Self {
            bin,
            usual,
            step,
            excess_ns,
        })
    }

    /// Returns how much more of some per-step quantity the bin holds than as many usual steps would.
    fn extra(&self, per_step: impl Fn(&OverviewBin) -> f64) -> f64 {
        (per_step(self.bin) - per_step(self.usual)) * self.bin.range.width() as f64
    }

    /// Returns the extra compute time as `[mean over the ranks, busiest rank]`.
    fn extra_compute_ns(&self) -> [f64; 2] {
        [0, 1]
            .map(|which| self.extra(|bin| bin.mean_and_peak(Metric::Compute).map_or(0.0, |both| both[which])))
    }

    /// Returns whether the busiest rank's extra compute time explains the spike, and the others had less.
    fn is_caused_by_one_rank(&self) -> bool {
        let [mean_ns, peak_ns] = self.extra_compute_ns();
        peak_ns > self.excess_ns / 2.0 && mean_ns < MAX_MEAN_SHARE * peak_ns
    }

    /// Returns the extra compute time in each task (a timed region of the application), averaged over the
    /// ranks.
    fn extra_by_task(&self) -> impl Iterator<Item = (SymbolId, u64)> {
        self.bin.tasks().map(|(task, _)| (task, self.extra(|bin| bin.in_task(task)) as u64))
    }
}

/// Returns the finding, and the positions of the bins that have the slow steps.
pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<(Finding<'a>, Vec<Range<u64>>)> {
    let bins: Vec<_> = context.step_bins().map(|bin| (bin.step_ns(), bin)).collect();
    let spikes: Vec<_> = (0..bins.len()).filter_map(|index| Spike::find(&bins, index)).collect();
    let lost_ns: f64 = spikes.iter().map(|spike| spike.excess_ns).sum();
    let worst = spikes.iter().max_by_key(|spike| spike.step).filter(|_| {
        context.is_significant(lost_ns / if are_routine(&spikes) { ROUTINE_FACTOR } else { 1.0 })
    })?;

    let by_one_rank = spikes.iter().filter(|spike| spike.is_caused_by_one_rank());
    let ranks =
        leading_ranks(by_one_rank.map(|spike| (spike.bin.busiest_rank, spike.excess_ns as u64)).collect());
    let extra_compute_ns: f64 = spikes.iter().map(|spike| spike.extra_compute_ns()[0]).sum();
    let task = leading_task(spikes.iter().flat_map(Spike::extra_by_task).collect(), extra_compute_ns / 2.0);
    let problem = Problem::Spikes {
        slow_steps: spikes.iter().map(|spike| spike.step.number).collect(),
        worst_step: worst.step.number,
        worst_ns: worst.step.time_ns as f64,
        usual_ns: worst.usual.step_ns(),
    };
    let finding = Finding {
        task,
        function: function(context, &spikes),
        steps: Some((spikes[0].step.number, spikes[spikes.len() - 1].step.number)),
        paint: task.map_or(Metric::Compute, Metric::Task),
        positions: Some(worst.bin.range.positions()),
        ..Finding::new(problem, ranks, lost_ns)
    };
    Some((finding, spikes.iter().map(|spike| spike.bin.range.positions()).collect()))
}

fn are_routine(spikes: &[Spike<'_>]) -> bool {
    let mut intervals =
        Vec::from_iter(spikes.windows(2).map(|pair| pair[1].step.number.abs_diff(pair[0].step.number)));
    intervals.sort_unstable();
    // Inferred steps are only so exact, and noise can hide a slow step or add one.
    let is_usual = |&&interval: &&u64| interval.abs_diff(intervals[intervals.len() / 2]) <= 1 + interval / 10;
    let is_shared_alike = |spike: &&Spike<'_>| {
        let ([mean_ns, peak_ns], usual) =
            (spike.extra_compute_ns(), spike.usual.mean_and_peak(Metric::Compute).unwrap_or_default());
        mean_ns > 0.0 && peak_ns * usual[0] < SHARED_ALIKE * mean_ns * usual[1]
    };
    spikes.len() >= MIN_ROUTINE_SPIKES
        && 2 * intervals.iter().filter(is_usual).count() > intervals.len()
        && 2 * spikes.iter().filter(is_shared_alike).count() > spikes.len()
}

/// Returns the function that has most of the compute time in the slow steps, on the ranks that cause them.
fn function(context: &AnalysisContext<'_>, spikes: &[Spike<'_>]) -> Option<FunctionId> {
    let (functions, mut times) = (context.run.symbols.functions(), Table::default());
    // In a bin of many steps, most of the time may be that of the usual ones.
    let is_mostly_slow = |spike: &&Spike<'_>| {
        3.0 * spike.excess_ns >= 2.0 * spike.bin.step_ns() * spike.bin.range.width() as f64
    };
    let spikes =
        Vec::from_iter(spikes.iter().filter(|_| !context.stacks().is_empty()).filter(is_mostly_slow));
    for (index, slice) in context.read_some(spikes.iter().map(|spike| spike.bin.range.positions())) {
        let is_cause =
            |rank: u32| !spikes[index].is_caused_by_one_rank() || rank == spikes[index].bin.busiest_rank;
        slice
            .ranks
            .iter()
            .filter(|row| is_cause(*row.0))
            .for_each(|row| times.merge(&computing(functions, row.1)));
    }
    dominant(functions, &times)
}
