//! All that a comparison needs of one run. It is small, so that hundreds can be held.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::time_category::{TimeCategory, time_by_category};
use rankscope_store::overview::OverviewBin;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::counts::Counts;
use super::part::{EntryKind, ProfileEntry};
use super::series::{MOST_BINS, Series};

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("no time was recorded; the job may have been killed as it started")]
    Empty,
    #[error("it has no steps and did not finish, so it has no time to compare")]
    Unfinished,
    #[error("it has no steps of its own to choose from")]
    NoSteps,
    #[error("no whole step is left once the first, which holds the set-up, is left out")]
    NoWholeStep,
}

/// In nanoseconds a step, or over the whole of a run without steps.
#[derive(Clone, Debug, Default)]
pub struct Time {
    /// The mean over ranks.
    pub series: Series,
    /// The rank that spent most, and how much.
    pub peak: (u32, f64),
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub program: String,
    pub ranks: u32,
    pub complete: bool,
    /// How many steps the counts are shared over. `None` without step hooks.
    pub steps: Option<u64>,
    /// The positions of the steps that were timed.
    pub timed: Option<Range<u64>>,
    pub times: BTreeMap<ProfileEntry, Time>,
    /// The mean time in MPI within each task.
    pub mpi_in_tasks: BTreeMap<String, f64>,
    pub counts: Counts,
}

/// A part in one run's own numbers, which are quicker to add up by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Whole(EntryKind),
    Symbol(SymbolId),
}

type Amounts = BTreeMap<Key, f64>;

impl Profile {
    /// `slice` is the whole run, or the steps that were asked for.
    pub fn new(name: String, run: &Run, slice: &Slice) -> Result<Self, ProfileError> {
        let (symbols, has_steps) = (&run.symbols, run.axis() == Axis::Step);
        let columns = match slice.range {
            _ if slice.ranks.values().all(|own| own.elapsed_ns == 0) => Err(ProfileError::Empty),
            _ if has_steps => whole_steps(run, slice),
            Some(_) => Err(ProfileError::NoSteps),
            None if run.complete => Ok(&[][..]),
            None => Err(ProfileError::Unfinished),
        }?;
        let timed = columns.first().zip(columns.last()).map(|(a, b)| a.range.start..b.range.end);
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
            counts: Counts::of(symbols, slice, steps.unwrap_or(1)),
        };
        let mut times = profile.over_steps(symbols, columns);
        profile.over_ranks(symbols, &profile.slice(run), &mut times);
        let part = |key| match key {
            Key::Whole(kind) => Some(ProfileEntry { kind, names: Vec::new() }),
            Key::Symbol(id) => ProfileEntry::of(symbols, id),
        };
        profile.times = times.into_iter().filter_map(|(key, time)| Some((part(key)?, time))).collect();
        Ok(profile)
    }

    /// The part of its run that was timed.
    pub fn slice(&self, run: &Run) -> Slice {
        self.timed.clone().map_or_else(|| Slice::whole(run), |positions| Slice::at(run, positions))
    }

    pub fn mean(&self, part: &ProfileEntry) -> f64 {
        self.times.get(part).map_or(0.0, |time| time.series.mean())
    }

    pub fn peak(&self, part: &ProfileEntry) -> (u32, f64) {
        self.times.get(part).map_or((0, 0.0), |time| time.peak)
    }

    /// Zeros for a part that it lacks.
    pub fn series(&self, part: &ProfileEntry) -> Series {
        let bins = self.times.get(&ProfileEntry::ALL).map_or(0, |all| all.series.0.len());
        self.times.get(part).map_or_else(|| Series::zeros(bins), |time| time.series.clone())
    }

    fn over_steps(&self, symbols: &Symbols, columns: &[OverviewBin]) -> BTreeMap<Key, Time> {
        let mut times = BTreeMap::new();
        let all = columns.iter().map(|column| column.range.width() as f64).sum::<f64>();
        let (bins, mut done) = (columns.len().min(MOST_BINS), 0.0);
        for column in columns {
            let span = done / all..(done + column.range.width() as f64) / all;
            done += column.range.width() as f64;
            let tasks = column.tasks().iter().map(|(&task, _)| (task, column.in_task(task)));
            for (key, ns) in amounts(symbols, column.means(), tasks) {
                let empty = || Time { series: Series::zeros(bins), ..Time::default() };
                times.entry(key).or_insert_with(empty).series.add(&span, ns);
            }
        }
        times
    }

    /// Adds the peaks, and in a run without steps the means too.
    fn over_ranks(&mut self, symbols: &Symbols, slice: &Slice, times: &mut BTreeMap<Key, Time>) {
        let mut in_mpi: BTreeMap<SymbolId, f64> = BTreeMap::new();
        // One that stopped stepping early has nothing to divide its time by.
        let counted = || slice.ranks.iter().filter(|(_, own)| self.timed.is_none() || own.steps.count > 0);
        let ranks = counted().count() as f64;
        for (&rank, activity) in counted() {
            let divisor = slice.basis().divisor_for(activity);
            for (key, ns) in of_rank(symbols, activity) {
                if self.timed.is_none() {
                    let empty = || Time { series: Series::zeros(1), ..Time::default() };
                    times.entry(key).or_insert_with(empty).series.0[0] += ns / ranks;
                }
                if let Some(time) = times.get_mut(&key).filter(|time| ns / divisor > time.peak.1) {
                    time.peak = (rank, ns / divisor);
                }
            }
            for (&task, time) in activity.tasks.iter().filter(|(_, time)| time.mpi_ns > 0) {
                *in_mpi.entry(task).or_default() += time.mpi_ns as f64 / divisor / ranks;
            }
        }
        self.mpi_in_tasks = in_mpi.into_iter().map(|(task, ns)| (symbols.name(task), ns)).collect();
    }
}

/// The first step lies among the set-up, and the last window holds what came after the last step.
fn whole_steps<'a>(run: &'a Run, slice: &Slice) -> Result<&'a [OverviewBin], ProfileError> {
    let wanted = slice.range.map_or(0..u64::MAX, |window| window.positions());
    let (columns, end) = (run.overview.bins(Axis::Step).overlapping(&wanted), run.max_progress());
    let whole = &columns[..columns.partition_point(|column| column.range.end <= end)];
    if whole.iter().all(|column| column.range.width() == 0) {
        Err(ProfileError::NoWholeStep)
    } else {
        Ok(whole)
    }
}

fn of_rank(symbols: &Symbols, activity: &FrameData) -> Amounts {
    let metrics = [(Metric::Compute, activity.compute_ns()), (Metric::Mpi, activity.mpi_ns)]
        .into_iter()
        .chain(activity.functions.iter().map(|(&id, calls)| (Metric::Function(id), calls.time_ns)))
        .chain(activity.tasks.iter().map(|(&id, time)| (Metric::Task(id), time.total_ns())));
    let task =
        |(piece, ns)| if let TimeCategory::Task(task) = piece { Some((task, ns as f64)) } else { None };
    amounts(
        symbols,
        metrics.map(|(metric, ns)| (metric, ns as f64)),
        time_by_category(symbols, activity).filter_map(task),
    )
}

/// Each part's time, from the `metrics` and from the compute time in each of the `tasks` itself.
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
