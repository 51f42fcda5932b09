//! How one run differs from the base, part by part, and the part that is to blame.

use rankscope_model::text::duration;

use super::part::{EntryKind, ProfileEntry};
use super::profile::Profile;

/// A change of less than this share of the base's step is not worth naming, however steady.
pub(super) const LEAST_SHARE: f64 = 0.01;
/// A part explains a change if it makes up this much of it.
const MOST_OF: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
}

/// In nanoseconds, on the mean rank.
#[derive(Clone, Debug)]
pub struct Change {
    pub part: ProfileEntry,
    pub base: f64,
    pub other: f64,
    /// Half the width of the 95% interval of the difference. `None` with too few steps.
    pub noise: Option<f64>,
    pub verdict: Verdict,
}

impl Change {
    pub(super) fn of(part: &ProfileEntry, base: &Profile, other: &Profile) -> Self {
        let (before, after) = (base.series(part), other.series(part));
        let (by, noise) = (after.mean() - before.mean(), before.noise(&after));
        let verdict = match by.abs() > noise.unwrap_or(0.0).max(LEAST_SHARE * base.mean(&ProfileEntry::ALL)) {
            true if by > 0.0 => Verdict::Slower,
            true => Verdict::Faster,
            false => Verdict::Same,
        };
        Self { part: part.clone(), base: before.mean(), other: after.mean(), noise, verdict }
    }

    pub fn delta_ns(&self) -> f64 {
        self.other - self.base
    }

    /// `slower`, `faster`, or nothing.
    pub fn word(&self) -> &'static str {
        match self.verdict {
            Verdict::Slower => "slower",
            Verdict::Faster => "faster",
            Verdict::Same => "",
        }
    }
}

/// `+30%`, `-2.5%`, `×34`, or `new` for something that was nothing.
pub fn relative(base: f64, other: f64) -> String {
    let percent = (other / base - 1.0) * 100.0;
    match percent.abs() {
        _ if base == other => "0%".into(),
        _ if base == 0.0 => "new".into(),
        1000.0.. => format!("×{:.0}", other / base),
        9.95.. => format!("{percent:+.0}%"),
        0.095.. => format!("{percent:+.1}%"),
        _ => format!("{percent:+.2}%"),
    }
}

/// The task or function that explains most of a change.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub part: ProfileEntry,
    /// The busiest rank, where the change is on few ranks and the mean hides it. The times are then its own.
    pub rank: Option<u32>,
    /// The task that a function's change is in.
    pub task: Option<String>,
    pub base: f64,
    pub other: f64,
}

impl Cause {
    /// `changes` start with that of the whole. Where that is noise, a part may still have got slower.
    pub(super) fn of(changes: &[Change], base: &Profile, other: &Profile) -> Option<Self> {
        let whole = changes.first()?;
        let (wanted, sign) =
            if whole.verdict == Verdict::Faster { (Verdict::Faster, -1.0) } else { (Verdict::Slower, 1.0) };
        let gain = |cause: &Self| sign * (cause.other - cause.base);
        let weigh = |change: &Change| {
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
            // Peaks have no measure of noise, so they only explain a change that is certain.
            let may_hide =
                whole.verdict == wanted && !matches!(change.part.kind, EntryKind::Mpi | EntryKind::Function);
            if may_hide && gain(&peak) > 1.5 * gain(&mean) && gain(&peak) >= MOST_OF * whole.delta_ns().abs()
            {
                return Some(peak);
            }
            (change.verdict == wanted).then_some(mean)
        };
        let greatest = |is_wanted: &dyn Fn(&ProfileEntry) -> bool| {
            let causes = changes.iter().filter(|change| is_wanted(&change.part)).filter_map(weigh);
            causes.max_by(|a, b| gain(a).total_cmp(&gain(b)))
        };
        let under = |outer: &ProfileEntry| greatest(&|part| part.parent().as_ref() == Some(outer));
        let innermost = |top: ProfileEntry| {
            let first = under(&top).or_else(|| greatest(&|part| *part == top));
            let next = |outer: &Self| under(&outer.part).filter(|inner| gain(inner) >= MOST_OF * gain(outer));
            std::iter::successors(first, next).last()
        };
        // Time in MPI also grows by waiting for slower compute, so compute is asked first.
        let (compute, mpi) = (innermost(ProfileEntry::COMPUTE), innermost(ProfileEntry::MPI));
        let is_enough = |own: &Self| {
            gain(own) >= MOST_OF * sign * whole.delta_ns()
                || mpi.as_ref().is_none_or(|mpi| gain(own) >= gain(mpi))
        };
        let in_task = |cause: Self| {
            let of = |run: &Profile, task: &String| run.mpi_in_tasks.get(task).copied().unwrap_or(0.0);
            let mut tasks = base.mpi_in_tasks.keys().chain(other.mpi_in_tasks.keys());
            let task = tasks.find(|task| sign * (of(other, task) - of(base, task)) > MOST_OF * gain(&cause));
            Self { task: task.cloned(), ..cause }
        };
        let reported = || greatest(&|part| part.kind == EntryKind::Reported);
        compute.filter(is_enough).or_else(|| mpi.map(in_task)).or_else(reported)
    }

    /// `task “flux” went from 10.0 ms to 13.0 ms (+30%)`.
    pub(super) fn describe(&self) -> String {
        let name = self.part.name(true);
        let mut subject = match self.part.kind {
            EntryKind::Task | EntryKind::Reported => format!("task “{name}”"),
            _ => name,
        };
        subject.extend(self.task.as_ref().map(|task| format!(" in task “{task}”")));
        subject.extend(self.rank.map(|rank| format!(" on the busiest rank (r{rank})")));
        let (base, other) = (duration(self.base), duration(self.other));
        match self.base {
            0.0 => format!("{subject} is new, and takes {other}"),
            _ => format!("{subject} went from {base} to {other} ({})", relative(self.base, self.other)),
        }
    }
}
