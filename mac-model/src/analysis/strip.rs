//! The run over time, as stacked bars.

use super::breakdown::{Piece, pieces};
use crate::frame::{Axis, Frame, Window};
use crate::run::Run;
use crate::slice::Basis;
use crate::symbols::Id;
use crate::table::{Bounds, Merge, Table};

#[derive(Clone, Debug, PartialEq)]
pub struct Bar {
    pub window: Window,
    pub numbers: Option<(i64, i64)>,
    /// Mean nanoseconds over ranks: one for each of [`Strip::tasks`], then other compute, then MPI.
    pub layers: Vec<f64>,
    /// The compute time of the rank that had most.
    pub busiest: f64,
}

pub struct Strip {
    pub tasks: Vec<Id>,
    pub bars: Vec<Bar>,
    pub basis: Basis,
    /// The steps or ticks in a bar. A bar is wider where the recording is coarser.
    pub bar_width: u64,
}

impl Strip {
    /// At most about `most_bars` bars up to position `end`, with the `most_tasks` costliest tasks apart.
    pub fn of(run: &Run, end: u64, most_bars: u64, most_tasks: usize) -> Self {
        let axis = run.axis();
        let basis = if axis == Axis::Step { Basis::PerStep } else { Basis::PerSecond };
        let tasks = costliest_tasks(run, most_tasks);
        let bar_width = end.div_ceil(most_bars.max(1)).checked_next_power_of_two().unwrap_or(1 << 63);
        let bar = |window: Window| {
            let mut bar = Bar { window, numbers: None, layers: vec![0.0; tasks.len() + 2], busiest: 0.0 };
            let (mut numbers, mut ranks) = (Bounds::default(), 0.0);
            for history in run.ranks.values() {
                let frames = history.timeline(axis).overlapping(&window.positions());
                if frames.is_empty() {
                    continue;
                }
                let sum = |of: &dyn Fn(&Frame) -> u64| frames.iter().map(of).fold(0, u64::saturating_add);
                let divisor =
                    basis.divisor(sum(&|f| f.activity.steps.count), sum(&|f| f.activity.elapsed_ns));
                let compute = sum(&|f| f.activity.compute_ns()) as f64 / divisor;
                let mut other = compute;
                let pieces: Table<Piece, u64> =
                    frames.iter().flat_map(|frame| pieces(&run.symbols, &frame.activity)).collect();
                for (layer, task) in bar.layers.iter_mut().zip(&tasks) {
                    let time = pieces.get(&Piece::Task(*task)).copied().unwrap_or(0);
                    *layer += time as f64 / divisor;
                    other -= time as f64 / divisor;
                }
                bar.layers[tasks.len()] += other.max(0.0);
                bar.layers[tasks.len() + 1] += sum(&|f| f.activity.mpi_ns) as f64 / divisor;
                bar.busiest = bar.busiest.max(compute);
                frames.iter().for_each(|frame| numbers.merge(&Bounds(frame.numbers())));
                ranks += 1.0;
            }
            bar.layers.iter_mut().for_each(|layer| *layer /= ranks);
            bar.numbers = numbers.0;
            bar
        };
        let bars = windows(run, end, bar_width).into_iter().map(bar).collect();
        Self { tasks, bars, basis, bar_width }
    }
}

/// In the order in which the run first named them, so that their colours hold still.
fn costliest_tasks(run: &Run, most: usize) -> Vec<Id> {
    let rows = run.ranks.values().flat_map(|history| history.total.tasks.iter());
    let timed = rows.filter(|&(&task, _)| !run.symbols.is_reported(task));
    let totals: Table<Id, u64> = timed.map(|(&task, time)| (task, time.compute_ns)).collect();
    let mut tasks: Vec<(Id, u64)> = totals.iter().map(|(&task, &ns)| (task, ns)).collect();
    tasks.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
    tasks.truncate(most);
    tasks.sort();
    tasks.into_iter().map(|(task, _)| task).collect()
}

/// Aligned windows of `width`, joined wherever a frame of some rank straddles them.
fn windows(run: &Run, end: u64, width: u64) -> Vec<Window> {
    let axis = run.axis();
    let frames = run.ranks.values().flat_map(|history| history.timeline(axis).overlapping(&(0..end)));
    let mut windows: Vec<Window> = frames.map(|frame| frame.window).collect();
    windows.sort_by_key(|window| window.start);
    windows.dedup_by(|next, kept| {
        let joins = next.start / width <= (kept.end - 1) / width;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
    windows
}
