//! Detects a few steps that take far longer than those around them, as a checkpoint does.
//!
//! It reads the run's overview, whose bins each summarise all ranks over one or more steps and keep their
//! slowest step. So at most one spike is found in each bin.

use rankscope_model::frame::WorstStep;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_store::overview::OverviewBin;

use super::context::{AnalysisContext, leading_ranks, leading_task};
use super::finding::{Finding, Problem};

/// A spike takes at least this many times as long as the usual step, which ordinary variation does not reach.
const MIN_RATIO: f64 = 3.0;
/// It also takes this much longer, since the scheduler alone delays a short step by a few milliseconds.
const MIN_EXCESS_NS: f64 = 10e6;
/// The usual step is the median of a bin and this many on each side, so that a slow trend is no spike.
const BINS_EACH_SIDE: usize = 8;
/// A spike is blamed on one rank only if the mean extra compute time over all ranks is below this share of
/// that rank's extra time.
const MAX_MEAN_SHARE: f64 = 0.75;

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
        let middle = around.len() / 2;
        let &mut (usual_ns, usual) = around.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1;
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

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let bins: Vec<_> = context.step_bins().map(|bin| (bin.step_ns(), bin)).collect();
    let spikes: Vec<_> = (0..bins.len()).filter_map(|index| Spike::find(&bins, index)).collect();
    let lost_ns: f64 = spikes.iter().map(|spike| spike.excess_ns).sum();
    let worst = spikes.iter().max_by_key(|spike| spike.step).filter(|_| context.is_significant(lost_ns))?;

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
    Some(Finding {
        task,
        steps: Some((spikes[0].step.number, spikes[spikes.len() - 1].step.number)),
        paint: task.map_or(Metric::Compute, Metric::Task),
        positions: Some(worst.bin.range.positions()),
        ..Finding::new(problem, ranks, lost_ns)
    })
}
