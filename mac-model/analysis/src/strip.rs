//! The run over time, as bars.

use std::ops::Range;

use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Table, total};
use rankscope_model::timeline::TimelineItem;
use rankscope_store::overview::OverviewBin;
use rankscope_store::run::Run;

pub struct Strip {
    /// The costliest, in the order in which the run first named them, so that their colours hold still.
    pub tasks: Vec<SymbolId>,
    /// As fine as the run's overview has them.
    pub bins: Vec<OverviewBin>,
}

impl Strip {
    /// Up to position `end`, with the `most_tasks` costliest tasks, compute and MPI time, and these `charts`.
    pub fn new(run: &Run, end: u64, most_tasks: usize, charts: &[Metric]) -> Self {
        let columns = run.overview.bins(run.axis()).overlapping(&(0..end));
        let totals: Table<SymbolId, u64> = total(columns.iter().map(OverviewBin::tasks));
        let mut tasks: Vec<(SymbolId, u64)> = totals.into_iter().collect();
        tasks.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        let mut tasks: Vec<SymbolId> = tasks.into_iter().take(most_tasks).map(|(task, _)| task).collect();
        tasks.sort();
        let metrics = [charts, &[Metric::Compute, Metric::Mpi]].concat();
        Self { bins: columns.iter().map(|column| column.narrowed(&tasks, &metrics)).collect(), tasks }
    }

    pub fn positions(&self) -> Option<Range<u64>> {
        Some(self.bins.first()?.range.start..self.bins.last()?.range.end)
    }

    /// The width that cuts `positions` into at most `most` aligned bars.
    pub fn bar_width(positions: &Range<u64>, most: u64) -> u64 {
        (positions.end - positions.start).div_ceil(most.max(1)).checked_next_power_of_two().unwrap_or(1 << 63)
    }

    /// Bars of `width` that cover `positions`. One is wider where the recording is coarser.
    pub fn bars(&self, positions: &Range<u64>, width: u64) -> Vec<OverviewBin> {
        let aligned = positions.start / width * width..positions.end.div_ceil(width).saturating_mul(width);
        let mut bars: Vec<OverviewBin> = Vec::new();
        for column in &self.bins[self.bins.partition_point(|it| it.range.end <= aligned.start)..] {
            match bars.last_mut() {
                _ if column.range.start >= aligned.end => break,
                Some(bar) if column.range.start / width <= (bar.range.end - 1) / width => {
                    bar.merge_with(column)
                }
                _ => bars.push(column.clone()),
            }
        }
        bars
    }

    /// A bar's mean nanoseconds: one for each of [`Self::tasks`], then other compute, then MPI.
    pub fn layers(&self, bar: &OverviewBin) -> Vec<f64> {
        let mean = |metric| bar.mean_and_peak(metric).map_or(0.0, |[mean, _]| mean);
        let mut layers: Vec<f64> = self.tasks.iter().map(|&task| bar.in_task(task)).collect();
        layers.extend([(mean(Metric::Compute) - layers.iter().sum::<f64>()).max(0.0), mean(Metric::Mpi)]);
        layers
    }
}
