//! The input of the detectors: a slice (a range of steps, summed for each rank), with the analyses that
//! several of them need. The report and the dashboard read the same context, so that nothing is computed
//! twice.
//!
//! A detector looks for one kind of performance problem, and reports it as a finding. A task is a named,
//! timed region of the application.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use rankscope_config::view::Measure;
use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::machine::metrics;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Table;
use rankscope_model::time_category::TimeCategory;
use rankscope_store::overview::OverviewBin;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_store::traces::TraceView;

use super::figures::{CausedWaiting, CpuUse};
use super::finding::Kind;
use crate::breakdown::Breakdown;
use crate::efficiency::Efficiency;
use crate::gpus::{self, UsedGpu};
use crate::patterns::Patterns;
use crate::roles::{self, Role};
use crate::sampled::{Callers, Stacks, merge_stacks};
use crate::waiting::Waiting;

/// Most findings need a loss of this share of the elapsed time. Less may be the machine's noise.
const MIN_LOSS_SHARE: f64 = 0.15;
/// They also need a loss of this long, because a very short run is all noise.
const MIN_LOSS_NS: f64 = 50e6;
/// One finding explains another if its saving is at least this share of the other's.
pub(super) const EXPLAINING_SHARE: f64 = 0.6;
/// A task stands out on a rank if its time there is above this multiple of its mean,
const MIN_TASK_RATIO: f64 = 1.05;
/// and if the excess is above this share of the largest time category, so that tiny tasks are never named.
const MIN_TASK_EXCESS_SHARE: f64 = 0.01;
/// A detector reads the frames of ranges of steps for about this much of all ranks' time, which has thousands of samples.
const MAX_READ_NS: u64 = 200_000_000_000;
/// A finding's evidence follows a chain of waiting for at most this many ranks.
const MAX_CHAIN: usize = 4;

/// A slice of a run, with the analyses that are shared between its readers.
pub struct AnalysisContext<'a> {
    /// The recording.
    pub run: &'a Run,
    /// The analysed steps.
    pub slice: &'a Slice,
    /// Each rank's time by task and by MPI function.
    pub breakdown: Breakdown,
    /// The communication patterns.
    pub patterns: Patterns,
    /// The GPUs whose load was read.
    pub gpus: Vec<UsedGpu<'a>>,
    /// The POP efficiencies, or `None` until some compute time has been recorded.
    pub efficiency: Option<Efficiency>,
    /// The elapsed time of the rank that took longest.
    pub elapsed_ns: f64,
    /// Whether the patterns and the placement of the ranks are examined.
    pub(super) with_advice: bool,
    /// The kind of finding that a live view has shown first so far. It stays first until another is clearly worse.
    pub held: Option<Kind>,
    /// The factor on the detectors' thresholds. It is lowered to look again for the held kind.
    pub(super) leniency: Cell<f64>,
    roles: OnceCell<Vec<Role>>,
    waiting: OnceCell<Waiting>,
    stacks: OnceCell<Stacks>,
    callers: OnceCell<Callers>,
    trace: OnceCell<Option<TraceView>>,
}

impl<'a> AnalysisContext<'a> {
    /// Analyses a slice of `run`.
    pub fn new(run: &'a Run, slice: &'a Slice) -> Self {
        Self { patterns: Patterns::detect(run, slice), with_advice: true, ..Self::without_advice(run, slice) }
    }

    /// Works as [`Self::new`] does, but leaves out the analyses that are costly in a large job: the patterns of the
    /// traffic, and the search for a better placement. Their findings are then missing.
    pub fn without_advice(run: &'a Run, slice: &'a Slice) -> Self {
        Self {
            with_advice: false,
            run,
            slice,
            breakdown: Breakdown::new(&run.symbols, slice),
            patterns: Patterns::default(),
            gpus: gpus::in_slice(run, slice),
            efficiency: Efficiency::compute(slice),
            elapsed_ns: slice.ranks.values().map(|data| data.elapsed_ns).max().unwrap_or(0) as f64,
            held: None,
            leniency: Cell::new(1.0),
            roles: OnceCell::new(),
            waiting: OnceCell::new(),
            stacks: OnceCell::new(),
            callers: OnceCell::new(),
            trace: OnceCell::new(),
        }
    }

    /// Returns who waits for whom. This is costly, so it is computed on the first call.
    pub fn waiting(&self) -> &Waiting {
        self.waiting.get_or_init(|| Waiting::estimate(&self.run.symbols, self.slice))
    }

    /// Returns the part of a trace that lies in the slice, if there is one.
    pub fn trace(&self) -> Option<&TraceView> {
        self.trace.get_or_init(|| self.slice.trace(self.run)).as_ref()
    }

    /// Returns the groups of ranks that do the same kind of work.
    pub fn roles(&self) -> &[Role] {
        self.roles.get_or_init(|| roles::find(self.run))
    }

    /// Returns whether the rank only serves the others, as a master or an I/O server does.
    pub(super) fn is_serving(&self, rank: u32) -> bool {
        self.roles().iter().any(|role| role.is_serving && role.ranks.binary_search(&rank).is_ok())
    }

    /// Returns the samples of all ranks' stacks together.
    pub fn stacks(&self) -> &Stacks {
        self.stacks.get_or_init(|| merge_stacks(&self.run.symbols, self.slice))
    }

    /// Returns who calls each MPI call site.
    pub fn callers(&self) -> &Callers {
        self.callers.get_or_init(|| Callers::new(&self.run.symbols, self.stacks()))
    }

    /// Returns whether losing this much of the elapsed time is worth a finding.
    pub(super) fn is_significant(&self, lost_ns: f64) -> bool {
        lost_ns >= self.leniency.get() * MIN_LOSS_NS.max(MIN_LOSS_SHARE * self.elapsed_ns)
    }

    /// Returns the bins of the run's overview that overlap the slice. Each bin summarises all ranks over one
    /// or more steps.
    pub(super) fn bins(&self) -> &'a [OverviewBin] {
        let positions = self.slice.range.map_or(0..u64::MAX, |range| range.positions());
        self.run.overview.bins(self.run.axis()).overlapping(&positions)
    }

    /// Returns the bins of [`Self::bins`] in which a step ended. A run without steps has none, and nor has one
    /// whose steps are known to be parts of the true ones.
    pub(super) fn step_bins(&self) -> impl Iterator<Item = &'a OverviewBin> + Clone + use<'a> {
        let bins = if self.run.overcount.is_some() { &[] } else { self.bins() };
        bins.iter().filter(|bin| bin.range.axis == Axis::Step && bin.step_numbers.0.is_some())
    }

    /// Reads these ranges of positions, each with its index, until they hold enough samples of the call stacks.
    pub(super) fn read_some(
        &self,
        ranges: impl Iterator<Item = Range<u64>>,
    ) -> impl Iterator<Item = (usize, Slice)> {
        ranges.enumerate().scan(0_u64, |read_ns, (index, positions)| {
            let slice = (*read_ns < MAX_READ_NS).then(|| Slice::at(self.run, positions))?;
            *read_ns = slice.ranks.values().fold(*read_ns, |ns, data| ns.saturating_add(data.elapsed_ns));
            Some((index, slice))
        })
    }

    /// Returns each time category (a task, an MPI function or other compute) with its mean over all ranks and
    /// its time on `rank`.
    pub(super) fn times_beside_mean(&self, rank: u32) -> impl Iterator<Item = (TimeCategory, f64, f64)> {
        let times = self.breakdown.means.iter().zip(self.breakdown.mean_of([rank]));
        times.map(|(&(category, mean_ns), own_ns)| (category, mean_ns, own_ns))
    }

    /// Returns the task in which `rank` computes furthest above the mean, if that task stands out.
    pub(super) fn task_in_excess(&self, rank: u32) -> Option<SymbolId> {
        let compute =
            self.times_beside_mean(rank).filter(|time| !matches!(time.0, TimeCategory::Function(_)));
        let (category, mean_ns, own_ns) = compute.max_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1)))?;
        let TimeCategory::Task(task) = category else { return None };
        let min_excess_ns = MIN_TASK_EXCESS_SHARE * self.breakdown.means[0].1;
        (own_ns > MIN_TASK_RATIO * mean_ns && own_ns - mean_ns > min_excess_ns).then_some(task)
    }

    /// Returns a function that reads the named machine counter from a rank's data, or 0 if it is missing.
    pub(super) fn counter(&self, name: &str) -> impl Fn(&FrameData) -> f64 + use<> {
        let id = metrics::counter(&self.run.symbols, name);
        move |data| id.and_then(|id| data.counters.get(&id)).map_or(0.0, |&count| count as f64)
    }

    /// Returns a function that gives a rank's useful time, less the part in which it waited for a CPU.
    pub(super) fn work_ns(&self) -> impl Fn(&FrameData) -> f64 + use<> {
        let cpu_wait_ns = self.counter(metrics::CPU_WAIT_COMPUTING);
        move |data| (data.useful_ns() as f64 - cpu_wait_ns(data)).max(0.0)
    }

    /// Returns the mean of `amount` over those of `ranks` that have data, or 0.
    pub(crate) fn mean_over(&self, ranks: &[u32], amount: impl Fn(&FrameData) -> u64) -> f64 {
        let members = ranks.iter().filter_map(|rank| self.slice.ranks.get(rank));
        members.clone().map(|data| amount(data) as f64).sum::<f64>() / members.count().max(1) as f64
    }

    /// Returns the mean time for which these ranks wait for their GPUs.
    pub(crate) fn gpu_wait_ns(&self, ranks: &[u32]) -> f64 {
        self.mean_over(ranks, |data| data.gpu_wait_ns(self.run.symbols.functions()))
    }

    /// Returns a rank's CPU time, CPU wait and context switches, or `None` if its CPU time was not recorded.
    pub(super) fn cpu_use(&self, rank: u32) -> Option<CpuUse<'a>> {
        let (data, cpus) = (self.slice.ranks.get(&rank)?, &self.run.ranks.get(&rank)?.placement.cpus);
        let [cpu_ns, cpu_wait_ns, switches] =
            [metrics::CPU_TIME, metrics::CPU_WAIT, metrics::INVOLUNTARY_SWITCHES]
                .map(|name| self.counter(name)(data));
        let elapsed_ns = data.elapsed_ns as f64;
        (cpu_ns > 0.0).then_some(CpuUse { rank, cpus, elapsed_ns, cpu_ns, cpu_wait_ns, switches })
    }

    /// Returns the matrix measure that shows waiting, or `None` without call sites, which the estimate needs.
    pub(super) fn waiting_measure(&self) -> Option<Measure> {
        self.slice.ranks.values().any(|data| !data.call_sites.is_empty()).then_some(Measure::Waiting)
    }

    /// Returns the call site of the longest wait for `rank`.
    pub(super) fn site_waiting_for(&self, rank: u32) -> Option<SymbolId> {
        Some(self.waiting().chain(rank, 1).first()?.site)
    }

    /// Returns how much waiting `ranks` cause, with the chain that leads to the first. `None` if they cause
    /// none.
    pub(super) fn waiting_caused_by(&self, ranks: &[u32]) -> Option<CausedWaiting> {
        let waiting = self.waiting();
        let caused_ns: f64 =
            ranks.iter().filter_map(|&rank| waiting.for_rank(rank)).map(|it| it.caused_ns).sum();
        let &worst = ranks.first().filter(|_| caused_ns > 0.0)?;
        Some(CausedWaiting {
            total_ns: waiting.total_ns(),
            caused_ns,
            chain: waiting.chain(worst, MAX_CHAIN),
        })
    }
}

/// Returns the ranks whose amount is above a third of the greatest, greatest first. A finding names these.
pub(super) fn leading_ranks(amounts: Table<u32, u64>) -> Vec<u32> {
    let threshold = amounts.values().max().map_or(0, |most| most / 3);
    let mut leading: Vec<_> = amounts.into_iter().filter(|&(_, amount)| amount > threshold).collect();
    leading.sort_by_key(|&(_, amount)| std::cmp::Reverse(amount));
    leading.into_iter().map(|(rank, _)| rank).collect()
}

/// Returns the task with the greatest time, if that is above `min_ns`.
pub(super) fn leading_task(times: Table<SymbolId, u64>, min_ns: f64) -> Option<SymbolId> {
    let large = times.into_iter().filter(|&(_, ns)| ns as f64 > min_ns);
    large.max_by_key(|&(_, ns)| ns).map(|(task, _)| task)
}
