//! The data of the strip chart: the run from start to end, as stacked bars of compute and MPI time.
//!
//! It is read from the run's overview, whose bins each summarise all ranks over a range of positions. A
//! position is a step's index, or a tick of the clock in a run without steps. A task is a named, timed region
//! of the application.

use std::ops::Range;

use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Merge, Table};
use rankscope_model::timeline::TimelineItem;
use rankscope_store::overview::OverviewBin;
use rankscope_store::run::Run;

/// The overview's bins, cut down to the tasks and metrics that the chart draws.
pub struct Strip {
    /// The costliest tasks, in the order in which the run first named them, so that their colours stay the
    /// same.
    pub tasks: Vec<SymbolId>,
    /// The bins, at the overview's full resolution.
    pub bins: Vec<OverviewBin>,
}

impl Strip {
    /// Takes the bins before position `end`. Keeps the `max_tasks` costliest tasks, compute and MPI time, and
    /// the metrics in `charts`.
    pub fn new(run: &Run, end: u64, max_tasks: usize, charts: &[Metric]) -> Self {
        let bins = run.overview.bins(run.axis()).overlapping(&(0..end));
        let mut totals: Table<SymbolId, u64> = Table::default();
        bins.iter().for_each(|bin| totals.merge(&bin.tasks().collect()));
        let mut tasks: Vec<(SymbolId, u64)> = totals.into_iter().collect();
        tasks.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        let mut tasks: Vec<SymbolId> = tasks.into_iter().take(max_tasks).map(|(task, _)| task).collect();
        tasks.sort();
        let metrics = [charts, &[Metric::Compute, Metric::Mpi]].concat();
        Self { bins: bins.iter().map(|bin| bin.narrowed(&tasks, &metrics)).collect(), tasks }
    }

    /// Returns the positions that the bins cover, or `None` if there are no bins.
    pub fn positions(&self) -> Option<Range<u64>> {
        Some(self.bins.first()?.range.start..self.bins.last()?.range.end)
    }

    /// Returns the width, a power of two, that cuts `positions` into about `max_bars` aligned bars or fewer.
    pub fn bar_width(positions: &Range<u64>, max_bars: u64) -> u64 {
        (positions.end - positions.start)
            .div_ceil(max_bars.max(1))
            .checked_next_power_of_two()
            .unwrap_or(1 << 63)
    }

    /// Merges the bins into aligned bars of `width` that cover `positions`. A bar is wider where the
    /// recording is coarser than that.
    pub fn bars(&self, positions: &Range<u64>, width: u64) -> Vec<OverviewBin> {
        let aligned = positions.start / width * width..positions.end.div_ceil(width).saturating_mul(width);
        let mut bars: Vec<OverviewBin> = Vec::new();
        for bin in &self.bins[self.bins.partition_point(|it| it.range.end <= aligned.start)..] {
            match bars.last_mut() {
                _ if bin.range.start >= aligned.end => break,
                Some(bar) if bin.range.start / width <= (bar.range.end - 1) / width => bar.merge_with(bin),
                _ => bars.push(bin.clone()),
            }
        }
        bars
    }

    /// Returns a bar's mean nanoseconds in each layer: each of [`Self::tasks`], then other compute, then MPI.
    pub fn layers(&self, bar: &OverviewBin) -> Vec<f64> {
        let mean = |metric| bar.mean_and_peak(metric).map_or(0.0, |[mean, _]| mean);
        let mut layers: Vec<f64> = self.tasks.iter().map(|&task| bar.in_task(task)).collect();
        layers.extend([(mean(Metric::Compute) - layers.iter().sum::<f64>()).max(0.0), mean(Metric::Mpi)]);
        layers
    }
}
