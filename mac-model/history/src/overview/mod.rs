//! The overview: a summary of all ranks over time, from which the timeline of steps and its charts are drawn.
//!
//! The summary is updated as each frame (what one rank did over a range of steps) arrives, so its resolution and
//! the cost of drawing it do not depend on the number of ranks. It consists of bins, which each cover a range of
//! steps or of 10 ms ticks. A task is a named, timed region of the application.

mod regroup;

use rankscope_model::basis::Basis;
use rankscope_model::frame::{Axis, Frame, StepRange, WorstStep};
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::table::{Bounds, Max, Merge, Table};
use rankscope_model::time_category::{TimeCategory, inclusive, time_by_category};
use rankscope_model::timeline::{Timeline, TimelineItem};
use serde::{Deserialize, Serialize};

use crate::packed_tasks::{PackedTasks, TaskStats};

/// The budget for the bins of each axis, in table rows.
const MAX_WEIGHT: usize = 150_000;

/// One metric over all ranks in a bin.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct MetricStats {
    /// The sum of the frames' totals, or of their means for a gauge.
    sum: f64,
    /// The number of frames in `sum`.
    samples: u64,
    /// The highest rank's value. When consecutive bins merge, it is the mean of their peaks, or for a gauge the
    /// highest.
    peak: f64,
}

/// `Table` needs this trait to be built from rows. Nothing is ever merged, because a frame has each metric once.
impl Merge for MetricStats {
    fn merge(&mut self, _: &Self) {}
}

/// Returns whether a frame in which this many `steps` ended has all the work of its `range`. Otherwise it is a piece
/// of a long step. `is_final` marks a rank's last frame.
pub(crate) fn is_whole(range: StepRange, steps: u64, is_final: bool) -> bool {
    range.axis == Axis::Tick || steps >= range.width() || (is_final && steps > 0)
}

/// What all ranks did over one range of steps or ticks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OverviewBin {
    /// The steps or ticks that the bin covers.
    pub range: StepRange,
    /// The first and last step number as users see them.
    pub step_numbers: Bounds<i64>,
    /// The slowest step of any rank.
    pub worst: Max<Option<WorstStep>>,
    /// The rank with the most compute time. When consecutive bins merge, the rank from the bin with the higher peak
    /// is kept.
    pub busiest_rank: u32,
    /// This and the next field are sums over the ranks.
    steps: u64,
    elapsed_ns: u64,
    tasks: PackedTasks,
    /// The metrics other than tasks.
    metrics: Table<Metric, MetricStats>,
}

impl OverviewBin {
    /// Returns what one `frame` of `rank` adds to the overview. If the frame is a further piece of a long step,
    /// `merged` is the sum of the pieces so far. `is_final` marks the rank's last frame.
    pub(crate) fn new(
        symbols: &Symbols,
        rank: u32,
        frame: &Frame,
        merged: Option<&Frame>,
        is_final: bool,
    ) -> Self {
        let (bin, Frame { range, data }) = (Self::from_frame(symbols, rank, frame), merged.unwrap_or(frame));
        match merged {
            _ if !is_whole(*range, data.steps.count, is_final) => bin.with_peaks_of(None),
            Some(whole) => bin.with_peaks_of(Some(&Self::from_frame(symbols, rank, whole))),
            None => bin,
        }
    }

    fn from_frame(symbols: &Symbols, rank: u32, frame: &Frame) -> Self {
        let Frame { range, data } = frame;
        let divisor = Basis::for_axis(range.axis).divisor_for(data);
        let stats = |(metric, sum): (Metric, f64)| {
            (
                metric,
                MetricStats { sum, samples: 1, peak: if metric.is_gauge() { sum } else { sum / divisor } },
            )
        };
        let task =
            |(category, ns)| if let TimeCategory::Task(task) = category { Some((task, ns)) } else { None };
        let mut compute = time_by_category(symbols, data).map_while(task).peekable();
        let tasks = inclusive(symbols, &data.tasks).into_iter().map(|(task, time)| {
            while compute.next_if(|row| row.0 < task).is_some() {}
            let compute_ns = compute.next_if(|row| row.0 == task).map_or(0, |row| row.1);
            let total_ns = time.total_ns();
            (task, TaskStats { compute_ns, total_ns, peak_ns: (total_ns as f64 / divisor) as f32 })
        });
        Self {
            range: *range,
            step_numbers: Bounds(frame.step_numbers()),
            worst: data.steps.worst,
            busiest_rank: rank,
            steps: data.steps.count,
            elapsed_ns: data.elapsed_ns,
            tasks: PackedTasks::new(tasks),
            metrics: Metric::amounts_except_tasks(symbols, rank, data).into_iter().map(stats).collect(),
        }
    }

    /// Replaces the peaks by the peaks of `whole`, the bin of the complete step, or by zero until that step has
    /// ended. This is for a bin that holds a part of a long step, which says nothing about the rank's time per
    /// step. Gauges keep their peaks.
    fn with_peaks_of(mut self, whole: Option<&Self>) -> Self {
        self.metrics.iter_mut().filter(|(metric, _)| !metric.is_gauge()).for_each(|row| row.1.peak = 0.0);
        for (metric, stats) in whole.iter().flat_map(|whole| whole.metrics.iter()) {
            if !metric.is_gauge() {
                self.metrics.row(*metric).peak = stats.peak;
            }
        }
        let no_tasks = PackedTasks::default();
        let tasks = whole.map_or(&no_tasks, |whole| &whole.tasks);
        self.tasks = self.tasks.combined(tasks, |own, whole| TaskStats { peak_ns: whole.peak_ns, ..own });
        self
    }

    /// Returns a copy with only these tasks and metrics.
    pub fn narrowed(&self, tasks: &[SymbolId], metrics: &[Metric]) -> Self {
        let is_kept = |task| tasks.contains(&task) || metrics.contains(&Metric::Task(task));
        Self {
            tasks: PackedTasks::new(self.tasks.rows().filter(|row| is_kept(row.0))),
            metrics: metrics.iter().filter_map(|key| Some((*key, *self.metrics.get(key)?))).collect(),
            ..*self
        }
    }

    fn divisor(&self) -> f64 {
        Basis::for_axis(self.range.axis).divisor(self.steps, self.elapsed_ns)
    }

    /// Returns the compute nanoseconds of all ranks in each task that has any, excluding nested tasks.
    pub fn tasks(&self) -> impl Iterator<Item = (SymbolId, u64)> {
        self.tasks.rows().map(|(task, stats)| (task, stats.compute_ns)).filter(|row| row.1 > 0)
    }

    /// Returns the compute time in `task` per step or per second, averaged over the ranks. Nested tasks are
    /// excluded.
    pub fn in_task(&self, task: SymbolId) -> f64 {
        self.tasks.get(task).compute_ns as f64 / self.divisor()
    }

    /// Returns the time per step, averaged over the ranks. On the axis of ticks it is one second.
    pub fn step_ns(&self) -> f64 {
        self.elapsed_ns as f64 / self.divisor()
    }

    /// Returns the mean over the ranks of each metric in the bin.
    pub fn means(&self) -> impl Iterator<Item = (Metric, f64)> {
        let tasks = self.tasks.rows().map(|(task, _)| Metric::Task(task));
        let metrics = self.metrics.iter().map(|(&metric, _)| metric).chain(tasks);
        metrics.filter_map(|metric| Some((metric, self.mean_and_peak(metric)?[0])))
    }

    /// Returns the mean over the ranks and the highest rank's value, or `None` for a gauge that was not sampled.
    pub fn mean_and_peak(&self, metric: Metric) -> Option<[f64; 2]> {
        let stats = match metric {
            Metric::Task(task) => {
                let TaskStats { total_ns, peak_ns, .. } = self.tasks.get(task);
                Some(MetricStats { sum: total_ns as f64, samples: 1, peak: peak_ns.into() })
            }
            _ => self.metrics.get(&metric).copied(),
        };
        if metric.is_gauge() {
            return stats.map(|stats| [stats.sum / stats.samples as f64, stats.peak]);
        }
        let MetricStats { sum, peak, .. } = stats.unwrap_or_default();
        Some([sum / self.divisor(), peak.max(sum / self.divisor())])
    }
}

impl TimelineItem for OverviewBin {
    fn range(&self) -> StepRange {
        self.range
    }

    fn weight(&self) -> usize {
        // A task has its compute time and its total time.
        4 + 2 * self.tasks.len() + self.metrics.len()
    }

    fn merge_with(&mut self, other: &Self) {
        let peak = |bin: &Self| bin.metrics.get(&Metric::Compute).map_or(0.0, |stats| stats.peak);
        if peak(other) > peak(self) {
            self.busiest_rank = other.busiest_rank;
        }
        let (own, theirs) = (self.range, other.range);
        // The two bins are either other ranks over the same steps, or all ranks over consecutive steps.
        let are_consecutive = own.end <= theirs.start || theirs.end <= own.start;
        let share = own.width() as f64 / (own.width() as f64 + theirs.width() as f64);
        let is_averaged = |metric: &Metric| are_consecutive && !metric.is_gauge();
        self.metrics.iter_mut().filter(|(metric, _)| is_averaged(metric)).for_each(|row| row.1.peak *= share);
        let merge = |metric: &Metric, row: &mut MetricStats, stats: &MetricStats| {
            row.peak = match row.samples {
                _ if is_averaged(metric) => row.peak + stats.peak * (1.0 - share),
                0 if metric.is_gauge() => stats.peak,
                _ => row.peak.max(stats.peak),
            };
            if !(are_consecutive && metric.is_maximum()) {
                row.sum += stats.sum;
                row.samples = row.samples.saturating_add(stats.samples);
            } else if row.samples == 0 || stats.sum / stats.samples as f64 > row.sum / row.samples as f64 {
                (row.sum, row.samples) = (stats.sum, stats.samples);
            }
        };
        other.metrics.iter().for_each(|(metric, stats)| merge(metric, self.metrics.row(*metric), stats));
        (self.range.start, self.range.end) = (own.start.min(theirs.start), own.end.max(theirs.end));
        self.step_numbers.merge(&other.step_numbers);
        self.worst.merge(&other.worst);
        self.steps.merge(&other.steps);
        self.elapsed_ns.merge(&other.elapsed_ns);
        self.tasks = self.tasks.combined(&other.tasks, |own, theirs| TaskStats {
            compute_ns: own.compute_ns.saturating_add(theirs.compute_ns),
            total_ns: own.total_ns.saturating_add(theirs.total_ns),
            peak_ns: match are_consecutive {
                true => own.peak_ns * share as f32 + theirs.peak_ns * (1.0 - share) as f32,
                false => own.peak_ns.max(theirs.peak_ns),
            },
        });
    }
}

/// The bins of a whole run. Old bins are merged to stay within a budget.
#[derive(Debug, Default)]
pub struct Overview {
    /// The bins, indexed by [`Axis`].
    by_axis: [Timeline<OverviewBin>; 2],
    /// The weight that the last coarsening could not get below. Coarsening is not tried again until well above it.
    irreducible_weight: usize,
    /// Whether the budget is ignored until the next call of [`Self::trim`].
    is_held: bool,
}

impl Overview {
    /// Returns the bins on one axis.
    pub fn bins(&self, axis: Axis) -> &Timeline<OverviewBin> {
        &self.by_axis[axis as usize]
    }

    /// Adds a bin, merging it with those that it overlaps, and keeps the overview within its budget.
    pub(crate) fn add(&mut self, bin: OverviewBin) {
        let StepRange { axis, end, .. } = bin.range;
        self.insert(bin);
        if !self.is_held {
            self.trim_axis(axis, end);
        }
    }

    /// Returns whether [`Self::hold`] is in force.
    pub fn is_held(&self) -> bool {
        self.is_held
    }

    /// Ignores the budget until [`Self::trim`] is called. This is for bins that arrive rank by rank and not step by
    /// step, because the highest rank's value in a step cannot be found once some ranks' steps have been merged.
    pub fn hold(&mut self) {
        self.is_held = true;
    }

    /// Works as [`Self::add`] does, but ignores the budget.
    pub(crate) fn insert(&mut self, bin: OverviewBin) {
        self.by_axis[bin.range.axis as usize].insert(bin);
    }

    /// Adds the bins of other ranks, and ignores the budget.
    pub fn absorb(&mut self, other: Self) {
        for (own, other) in self.by_axis.iter_mut().zip(other.by_axis) {
            // Inserting in order of position never has to move the later bins.
            let mut bins = std::mem::take(own).into_frames();
            bins.extend(other.into_frames());
            bins.sort_by_key(|bin| bin.range.start);
            bins.into_iter().for_each(|bin| own.insert(bin));
        }
    }

    /// Merges old bins if the overview is over its budget.
    pub fn trim(&mut self) {
        self.is_held = false;
        for axis in [Axis::Tick, Axis::Step] {
            self.trim_axis(axis, self.bins(axis).frames().last().map_or(0, |bin| bin.range.end));
        }
    }

    fn trim_axis(&mut self, axis: Axis, newest: u64) {
        let bins = &mut self.by_axis[axis as usize];
        if bins.weight() > MAX_WEIGHT.max(self.irreducible_weight * 3 / 2) {
            bins.coarsen(MAX_WEIGHT * 2 / 3, &[newest]);
            self.irreducible_weight = bins.weight();
        }
    }
}
