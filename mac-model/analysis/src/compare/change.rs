//! Computes how a run differs from the base run in each part (the step, compute, MPI, a task or an MPI
//! function), and finds the part that caused the difference.
//!
//! The base is the run that the others are compared with. A task is a named, timed region of the application.

use super::entry::{EntryKind, ProfileEntry};
use super::functions::FunctionChange;
use super::profile::Profile;
use super::series::noise_between_runs;

/// A change of less than this share of the base's step is not worth naming, however steady it is.
pub(super) const MIN_SHARE: f64 = 0.01;
/// Without repeats, a change of less than this share is taken for the usual noise from run to run. For time in MPI, which
/// takes up every delay of other ranks, it is a share of the whole step.
pub const USUAL_NOISE: f64 = 0.1;
/// A small part varies more, so it also has to change by this share of the whole step.
const USUAL_NOISE_OF_PARTS: f64 = 0.03;
/// Runs without steps also differ by this much in their start and their end.
const USUAL_NOISE_IN_TOTAL_NS: f64 = 20e6;
/// Waiting for a CPU is a cause only if its share of the time is twice that in the other run, and this much more. Ranks that
/// share their CPUs in both runs wait longer in whichever run is longer.
const MIN_CPU_WAIT_SHARE: f64 = 0.03;
/// A part explains a change if it makes up this share of it.
const EXPLAINING_SHARE: f64 = 0.5;
/// The busiest rank's change is reported instead of the mean change over the ranks if it is above this
/// multiple of that mean.
const MIN_PEAK_RATIO: f64 = 1.5;

/// Whether a part's time changed by more than noise explains, and by more than 1% of the base's step.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It takes longer than in the base.
    Slower,
    /// It takes less time than in the base.
    Faster,
    /// The change is too small to tell.
    Same,
}

/// One run's differences from the base.
#[derive(Debug)]
pub struct Contrast {
    /// The change in each of the comparison's parts, in their order. The first is the change of the whole
    /// step.
    pub changes: Vec<Change>,
    /// The part that explains most of the change, if any changed.
    pub cause: Option<Cause>,
    /// The sampled function that explains the change in compute time, if one does.
    pub function: Option<FunctionChange>,
}

/// One part's time in two runs, in nanoseconds per step averaged over the ranks.
#[derive(Clone, Debug)]
pub struct Change {
    /// The part.
    pub part: ProfileEntry,
    /// Its time in the base.
    pub base: f64,
    /// Its time in the compared run.
    pub other: f64,
    /// Half the width of the 95% interval of the difference, or `None` with too few steps and repeats.
    pub noise: Option<f64>,
    /// Whether that interval comes from repeats of the runs, and not from their steps.
    pub has_repeats: bool,
    /// The change that was allowed for the usual noise from run to run.
    pub(crate) usual_ns: f64,
    /// Whether the difference is significant.
    pub verdict: Verdict,
}

impl Change {
    pub(super) fn new(part: &ProfileEntry, base: &Profile, other: &Profile) -> Self {
        let (before, after) = (base.series(part), other.series(part));
        let repeats = |run: &Profile| match run.times.get(part) {
            Some(time) if run.repeats > 1 => time.repeats.clone(),
            _ => vec![run.mean(part); run.repeats],
        };
        let between_runs = noise_between_runs([&repeats(base), &repeats(other)]);
        let (delta_ns, noise) = (after.mean() - before.mean(), between_runs.or_else(|| before.noise(&after)));
        let whole_ns = base.mean(&ProfileEntry::ALL);
        let usual_ns = match part.kind {
            _ if between_runs.is_some() => 0.0,
            EntryKind::Mpi | EntryKind::Function => USUAL_NOISE * whole_ns,
            _ => (USUAL_NOISE * before.mean()).max(USUAL_NOISE_OF_PARTS * whole_ns),
        };
        let at_ends_ns =
            if base.steps.is_none() && between_runs.is_none() { USUAL_NOISE_IN_TOTAL_NS } else { 0.0 };
        let usual_ns = usual_ns + at_ends_ns;
        let verdict = match delta_ns.abs() > noise.unwrap_or(0.0).max(MIN_SHARE * whole_ns).max(usual_ns) {
            true if delta_ns > 0.0 => Verdict::Slower,
            true => Verdict::Faster,
            false => Verdict::Same,
        };
        let has_repeats = between_runs.is_some();
        Self {
            part: part.clone(),
            base: before.mean(),
            other: after.mean(),
            noise,
            has_repeats,
            usual_ns,
            verdict,
        }
    }

    /// Returns how much longer the part takes than in the base.
    pub fn delta_ns(&self) -> f64 {
        self.other - self.base
    }
}

/// The task or MPI function that explains most of a change.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    /// The task or function.
    pub part: ProfileEntry,
    /// The busiest rank, if the change is on few ranks and so hardly moves the mean. `base` and `other` are
    /// then the times of each run's busiest rank.
    pub rank: Option<u32>,
    /// For an MPI function, the task in which most of its change lies.
    pub task: Option<String>,
    /// The time in the base, in nanoseconds.
    pub base: f64,
    /// The time in the compared run.
    pub other: f64,
}

impl Cause {
    /// Finds the task that changed most, or a task inside it that makes up half of that change. An MPI
    /// function is the cause only if it changed more, and no task explains half of the step's change.
    ///
    /// `changes` starts with the change of the whole step. If that change is not significant, a part that got
    /// slower is still looked for.
    pub(super) fn find(changes: &[Change], base: &Profile, other: &Profile) -> Option<Self> {
        let whole = changes.first()?;
        let (wanted, sign) =
            if whole.verdict == Verdict::Faster { (Verdict::Faster, -1.0) } else { (Verdict::Slower, 1.0) };
        let (slow, quick) = if sign > 0.0 { (other, base) } else { (base, other) };
        let [slow_share, quick_share] =
            [slow, quick].map(|run| run.cpu_wait.1 / run.mean(&ProfileEntry::ALL));
        if whole.verdict == wanted
            && slow_share >= 2.0 * quick_share + MIN_CPU_WAIT_SHARE
            && slow.cpu_wait.1 - quick.cpu_wait.1 >= EXPLAINING_SHARE * whole.delta_ns().abs()
        {
            let (rank, base, other) = (Some(slow.cpu_wait.0), base.cpu_wait.1, other.cpu_wait.1);
            return Some(Self { part: ProfileEntry::CPU_WAIT, rank, task: None, base, other });
        }
        // `shift` is how far a part moved in the direction of the whole, and `as_candidate` keeps the parts
        // that did.
        let shift = |cause: &Self| sign * (cause.other - cause.base);
        let as_candidate = |change: &Change| {
            let (before, after) = (base.peak(&change.part), other.peak(&change.part));
            let mean = Self {
                part: change.part.clone(),
                rank: None,
                task: None,
                base: change.base,
                other: change.other,
            };
            let rank = Some(if sign > 0.0 { after.0 } else { before.0 });
            let peak = Self { rank, base: before.1, other: after.1, ..mean.clone() };
            // The busiest rank's time has no measure of noise, so it may only explain a change that is
            // significant.
            let may_hide =
                whole.verdict == wanted && !matches!(change.part.kind, EntryKind::Mpi | EntryKind::Function);
            if may_hide
                && shift(&peak) > MIN_PEAK_RATIO * shift(&mean)
                && shift(&peak) >= EXPLAINING_SHARE * whole.delta_ns().abs()
            {
                return Some(peak);
            }
            (change.verdict == wanted).then_some(mean)
        };
        let greatest = |is_wanted: &dyn Fn(&ProfileEntry) -> bool| {
            let causes = changes.iter().filter(|change| is_wanted(&change.part)).filter_map(as_candidate);
            causes.max_by(|a, b| shift(a).total_cmp(&shift(b)))
        };
        let under = |outer: &ProfileEntry| greatest(&|part| part.parent().as_ref() == Some(outer));
        let innermost = |top: ProfileEntry| {
            let first = under(&top).or_else(|| greatest(&|part| *part == top));
            let next = |outer: &Self| {
                under(&outer.part).filter(|inner| shift(inner) >= EXPLAINING_SHARE * shift(outer))
            };
            std::iter::successors(first, next).last()
        };
        // Time in MPI also grows by waiting for slower compute, so compute is examined first.
        let (compute, mpi) = (innermost(ProfileEntry::COMPUTE), innermost(ProfileEntry::MPI));
        let is_enough = |own: &Self| {
            shift(own) >= EXPLAINING_SHARE * sign * whole.delta_ns()
                || mpi.as_ref().is_none_or(|mpi| shift(own) >= shift(mpi))
        };
        let in_task = |cause: Self| {
            let mpi_ns = |run: &Profile, task: &String| run.mpi_in_tasks.get(task).copied().unwrap_or(0.0);
            let mut tasks = base.mpi_in_tasks.keys().chain(other.mpi_in_tasks.keys());
            let task = tasks.find(|task| {
                sign * (mpi_ns(other, task) - mpi_ns(base, task)) > EXPLAINING_SHARE * shift(&cause)
            });
            Self { task: task.cloned(), ..cause }
        };
        let reported = || greatest(&|part| part.kind == EntryKind::Reported);
        compute.filter(is_enough).or_else(|| mpi.map(in_task)).or_else(reported)
    }
}
