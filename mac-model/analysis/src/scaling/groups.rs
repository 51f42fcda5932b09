//! Finds the groups of ranks that do different work side by side, and the ranks that stand for each group in each run.
//!
//! Each group gets laws of its own, so a group that is not the slowest in any run can be the slowest in the prediction. The
//! groups may instead take turns, and are then joined into one. They are found in the run that is nearest to the predicted one.
//! A rank of another run belongs to the group at the same relative place in the job.

use rankscope_scaling::Measurement;

use super::measured::{MeasuredRun, RankTimes};
use super::part::{Part, PartKind};
use crate::sampled::is_beyond_error;

const MAX_GROUPS: usize = 6;
/// A rank has work that another lacks if it spends this many times as long in some part, and this share of the run more.
const DISTINCT_FACTOR: f64 = 1.3;
const DISTINCT_SHARE: f64 = 0.01;
/// The ranks that compute at least this share of what the busiest does are averaged, which lessens the noise.
const BUSY_SHARE: f64 = 0.95;
/// Groups take turns if the busiest waits for as long as the others compute, within this share of that time.
const TURNS_TOLERANCE: f64 = 0.2;
/// The others must compute for this share of the run, or that could be chance.
const MIN_TURN_SHARE: f64 = 0.05;

/// The busiest ranks of a group in one run. For groups that take turns, it has those of each, and their times are added.
pub(super) struct BusyRanks<'a>(Vec<Vec<&'a RankTimes>>);

impl<'a> BusyRanks<'a> {
    pub(super) fn among(ranks: impl Iterator<Item = &'a RankTimes> + Clone) -> Self {
        let most_ns = ranks.clone().map(|rank| rank.compute_ns).fold(0.0, f64::max);
        Self(vec![ranks.filter(|rank| rank.compute_ns >= BUSY_SHARE * most_ns).collect()])
    }

    pub(super) fn mean(&self, figure: impl Fn(&RankTimes) -> f64) -> f64 {
        self.0
            .iter()
            .map(|ranks| ranks.iter().map(|rank| figure(rank)).sum::<f64>() / ranks.len() as f64)
            .sum()
    }

    pub(super) fn compute_ns(&self) -> f64 {
        self.mean(|rank| rank.compute_ns)
    }

    /// Returns the number of samples that stand for `ns` of the compute time.
    pub(super) fn samples_in(&self, ns: f64) -> f64 {
        self.0.iter().flatten().map(|rank| rank.samples).sum::<f64>() * ns / self.compute_ns().max(1.0)
    }

    /// Returns a share of the compute time that was estimated from samples, with the variance of a binomial proportion.
    pub(super) fn sampled(&self, ns: f64) -> Measurement {
        let compute_ns = self.compute_ns();
        // One more sample inside and one outside keep a share of 0 or 1 from looking exact.
        let all = self.samples_in(compute_ns) + 2.0;
        let share = ((self.samples_in(ns) + 1.0) / all).min(1.0);
        Measurement { value: ns, sampling_variance: compute_ns * compute_ns * share * (1.0 - share) / all }
    }

    /// Returns the time in the part with this index.
    pub(super) fn time(&self, at: usize, part: &Part) -> Measurement {
        let ns = self.mean(|rank| rank.parts[at].ns.into());
        if part.kind == PartKind::Function { self.sampled(ns) } else { ns.into() }
    }
}

/// Ranks that do the same work.
pub(super) struct Group<'a> {
    /// The busiest of them in the nearest run.
    pub leader: u32,
    /// The ranks that stand for the group in each run.
    pub in_runs: Vec<BusyRanks<'a>>,
}

/// Returns the groups, from the one that is busiest in `nearest`. The runs' times must be in the order of `parts`.
pub(super) fn find<'a>(runs: &'a [MeasuredRun], nearest: &'a MeasuredRun, parts: &[Part]) -> Vec<Group<'a>> {
    let has_more = |run: &MeasuredRun, own: &RankTimes, other: &RankTimes| {
        let [own, other] = [own, other].map(|rank| BusyRanks(vec![vec![rank]]));
        let mut work = parts
            .iter()
            .enumerate()
            .filter(|(_, part)| matches!(part.kind, PartKind::Task | PartKind::Function));
        work.any(|(at, part)| {
            let [own, other] = [&own, &other].map(|ranks| ranks.time(at, part));
            own.value > (DISTINCT_FACTOR * other.value).max(other.value + DISTINCT_SHARE * run.elapsed_ns)
                && is_beyond_error(own.value - other.value, own.sampling_variance + other.sampling_variance)
        })
    };
    // A rank that only has less of the same work can be followed from run to run only if all have the same ranks. If it is catching
    // up, it differs most in the other runs, of which one alone may be noise.
    let has_same_ranks = runs.iter().all(|run| run.ranks == nearest.ranks);
    let differ_in = |run: &MeasuredRun, ranks: [&RankTimes; 2]| match ranks
        .map(|it| run.kept.iter().find(|kept| kept.rank == it.rank))
    {
        [Some(one), Some(other)] => has_more(run, one, other) || has_more(run, other, one),
        _ => false,
    };
    let is_like = |rank: &RankTimes, leader: &RankTimes| match has_same_ranks {
        true => {
            !differ_in(nearest, [rank, leader])
                && runs.iter().filter(|run| differ_in(run, [rank, leader])).count() <= runs.len() / 4
        }
        false => !has_more(nearest, rank, leader),
    };
    let (mut by_load, mut leaders, mut members) = (Vec::from_iter(&nearest.kept), Vec::new(), Vec::new());
    by_load.sort_by(|a, b| b.compute_ns.total_cmp(&a.compute_ns));
    for rank in by_load {
        let group = leaders
            .iter()
            .position(|&leader| is_like(rank, leader))
            .unwrap_or(leaders.len().min(MAX_GROUPS - 1));
        leaders.extend((group == leaders.len()).then_some(rank));
        members.push((place(nearest, rank), group));
    }
    let distance = |a: f64, b: f64| (a - b).abs();
    let group_at = |own: f64| {
        members.iter().min_by(|a, b| distance(a.0, own).total_cmp(&distance(b.0, own))).map(|it| it.1)
    };
    let group = |(at, &leader): (usize, &&RankTimes)| {
        let in_run = |run: &'a MeasuredRun| {
            let mut own =
                Vec::from_iter(run.kept.iter().filter(|rank| group_at(place(run, rank)) == Some(at)));
            let from_leader = |rank: &RankTimes| distance(place(run, rank), place(nearest, leader));
            if own.is_empty() {
                own.extend(run.kept.iter().min_by(|a, b| from_leader(a).total_cmp(&from_leader(b))));
            }
            BusyRanks::among(own.into_iter())
        };
        Group { leader: leader.rank, in_runs: runs.iter().map(in_run).collect() }
    };
    leaders.iter().enumerate().map(group).collect()
}

/// Joins the groups into one if they take turns in most runs. Returns whether they do.
pub(super) fn join_if_taking_turns(groups: &mut Vec<Group<'_>>, runs: &[MeasuredRun]) -> bool {
    // For each run: the compute time of all groups but the busiest, and the rest of the time of that one, as shares of the run.
    let shares = Vec::from_iter(runs.iter().enumerate().map(|(at, run)| {
        let each = groups.iter().map(|group| group.in_runs[at].compute_ns() / run.elapsed_ns);
        let busiest = each.clone().fold(0.0, f64::max);
        (each.sum::<f64>() - busiest, 1.0 - busiest)
    }));
    let matches = |&&(others, waiting): &&(f64, f64)| {
        others >= MIN_TURN_SHARE && (waiting - others).abs() <= TURNS_TOLERANCE * others
    };
    let take_turns = 2 * shares.iter().filter(matches).count() > runs.len();
    for other in groups.split_off(if take_turns { 1 } else { groups.len() }) {
        groups[0].in_runs.iter_mut().zip(other.in_runs).for_each(|(own, theirs)| own.0.extend(theirs.0));
    }
    take_turns
}

/// Returns a rank's place in its job, from 0 for the first to 1 for the last.
fn place(run: &MeasuredRun, rank: &RankTimes) -> f64 {
    f64::from(rank.rank) / f64::from(run.ranks.saturating_sub(1).max(1))
}
