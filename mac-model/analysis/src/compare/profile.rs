//! Reduces a run to the figures that a comparison needs. A profile is small, so that hundreds fit in memory.
//!
//! Times are kept for each *part*: the whole step, compute, MPI, each task and each MPI function. Their
//! course over the steps comes from the run's overview, whose bins each summarise all ranks over one or more
//! steps. A slice is a range of steps, with each rank's measurements summed over it. A task is a named, timed
//! region of the application.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::steps::StepSource;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::time_category::{TimeCategory, time_by_category};
use rankscope_store::overview::OverviewBin;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::counts::Counts;
use super::entry::{EntryKind, ProfileEntry};
use super::functions::FunctionTimes;
use super::series::{MAX_BINS, Series};

/// The reason why a run cannot be compared.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    /// No rank recorded any time.
    #[error("no time was recorded; the job may have been killed as it started")]
    Empty,
    /// The run has neither steps nor an end.
    #[error("it has no steps and did not finish, so it has no time to compare")]
    Unfinished,
    /// The run, or the selected range, has no complete step after the first.
    #[error("no whole step is left once the first, which holds the set-up, is left out")]
    NoWholeStep,
}

/// One part's time, in nanoseconds per step, or in total for a run without steps.
#[derive(Clone, Debug, Default)]
pub(super) struct EntryTime {
    /// The mean over the ranks, from step to step.
    pub series: Series,
    /// The rank that spent the most time, and that time.
    pub peak: (u32, f64),
    /// The mean in each repeat of the run, if the profile is that of several.
    pub repeats: Vec<f64>,
}

/// The times and counts of one run.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The name under which the run is shown.
    pub name: String,
    /// The name of the executable.
    pub program: String,
    /// The number of ranks.
    pub ranks: u32,
    /// False if the job is still running or was killed.
    pub complete: bool,
    /// The number of steps that the counts were divided by, or `None` for a run without steps.
    pub steps: Option<u64>,
    /// The range of the timeline that the times cover, or `None` for the whole run.
    pub timed: Option<Range<u64>>,
    /// The time of each part.
    pub(super) times: BTreeMap<ProfileEntry, EntryTime>,
    /// The mean time in MPI inside each task, keyed by the task's name.
    pub(super) mpi_in_tasks: BTreeMap<String, f64>,
    /// The sampled time in each function.
    pub(super) functions: FunctionTimes,
    /// The figures that do not depend on timing.
    pub counts: Counts,
    /// The number of runs whose mean this is.
    pub repeats: usize,
    /// The rank that waited longest for a CPU, and that time.
    pub(super) cpu_wait: (u32, f64),
    /// Whether the steps were inferred.
    pub(super) has_inferred_steps: bool,
    /// For a finished run with steps, its profile in total.
    pub(super) in_total: Option<Box<Profile>>,
}

/// A part, identified by this run's symbol ids, which are quicker to sum by than names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Whole(EntryKind),
    Symbol(SymbolId),
}

type Amounts = BTreeMap<Key, f64>;

impl Profile {
    /// Builds the profile of `slice`, which is the whole run or the range that the user selected.
    pub fn new(name: String, run: &Run, slice: &Slice) -> Result<Self, ProfileError> {
        let has_end = run.complete || slice.range.is_some();
        let in_total = || Self::with_bins(name.clone(), run, slice, &[]);
        match run.axis() {
            _ if slice.ranks.values().all(|own| own.elapsed_ns == 0) => Err(ProfileError::Empty),
            Axis::Step => {
                let in_total = has_end.then(|| in_total().into());
                Ok(Self { in_total, ..Self::with_bins(name.clone(), run, slice, whole_steps(run, slice)?) })
            }
            Axis::Tick if has_end => Ok(in_total()),
            Axis::Tick => Err(ProfileError::Unfinished),
        }
    }

    /// Builds the profile per step over these bins of the overview, or in total if there are none.
    fn with_bins(name: String, run: &Run, slice: &Slice, bins: &[OverviewBin]) -> Self {
        let (symbols, has_steps) = (&run.symbols, !bins.is_empty());
        let timed = bins.first().zip(bins.last()).map(|(a, b)| a.range.start..b.range.end);
        let timed = timed.or(slice.range.map(|range| range.positions()));
        let steps = slice.ranks.values().map(|own| own.steps.count).max().filter(|_| has_steps);
        let mut profile = Self {
            name,
            program: run.program().into(),
            ranks: run.launch.ranks,
            complete: run.complete,
            steps,
            timed,
            times: BTreeMap::new(),
            mpi_in_tasks: BTreeMap::new(),
            functions: FunctionTimes::default(),
            counts: Counts::new(symbols, slice, steps.unwrap_or(1)),
            repeats: 1,
            cpu_wait: (0, 0.0),
            has_inferred_steps: run.step_source() == Some(StepSource::Inferred),
            in_total: None,
        };
        let mut times = profile.over_steps(symbols, bins);
        let timed_slice = profile.slice(run);
        profile.over_ranks(symbols, &timed_slice, &mut times);
        profile.functions = FunctionTimes::new(symbols, &timed_slice);
        let part = |key| match key {
            Key::Whole(kind) => Some(ProfileEntry { kind, names: Vec::new() }),
            Key::Symbol(id) => ProfileEntry::from_symbol(symbols, id),
        };
        profile.times = times.into_iter().filter_map(|(key, time)| Some((part(key)?, time))).collect();
        profile
    }

    /// Returns the slice of `run` that the times cover. `run` must be the one that this profile was built
    /// from.
    pub fn slice(&self, run: &Run) -> Slice {
        let slice =
            self.timed.clone().map_or_else(|| Slice::whole(run), |positions| Slice::at(run, positions));
        // A slice without a range gives totals.
        Slice { range: slice.range.filter(|_| self.steps.is_some()), ..slice }
    }

    /// Returns a part's mean time, or 0 if the run lacks it.
    pub fn mean(&self, part: &ProfileEntry) -> f64 {
        self.times.get(part).map_or(0.0, |time| time.series.mean())
    }

    /// Returns the rank that spent the most time in a part, and that time.
    pub fn peak(&self, part: &ProfileEntry) -> (u32, f64) {
        self.times.get(part).map_or((0, 0.0), |time| time.peak)
    }

    /// Returns a part's time from step to step, which is all zeros if the run lacks it.
    pub fn series(&self, part: &ProfileEntry) -> Series {
        let bins = self.times.get(&ProfileEntry::ALL).map_or(0, |all| all.series.0.len());
        self.times.get(part).map_or_else(|| Series::zeros(bins), |time| time.series.clone())
    }

    /// Builds each part's series from the overview's bins.
    fn over_steps(&self, symbols: &Symbols, bins: &[OverviewBin]) -> BTreeMap<Key, EntryTime> {
        let mut times = BTreeMap::new();
        let all = bins.iter().map(|bin| bin.range.width() as f64).sum::<f64>();
        let (length, mut done) = (bins.len().min(MAX_BINS), 0.0);
        for bin in bins {
            let span = done / all..(done + bin.range.width() as f64) / all;
            done += bin.range.width() as f64;
            let tasks = bin.tasks().map(|(task, _)| (task, bin.in_task(task)));
            for (key, ns) in amounts(symbols, bin.means(), tasks) {
                let empty = || EntryTime { series: Series::zeros(length), ..EntryTime::default() };
                times.entry(key).or_insert_with(empty).series.add(&span, ns);
            }
        }
        times
    }

    /// Adds each part's busiest rank to `times`, and in a run without steps its mean too. Fills in
    /// `mpi_in_tasks`.
    fn over_ranks(&mut self, symbols: &Symbols, slice: &Slice, times: &mut BTreeMap<Key, EntryTime>) {
        let mut in_mpi: BTreeMap<SymbolId, f64> = BTreeMap::new();
        // A rank that ended no step in this range has nothing to divide its time by, so it is left out.
        let (is_total, cpu_wait) = (self.steps.is_none(), metrics::counter(symbols, metrics::CPU_WAIT));
        let counted = || slice.ranks.iter().filter(|(_, own)| is_total || own.steps.count > 0);
        let ranks = counted().count() as f64;
        for (&rank, data) in counted() {
            let divisor = slice.basis().divisor_for(data);
            let cpu_wait_ns =
                cpu_wait.and_then(|id| data.counters.get(&id)).map_or(0.0, |&ns| ns as f64 / divisor);
            if cpu_wait_ns > self.cpu_wait.1 {
                self.cpu_wait = (rank, cpu_wait_ns);
            }
            for (key, ns) in rank_amounts(symbols, data) {
                if is_total {
                    let empty = || EntryTime { series: Series::zeros(1), ..EntryTime::default() };
                    times.entry(key).or_insert_with(empty).series.0[0] += ns / ranks;
                }
                if let Some(time) = times.get_mut(&key).filter(|time| ns / divisor > time.peak.1) {
                    time.peak = (rank, ns / divisor);
                }
            }
            for (&task, time) in data.tasks.iter().filter(|(_, time)| time.mpi_ns > 0) {
                *in_mpi.entry(task).or_default() += time.mpi_ns as f64 / divisor / ranks;
            }
        }
        self.mpi_in_tasks = in_mpi.into_iter().map(|(task, ns)| (symbols.name(task), ns)).collect();
    }
}

/// Returns the overview's bins that hold only complete steps. The first step is not among them, as it is
/// recorded with the set-up. The last bin is dropped, as it holds what came after the last step.
fn whole_steps<'a>(run: &'a Run, slice: &Slice) -> Result<&'a [OverviewBin], ProfileError> {
    let wanted = slice.range.map_or(0..u64::MAX, |range| range.positions());
    let (bins, end) = (run.overview.bins(Axis::Step).overlapping(&wanted), run.max_progress());
    let whole = &bins[..bins.partition_point(|bin| bin.range.end <= end)];
    if whole.iter().all(|bin| bin.range.width() == 0) { Err(ProfileError::NoWholeStep) } else { Ok(whole) }
}

/// Returns one rank's total time in each part.
fn rank_amounts(symbols: &Symbols, data: &FrameData) -> Amounts {
    let metrics = [(Metric::Compute, data.compute_ns()), (Metric::Mpi, data.mpi_ns)]
        .into_iter()
        .chain(data.functions.iter().map(|(&id, calls)| (Metric::Function(id), calls.time_ns)))
        .chain(data.tasks.iter().map(|(&id, time)| (Metric::Task(id), time.total_ns())));
    let task =
        |(category, ns)| if let TimeCategory::Task(task) = category { Some((task, ns as f64)) } else { None };
    amounts(
        symbols,
        metrics.map(|(metric, ns)| (metric, ns as f64)),
        time_by_category(symbols, data).filter_map(task),
    )
}

/// Computes each part's time from the `metrics`, and from each task's exclusive compute time in `tasks`.
fn amounts(
    symbols: &Symbols,
    metrics: impl Iterator<Item = (Metric, f64)>,
    tasks: impl Iterator<Item = (SymbolId, f64)>,
) -> Amounts {
    let mut amounts = Amounts::from([(Key::Whole(EntryKind::Mpi), 0.0)]);
    let mut add = |key, ns| *amounts.entry(key).or_default() += ns;
    for (metric, ns) in metrics {
        let kinds: &[EntryKind] = match metric {
            Metric::Compute => &[EntryKind::All, EntryKind::Compute, EntryKind::OtherCompute],
            Metric::Mpi => &[EntryKind::All, EntryKind::Mpi],
            _ => &[],
        };
        kinds.iter().for_each(|&kind| add(Key::Whole(kind), ns));
        match metric {
            Metric::Function(id) => add(Key::Symbol(id), ns),
            Metric::Task(id) if symbols.is_reported(id) => add(Key::Symbol(id), ns),
            _ => {}
        }
    }
    for (task, ns) in tasks {
        symbols.enclosing(task).for_each(|outer| add(Key::Symbol(outer), ns));
        add(Key::Whole(EntryKind::OtherCompute), -ns);
    }
    amounts.values_mut().for_each(|ns| *ns = ns.max(0.0));
    amounts
}
