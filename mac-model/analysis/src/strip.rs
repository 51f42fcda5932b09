//! The run over time, as bars.

use std::ops::Range;

use rankscope_model::metric::Metric;
use rankscope_model::symbols::Id;
use rankscope_model::table::{Table, total};
use rankscope_model::timeline::Span;
use rankscope_store::overview::Column;
use rankscope_store::run::Run;

pub struct Strip {
    /// The costliest, in the order in which the run first named them, so that their colours hold still.
    pub tasks: Vec<Id>,
    /// As fine as the run's overview has them.
    pub columns: Vec<Column>,
}

impl Strip {
    /// Up to position `end`, with the `most_tasks` costliest tasks, compute and MPI time, and these `charts`.
    pub fn of(run: &Run, end: u64, most_tasks: usize, charts: &[Metric]) -> Self {
        let columns = run.overview.columns(run.axis()).overlapping(&(0..end));
        let totals: Table<Id, u64> = total(columns.iter().map(Column::tasks));
        let mut tasks: Vec<(Id, u64)> = totals.into_iter().collect();
        tasks.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        let mut tasks: Vec<Id> = tasks.into_iter().take(most_tasks).map(|(task, _)| task).collect();
        tasks.sort();
        let metrics = [charts, &[Metric::Compute, Metric::Mpi]].concat();
        Self { columns: columns.iter().map(|column| column.narrowed(&tasks, &metrics)).collect(), tasks }
    }

    pub fn positions(&self) -> Option<Range<u64>> {
        Some(self.columns.first()?.window.start..self.columns.last()?.window.end)
    }

    /// The width that cuts `positions` into at most `most` aligned bars.
    pub fn bar_width(positions: &Range<u64>, most: u64) -> u64 {
        (positions.end - positions.start).div_ceil(most.max(1)).checked_next_power_of_two().unwrap_or(1 << 63)
    }

    /// Bars of `width` that cover `positions`. One is wider where the recording is coarser.
    pub fn bars(&self, positions: &Range<u64>, width: u64) -> Vec<Column> {
        let aligned = positions.start / width * width..positions.end.div_ceil(width).saturating_mul(width);
        let mut bars: Vec<Column> = Vec::new();
        for column in &self.columns[self.columns.partition_point(|it| it.window.end <= aligned.start)..] {
            match bars.last_mut() {
                _ if column.window.start >= aligned.end => break,
                Some(bar) if column.window.start / width <= (bar.window.end - 1) / width => {
                    bar.absorb(column)
                }
                _ => bars.push(column.clone()),
            }
        }
        bars
    }

    /// A bar's mean nanoseconds: one for each of [`Self::tasks`], then other compute, then MPI.
    pub fn layers(&self, bar: &Column) -> Vec<f64> {
        let mean = |metric| bar.mean_and_peak(metric).map_or(0.0, |[mean, _]| mean);
        let mut layers: Vec<f64> = self.tasks.iter().map(|&task| bar.in_task(task)).collect();
        layers.extend([(mean(Metric::Compute) - layers.iter().sum::<f64>()).max(0.0), mean(Metric::Mpi)]);
        layers
    }
}
