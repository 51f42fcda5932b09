//! Makes the overview of a run that is shown with other steps than it was recorded with.
//!
//! The overview has *bins*, which each sum up all ranks over a range of steps or of 10 ms ticks. A bin's *peak* is the
//! highest rank's value.

use rankscope_model::basis::Basis;
use rankscope_model::frame::{Axis, FrameData, StepRange, TICK_NS};
use rankscope_model::metric::Metric;
use rankscope_model::table::Bounds;
use rankscope_model::timeline::{Timeline, TimelineItem};

use super::{Overview, OverviewBin};
use crate::packed_tasks::{PackedTasks, TaskStats};
use crate::step_map::StepMap;

impl Overview {
    /// Returns the overview with its bins joined into the groups of `map`.
    ///
    /// A group's peak is the sum of its bins' peaks, which is too high if the ranks take turns within it. `times` corrects
    /// that for the compute time and the MPI time. It lists the ranks' times over the shown ranges, and may be empty.
    pub fn regrouped(&self, map: &StepMap, times: impl Iterator<Item = (u32, StepRange, FrameData)>) -> Self {
        let groups = map.groups([Axis::Tick, Axis::Step].map(|axis| self.bins(axis).frames()));
        let mut bins = Vec::from_iter(groups.iter().map(|(range, members)| join(map, *range, members)));
        let mut is_exact = vec![false; bins.len()];
        for (rank, range, data) in times {
            let at = bins.partition_point(|bin| bin.range.start < range.start);
            let Some(bin) = bins.get_mut(at).filter(|bin| bin.range == range) else { continue };
            let is_first = !std::mem::replace(&mut is_exact[at], true);
            let divisor = Basis::for_axis(range.axis).divisor(range.width(), data.elapsed_ns);
            for (metric, ns) in [(Metric::Compute, data.compute_ns()), (Metric::Mpi, data.mpi_ns)] {
                let peak = &mut bin.metrics.row(metric).peak;
                if is_first || ns as f64 / divisor > *peak {
                    *peak = ns as f64 / divisor;
                    bin.busiest_rank = if metric == Metric::Compute { rank } else { bin.busiest_rank };
                }
            }
        }
        let mut by_axis: [Timeline<OverviewBin>; 2] = Default::default();
        bins.into_iter().for_each(|bin| by_axis[bin.range.axis as usize].insert(bin));
        Self { by_axis, is_held: self.is_held, ..Self::default() }
    }
}

/// Returns the sum of `members`, which is not empty, as the bin of the shown `range`.
fn join(map: &StepMap, range: StepRange, members: &[&OverviewBin]) -> OverviewBin {
    let mut bin = members[0].clone();
    for member in &members[1..] {
        // The set-up of a recording with steps is on another axis.
        bin.range.axis = member.range.axis;
        bin.merge_with(member);
    }
    let ranks = |bin: &&OverviewBin| match bin.range.axis {
        Axis::Tick => bin.elapsed_ns.div_ceil(bin.range.width().saturating_mul(TICK_NS).max(1)),
        Axis::Step => bin.steps.div_ceil(bin.range.width().max(1)),
    };
    let (steps, recorded_divisor) = (map.steps(range.positions()), bin.divisor());
    bin.steps = steps.count.saturating_mul(members.iter().map(ranks).max().unwrap_or(1));
    (bin.range, bin.step_numbers, bin.worst) =
        (range, Bounds(range.step_numbers(steps.numbers)), steps.worst);
    // No step ends in the time after the last, so it has no peak per step.
    let factor =
        if range.axis == Axis::Step && steps.count == 0 { 0.0 } else { recorded_divisor / bin.divisor() };
    bin.metrics.iter_mut().filter(|(metric, _)| !metric.is_gauge()).for_each(|row| row.1.peak *= factor);
    let scaled =
        |(task, own): (_, TaskStats)| (task, TaskStats { peak_ns: own.peak_ns * factor as f32, ..own });
    bin.tasks = PackedTasks::new(bin.tasks.rows().map(scaled));
    bin
}
