//! Runs against a base: what got slower, their ranking, which are alike, and how they scale.

pub(crate) mod change;
mod counts;
mod gate;
mod part;
mod profile;
mod series;
mod similarity;

use std::collections::{BTreeMap, BTreeSet};

pub use change::{Cause, Change, Verdict, relative};
pub use counts::Counts;
pub use gate::{Figure, Gate, Outcome};
pub use part::{EntryKind, ProfileEntry};
pub use profile::{Profile, ProfileError};
use rankscope_model::text::{count, duration, number, percent};
pub use series::Series;

/// Putting runs in order takes the cube of their number.
pub const MAX_RUNS: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum IncomparableRuns {
    #[error("{with} has steps and {without} has none, so their times are of different things")]
    Steps { with: String, without: String },
    #[error("{0} and {1} are runs of different programs, with no task in common")]
    Programs(String, String),
}

/// One run against the base.
#[derive(Debug)]
pub struct Contrast {
    /// For each of the comparison's parts.
    pub changes: Vec<Change>,
    pub cause: Option<Cause>,
}

#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub speed_up: f64,
    /// The speed-up over the growth in ranks.
    pub efficiency: f64,
}

#[derive(Debug)]
pub struct Comparison {
    /// The first is the base.
    pub runs: Vec<Profile>,
    /// Those of any run: each before those inside it, and the costliest first.
    pub parts: Vec<ProfileEntry>,
    /// For each run.
    pub contrasts: Vec<Contrast>,
    /// Runs by index, quickest first.
    pub ranking: Vec<usize>,
    /// Like runs, by index. End to end, they are the order of similarity.
    pub groups: Vec<Vec<usize>>,
}

impl Comparison {
    pub fn new(base: Profile, others: Vec<Profile>) -> Result<Self, IncomparableRuns> {
        others.iter().try_for_each(|other| check(&base, other))?;
        let runs: Vec<Profile> = [base].into_iter().chain(others).collect();
        let parts = hierarchy(&runs);
        let contrast = |run| {
            let changes: Vec<_> = parts.iter().map(|part| Change::of(part, &runs[0], run)).collect();
            Contrast { cause: Cause::of(&changes, &runs[0], run), changes }
        };
        let contrasts: Vec<Contrast> = runs.iter().map(contrast).collect();
        let mut ranking: Vec<usize> = (0..runs.len()).collect();
        ranking
            .sort_by(|&a, &b| runs[a].mean(&ProfileEntry::ALL).total_cmp(&runs[b].mean(&ProfileEntry::ALL)));
        Ok(Self { groups: similarity::groups(&runs, &parts, &contrasts), runs, parts, contrasts, ranking })
    }

    pub fn has_steps(&self) -> bool {
        self.runs[0].steps.is_some()
    }

    /// `per step` or `in total`.
    pub fn basis(&self) -> &'static str {
        if self.has_steps() { "per step" } else { "in total" }
    }

    /// The slowest run but for the base, or where rank counts differ, the least efficient.
    pub fn worst(&self) -> usize {
        let cost = |run: &usize| self.runs[*run].mean(&ProfileEntry::ALL) * f64::from(self.runs[*run].ranks);
        (1..self.runs.len()).max_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0)
    }

    pub fn group_of(&self, run: usize) -> usize {
        self.groups.iter().position(|group| group.contains(&run)).unwrap_or(0)
    }

    /// `None` if all runs have as many ranks.
    pub fn scaling(&self, run: usize) -> Option<Scaling> {
        let (base, own) = (&self.runs[0], &self.runs[run]);
        let speed_up = base.mean(&ProfileEntry::ALL) / own.mean(&ProfileEntry::ALL);
        let efficiency = speed_up * f64::from(base.ranks) / f64::from(own.ranks);
        self.runs.iter().any(|other| other.ranks != base.ranks).then_some(Scaling { speed_up, efficiency })
    }

    /// Whether a part is large enough in any run to be told apart in a picture.
    pub fn is_notable(&self, part: &ProfileEntry) -> bool {
        self.runs.iter().any(|run| run.mean(part) >= change::LEAST_SHARE * run.mean(&ProfileEntry::ALL))
    }

    /// At most `most` of a run's changes, in their order: the cause, then the greatest that are beyond the
    /// noise, then the costliest parts. Each comes with those that it is in.
    pub fn main_changes(&self, run: usize, most: usize) -> Vec<&Change> {
        let Contrast { changes, cause } = &self.contrasts[run];
        let present = || changes.iter().filter(|change| change.base + change.other > 0.0);
        let weight = |change: &Change| {
            let is_clear = change.verdict != Verdict::Same;
            let size = if is_clear { change.delta_ns().abs() } else { change.base.max(change.other) };
            (cause.as_ref().is_some_and(|cause| cause.part == change.part), is_clear, size as u64)
        };
        let mut by_weight: Vec<&Change> = present().collect();
        by_weight.sort_by_key(|change| std::cmp::Reverse(weight(change)));
        let mut kept = BTreeSet::from([ProfileEntry::ALL, ProfileEntry::COMPUTE, ProfileEntry::MPI]);
        for change in by_weight {
            let lacking: Vec<ProfileEntry> =
                change.part.lineage().filter(|part| !kept.contains(part)).collect();
            if kept.len() + lacking.len() <= most {
                kept.extend(lacking);
            }
        }
        present().filter(|change| kept.contains(&change.part)).collect()
    }

    /// What matters about a run, in one sentence.
    pub fn headline(&self, run: usize) -> String {
        let (base, own, Contrast { changes, cause }) = (&self.runs[0], &self.runs[run], &self.contrasts[run]);
        let (whole, cause) = (&changes[0], cause.as_ref().map(Cause::describe));
        if let Some(Scaling { speed_up, efficiency }) = self.scaling(run).filter(|_| own.ranks != base.ranks)
        {
            return format!(
                "{} on {} is {}× as fast as {} on {}, an efficiency of {}.",
                own.name,
                count(own.ranks as usize, "rank"),
                number(speed_up),
                base.name,
                base.ranks,
                percent(efficiency)
            );
        }
        let (name, basis, by) = (&own.name, self.basis(), relative(whole.base, whole.other));
        let (verdict, joint) = match whole.verdict {
            Verdict::Same => (format!("{name} is as fast as {}", base.name), ", but"),
            _ => (format!("{name} is {} than {}", whole.word(), base.name), ":"),
        };
        let is_noise =
            whole.verdict == Verdict::Same && whole.noise.is_some_and(|ns| whole.delta_ns().abs() <= ns);
        let doubt = if is_noise { ", within the noise" } else { "" };
        let cause = cause.map_or(String::new(), |cause| format!("{joint} {cause}"));
        format!("{verdict} ({by} {basis}{doubt}){cause}.")
    }

    /// How sure a run's headline is.
    pub fn confidence(&self, run: usize) -> String {
        let whole = &self.contrasts[run].changes[0];
        let (base, other, basis) = (duration(whole.base), duration(whole.other), self.basis());
        let noise = match whole.noise {
            Some(noise) => format!("with a noise of ±{} from step to step", duration(noise)),
            None if self.has_steps() => "with too few steps to tell the noise".into(),
            None => "with no steps to tell the noise by; `run --step-on` gives some".into(),
        };
        format!("From {base} to {other} {basis}, {noise}.")
    }

    /// What makes the runs less than alike, though they can be compared.
    pub fn warnings(&self) -> Vec<String> {
        let base = &self.runs[0];
        let mut warnings = Vec::new();
        for run in &self.runs {
            let name = &run.name;
            warnings.extend((!run.complete).then(|| format!("{name} is incomplete (running or killed)")));
            if run.program != base.program {
                warnings.push(format!("{name} ran {}, and {} ran {}", run.program, base.name, base.program));
            }
            if let Some((own, theirs)) = run.steps.zip(base.steps).filter(|(own, theirs)| own != theirs) {
                let own = count(own as usize, "step");
                warnings.push(format!(
                    "{name} has {own}, and {} has {theirs}; --steps picks the same",
                    base.name
                ));
            }
        }
        warnings
    }
}

fn check(base: &Profile, other: &Profile) -> Result<(), IncomparableRuns> {
    let names = |a: &Profile, b: &Profile| (a.name.clone(), b.name.clone());
    if base.steps.is_some() != other.steps.is_some() {
        let (with, without) = if base.steps.is_some() { names(base, other) } else { names(other, base) };
        return Err(IncomparableRuns::Steps { with, without });
    }
    let is_task = |part: &&ProfileEntry| matches!(part.kind, EntryKind::Task | EntryKind::Reported);
    let have_tasks = [base, other].iter().all(|run| run.times.keys().any(|part| is_task(&part)));
    let share_one = base.times.keys().filter(is_task).any(|task| other.times.contains_key(task));
    if base.program != other.program && have_tasks && !share_one {
        let [base, other] = [base, other].map(|run| format!("{} ({})", run.name, run.program));
        return Err(IncomparableRuns::Programs(base, other));
    }
    Ok(())
}

fn hierarchy(runs: &[Profile]) -> Vec<ProfileEntry> {
    let mut costs = BTreeMap::from([(ProfileEntry::ALL, 0.0)]);
    for (run, part) in runs.iter().flat_map(|run| run.times.keys().map(move |part| (run, part))) {
        *costs.entry(part.clone()).or_default() += run.mean(part);
    }
    if costs.keys().all(|part| part.kind != EntryKind::Task) {
        costs.remove(&ProfileEntry::OTHER_COMPUTE);
    }
    let mut parts: Vec<ProfileEntry> = costs.keys().cloned().collect();
    parts.sort_by_cached_key(|part| {
        let place = |part: ProfileEntry| {
            (part.kind, std::cmp::Reverse(costs.get(&part).map(|&ns| ns as u64)), part.names)
        };
        let mut path: Vec<_> = part.lineage().map(place).collect();
        path.reverse();
        path
    });
    parts
}
