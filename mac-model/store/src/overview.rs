//! All ranks together, window by window. It is summed as frames arrive, so its resolution and its cost
//! do not depend on the number of ranks.

use rankscope_model::basis::Basis;
use rankscope_model::frame::{Axis, Frame, StepRange, WorstStep};
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::table::{Bounds, Max, Merge, Table};
use rankscope_model::time_category::{TimeCategory, time_by_category};
use rankscope_model::timeline::{Timeline, TimelineItem};

/// In rows, for each axis.
const BUDGET: usize = 150_000;

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    sum: f64,
    samples: u64,
    /// The highest rank's value. Where windows have been joined, the mean of theirs; of a gauge, the highest.
    peak: f64,
}

/// Only rows of one frame meet here, and those differ.
impl Merge for Tally {
    fn merge(&mut self, _: &Self) {}
}

#[derive(Clone, Debug)]
pub struct OverviewBin {
    pub range: StepRange,
    pub step_numbers: Bounds<i64>,
    pub worst: Max<Option<WorstStep>>,
    /// The rank that computes most; where windows have been joined, in the most uneven of them.
    pub busiest_rank: u32,
    steps: u64,
    elapsed_ns: u64,
    /// Compute time in each task, and in none inside it.
    tasks: Table<SymbolId, u64>,
    metrics: Table<Metric, Tally>,
}

impl OverviewBin {
    /// One rank's share.
    pub fn from_frame(symbols: &Symbols, rank: u32, frame: &Frame) -> Self {
        let Frame { range: window, data: activity } = frame;
        let divisor = Basis::for_axis(window.axis).divisor_for(activity);
        let tally = |(metric, sum): (Metric, f64)| {
            (metric, Tally { sum, samples: 1, peak: if metric.is_gauge() { sum } else { sum / divisor } })
        };
        let task = |(piece, ns)| if let TimeCategory::Task(task) = piece { Some((task, ns)) } else { None };
        Self {
            range: *window,
            step_numbers: Bounds(frame.step_numbers()),
            worst: activity.steps.worst,
            busiest_rank: rank,
            steps: activity.steps.count,
            elapsed_ns: activity.elapsed_ns,
            tasks: time_by_category(symbols, activity).filter_map(task).collect(),
            metrics: Metric::amounts(symbols, rank, activity).into_iter().map(tally).collect(),
        }
    }

    /// A part of a step says nothing of a rank's time per step, so the peaks are those of the `whole`,
    /// once there is one.
    pub fn with_peaks_of(mut self, whole: Option<&Self>) -> Self {
        self.metrics.iter_mut().filter(|(metric, _)| !metric.is_gauge()).for_each(|row| row.1.peak = 0.0);
        for (metric, tally) in whole.iter().flat_map(|whole| whole.metrics.iter()) {
            if !metric.is_gauge() {
                self.metrics.row(*metric).peak = tally.peak;
            }
        }
        self
    }

    /// A copy with no other tasks and metrics than these.
    pub fn narrowed(&self, tasks: &[SymbolId], metrics: &[Metric]) -> Self {
        Self {
            tasks: tasks.iter().filter_map(|id| Some((*id, *self.tasks.get(id)?))).collect(),
            metrics: metrics.iter().filter_map(|key| Some((*key, *self.metrics.get(key)?))).collect(),
            ..*self
        }
    }

    fn divisor(&self) -> f64 {
        Basis::for_axis(self.range.axis).divisor(self.steps, self.elapsed_ns)
    }

    pub fn tasks(&self) -> &Table<SymbolId, u64> {
        &self.tasks
    }

    /// The mean rank's compute time in a task itself, per step or per second.
    pub fn in_task(&self, task: SymbolId) -> f64 {
        self.tasks.get(&task).map_or(0.0, |&ns| ns as f64 / self.divisor())
    }

    /// The mean rank's time for a step, or a second on ticks.
    pub fn step_ns(&self) -> f64 {
        self.elapsed_ns as f64 / self.divisor()
    }

    /// The mean rank's value of each metric that it has.
    pub fn means(&self) -> impl Iterator<Item = (Metric, f64)> {
        self.metrics.iter().filter_map(|(&metric, _)| Some((metric, self.mean_and_peak(metric)?[0])))
    }

    /// The mean and the highest rank's value. `None` for a gauge that was not sampled.
    pub fn mean_and_peak(&self, metric: Metric) -> Option<[f64; 2]> {
        let tally = self.metrics.get(&metric).copied();
        if metric.is_gauge() {
            return tally.map(|tally| [tally.sum / tally.samples as f64, tally.peak]);
        }
        let Tally { sum, peak, .. } = tally.unwrap_or_default();
        Some([sum / self.divisor(), peak.max(sum / self.divisor())])
    }
}

impl TimelineItem for OverviewBin {
    fn range(&self) -> StepRange {
        self.range
    }

    fn weight(&self) -> usize {
        4 + self.tasks.len() + self.metrics.len()
    }

    fn merge_with(&mut self, other: &Self) {
        let peak = |column: &Self| column.metrics.get(&Metric::Compute).map_or(0.0, |tally| tally.peak);
        if peak(other) > peak(self) {
            self.busiest_rank = other.busiest_rank;
        }
        let (own, theirs) = (self.range, other.range);
        let in_turn = own.end <= theirs.start || theirs.end <= own.start;
        let share = own.width() as f64 / (own.width() as f64 + theirs.width() as f64);
        let is_averaged = |metric: &Metric| in_turn && !metric.is_gauge();
        self.metrics.iter_mut().filter(|(metric, _)| is_averaged(metric)).for_each(|row| row.1.peak *= share);
        for (metric, tally) in other.metrics.iter() {
            let row = self.metrics.row(*metric);
            row.peak = match row.samples {
                _ if is_averaged(metric) => row.peak + tally.peak * (1.0 - share),
                0 if metric.is_gauge() => tally.peak,
                _ => row.peak.max(tally.peak),
            };
            row.sum += tally.sum;
            row.samples += tally.samples;
        }
        (self.range.start, self.range.end) = (own.start.min(theirs.start), own.end.max(theirs.end));
        self.step_numbers.merge(&other.step_numbers);
        self.worst.merge(&other.worst);
        self.steps.merge(&other.steps);
        self.elapsed_ns.merge(&other.elapsed_ns);
        self.tasks.merge(&other.tasks);
    }
}

#[derive(Debug, Default)]
pub struct Overview {
    ticks: Timeline<OverviewBin>,
    steps: Timeline<OverviewBin>,
    /// The weight that the last coarsening could not get below.
    irreducible: usize,
}

impl Overview {
    pub fn bins(&self, axis: Axis) -> &Timeline<OverviewBin> {
        if axis == Axis::Tick { &self.ticks } else { &self.steps }
    }

    pub fn add(&mut self, column: OverviewBin) {
        let columns = if column.range.axis == Axis::Tick { &mut self.ticks } else { &mut self.steps };
        let newest = column.range.end;
        columns.insert(column);
        if columns.weight() > BUDGET.max(self.irreducible * 3 / 2) {
            columns.coarsen(BUDGET * 2 / 3, &[newest]);
            self.irreducible = columns.weight();
        }
    }
}
