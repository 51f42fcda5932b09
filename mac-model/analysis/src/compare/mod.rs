//! Compares runs with a base run: what got slower, how they rank, which are similar, and how they scale.
//!
//! Each run is first reduced to a [`Profile`], which holds its times in a tree of *parts* ([`ProfileEntry`]):
//! the whole step, compute and MPI, and under those the tasks and the MPI functions. Runs are referred to by
//! their index, and the base is run 0. A task is a named, timed region of the application. A [`Contrast`]
//! holds one run's differences from the base, and a [`Gate`] fails a run whose time or counts grew by more
//! than a limit.

mod change;
mod counts;
mod entry;
mod functions;
mod gate;
mod profile;
mod repeats;
mod series;
mod similarity;

use std::collections::{BTreeMap, BTreeSet};

pub use change::{Cause, Change, Contrast, USUAL_NOISE, Verdict};
pub use counts::Counts;
pub use entry::{EntryKind, ProfileEntry};
pub use functions::FunctionChange;
pub use gate::{Figure, Gate, Judgement, Outcome};
pub use profile::{Profile, ProfileError};
pub use series::Series;

/// At most this many runs can be compared, since ordering them by similarity takes cubic time.
pub const MAX_RUNS: usize = 500;

/// The reason why two runs cannot be compared.
#[derive(Debug, thiserror::Error)]
pub enum IncomparableRuns {
    /// Only one of the runs has steps, and that one has no total.
    #[error(
        "{with} did not finish and {without} has no steps, so they have neither totals nor steps to compare"
    )]
    Steps {
        /// The name of the run with steps.
        with: String,
        /// The name of the run without.
        without: String,
    },
    /// The two named runs are of different programs, and their tasks have no name in common.
    #[error("{0} and {1} are runs of different programs, with no task in common")]
    Programs(String, String),
    /// The two named runs were given as repeats, but are not.
    #[error("{0} and {1} are not repeats of one run: their programs or their numbers of ranks differ")]
    Repeats(String, String),
}

/// How a run with another number of ranks performs against the base.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    /// The base's time over the run's.
    pub speed_up: f64,
    /// The speed-up over the factor by which the number of ranks grew.
    pub efficiency: f64,
}

/// Several runs, each compared with the first.
#[derive(Debug)]
pub struct Comparison {
    /// The runs. The first is the base.
    pub runs: Vec<Profile>,
    /// The parts of any run, depth first, with the costliest siblings first.
    pub parts: Vec<ProfileEntry>,
    /// Each run's differences from the base.
    pub contrasts: Vec<Contrast>,
    /// The runs' indices, quickest first.
    pub ranking: Vec<usize>,
    /// Groups of similar runs. Read end to end, they put each run next to those most like it.
    pub groups: Vec<Vec<usize>>,
    /// Whether some runs have steps, and are compared in total because the others have none or other ones.
    pub(crate) has_unused_steps: bool,
}

impl Comparison {
    /// Compares each of `others` with `base`.
    pub fn new(base: Profile, others: Vec<Profile>) -> Result<Self, IncomparableRuns> {
        Self::with_repeats([base].into_iter().chain(others).map(|run| vec![run]).collect())
    }

    /// Works as [`Self::new`] does, with the mean of some repeats for each run. The first are the base, and none is empty.
    pub fn with_repeats(sides: Vec<Vec<Profile>>) -> Result<Self, IncomparableRuns> {
        for side in &sides {
            if let Some(odd) =
                side.iter().find(|run| (&run.program, run.ranks) != (&side[0].program, side[0].ranks))
            {
                return Err(IncomparableRuns::Repeats(side[0].name.clone(), odd.name.clone()));
            }
        }
        let (lengths, mut all) =
            (Vec::from_iter(sides.iter().map(Vec::len)), Vec::from_iter(sides.into_iter().flatten()));
        let had_steps = all.iter().any(|run| run.steps.is_some());
        let without =
            all.iter().find(|run| run.steps.is_none()).map(|run| run.name.clone()).unwrap_or_default();
        repeats::use_one_basis(&mut all)
            .map_err(|at| IncomparableRuns::Steps { with: all[at].name.clone(), without })?;
        let runs =
            Vec::from_iter(lengths.into_iter().map(|length| repeats::join(all.drain(..length).collect())));
        runs[1..].iter().try_for_each(|other| check(&runs[0], other))?;
        let has_unused_steps = had_steps && runs[0].steps.is_none();
        let parts = hierarchy(&runs);
        let contrast = |run: &Profile| {
            let changes: Vec<_> = parts.iter().map(|part| Change::new(part, &runs[0], run)).collect();
            let compute =
                changes.iter().find(|it| it.part == ProfileEntry::COMPUTE && it.verdict != Verdict::Same);
            let function =
                compute.and_then(|change| runs[0].functions.changed_in(&run.functions, change.delta_ns()));
            Contrast { cause: Cause::find(&changes, &runs[0], run), function, changes }
        };
        let contrasts: Vec<Contrast> = runs.iter().map(contrast).collect();
        let mut ranking: Vec<usize> = (0..runs.len()).collect();
        ranking
            .sort_by(|&a, &b| runs[a].mean(&ProfileEntry::ALL).total_cmp(&runs[b].mean(&ProfileEntry::ALL)));
        Ok(Self {
            groups: similarity::groups(&runs, &parts, &contrasts),
            runs,
            parts,
            contrasts,
            ranking,
            has_unused_steps,
        })
    }

    /// Returns whether times are per step, rather than for the whole run.
    pub fn has_steps(&self) -> bool {
        self.runs[0].steps.is_some()
    }

    /// Returns the run, other than the base, with the greatest time multiplied by ranks. That is the slowest,
    /// or where rank counts differ, the least efficient.
    pub fn worst(&self) -> usize {
        let cost = |run: &usize| self.runs[*run].mean(&ProfileEntry::ALL) * f64::from(self.runs[*run].ranks);
        (1..self.runs.len()).max_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0)
    }

    /// Returns the index in [`Self::groups`] of a run's group.
    pub fn group_of(&self, run: usize) -> usize {
        self.groups.iter().position(|group| group.contains(&run)).unwrap_or(0)
    }

    /// Returns a run's speed-up and efficiency, or `None` if all runs have the same number of ranks.
    pub fn scaling(&self, run: usize) -> Option<Scaling> {
        let (base, own) = (&self.runs[0], &self.runs[run]);
        let speed_up = base.mean(&ProfileEntry::ALL) / own.mean(&ProfileEntry::ALL);
        let efficiency = speed_up * f64::from(base.ranks) / f64::from(own.ranks);
        self.runs.iter().any(|other| other.ranks != base.ranks).then_some(Scaling { speed_up, efficiency })
    }

    /// Returns whether a part takes enough of a step, in any run, to be visible in a picture.
    pub fn is_notable(&self, part: &ProfileEntry) -> bool {
        self.runs.iter().any(|run| run.mean(part) >= change::MIN_SHARE * run.mean(&ProfileEntry::ALL))
    }

    /// Picks up to `max_count` of a run's changes to show, and returns them in the order of [`Self::parts`].
    /// The cause is picked first, then the greatest changes beyond the noise, then the costliest parts. The
    /// parts that contain a picked part are included too.
    pub fn main_changes(&self, run: usize, max_count: usize) -> Vec<&Change> {
        let Contrast { changes, cause, .. } = &self.contrasts[run];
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
            let missing: Vec<ProfileEntry> =
                change.part.lineage().filter(|part| !kept.contains(part)).collect();
            if kept.len() + missing.len() <= max_count {
                kept.extend(missing);
            }
        }
        present().filter(|change| kept.contains(&change.part)).collect()
    }
}

/// Refuses two runs if they are different programs whose tasks share no name.
fn check(base: &Profile, other: &Profile) -> Result<(), IncomparableRuns> {
    let is_task = |part: &&ProfileEntry| matches!(part.kind, EntryKind::Task | EntryKind::Reported);
    let have_tasks = [base, other].iter().all(|run| run.times.keys().any(|part| is_task(&part)));
    let share_one = base.times.keys().filter(is_task).any(|task| other.times.contains_key(task));
    if base.program != other.program && have_tasks && !share_one {
        let [base, other] = [base, other].map(|run| format!("{} ({})", run.name, run.program));
        return Err(IncomparableRuns::Programs(base, other));
    }
    Ok(())
}

/// Lists the parts of all runs depth first, with the costliest siblings first.
fn hierarchy(runs: &[Profile]) -> Vec<ProfileEntry> {
    let mut costs = BTreeMap::from([(ProfileEntry::ALL, 0.0)]);
    for (run, part) in runs.iter().flat_map(|run| run.times.keys().map(move |part| (run, part))) {
        *costs.entry(part.clone()).or_default() += run.mean(part);
    }
    // Without tasks, other compute would only repeat the row of compute.
    if costs.keys().all(|part| part.kind != EntryKind::Task) {
        costs.remove(&ProfileEntry::OTHER_COMPUTE);
    }
    let mut parts: Vec<ProfileEntry> = costs.keys().cloned().collect();
    parts.sort_by_cached_key(|part| {
        let sort_key = |part: ProfileEntry| {
            (part.kind, std::cmp::Reverse(costs.get(&part).map(|&ns| ns as u64)), part.names)
        };
        let mut path: Vec<_> = part.lineage().map(sort_key).collect();
        path.reverse();
        path
    });
    parts
}
