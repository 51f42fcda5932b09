//! Orders runs so that similar ones are adjacent, and groups those that differ by little more than noise.
//!
//! The distance between two runs is the sum of the differences in their parts' times (tasks, MPI functions
//! and so on), as a share of a step. The order comes from agglomerative clustering with average linkage. The
//! base is the run that the others are compared with. A line is a cluster of runs, kept in order. A task is a
//! named, timed region of the application.

use std::collections::{BTreeMap, BTreeSet};

use super::change::Contrast;
use super::entry::{EntryKind, ProfileEntry};
use super::profile::Profile;

/// Runs belong to one group if their distance is less than this beyond the noise.
const MAX_GROUP_DISTANCE: f64 = 0.05;

/// Returns the distance that noise alone would put between two runs: the median over all runs against the
/// base.
fn noise(parts: &[ProfileEntry], contrasts: &[Contrast]) -> f64 {
    let outer: BTreeSet<ProfileEntry> = parts.iter().filter_map(ProfileEntry::parent).collect();
    let of_run = |Contrast { changes, .. }: &Contrast| {
        let own =
            changes.iter().filter(|it| it.part.kind != EntryKind::Reported && !outer.contains(&it.part));
        // `noise` is about two standard errors, so half of it is the typical difference.
        own.filter_map(|change| change.noise).sum::<f64>()
            / 2.0
            / changes[0].base.max(changes[0].other).max(1.0)
    };
    let mut shares: Vec<f64> = contrasts.iter().skip(1).map(of_run).collect();
    shares.sort_by(f64::total_cmp);
    shares.get(shares.len() / 2).copied().unwrap_or(0.0)
}

/// Returns each part's time without that of the parts inside it, so that no time counts twice.
fn own_times(run: &Profile) -> BTreeMap<ProfileEntry, f64> {
    let mut own = BTreeMap::new();
    for part in run.times.keys().filter(|part| part.kind != EntryKind::Reported) {
        let ns = run.mean(part);
        *own.entry(part.clone()).or_default() += ns;
        part.parent().into_iter().for_each(|outer| *own.entry(outer).or_default() -= ns);
    }
    own
}

/// Returns the distance between every two runs.
fn distances(runs: &[Profile], parts: &[ProfileEntry]) -> Vec<Vec<f64>> {
    let vector = |run| {
        let own = own_times(run);
        (
            run.mean(&ProfileEntry::ALL),
            parts.iter().map(|part| own.get(part).copied().unwrap_or(0.0)).collect(),
        )
    };
    let vectors: Vec<(f64, Vec<f64>)> = runs.iter().map(vector).collect();
    let between = |a: &(f64, Vec<f64>), b: &(f64, Vec<f64>)| {
        a.1.iter().zip(&b.1).map(|(a, b)| (a - b).abs()).sum::<f64>() / a.0.midpoint(b.0).max(1.0)
    };
    vectors.iter().map(|a| vectors.iter().map(|b| between(a, b)).collect()).collect()
}

/// Returns groups of run indices. Each run starts as a line of its own. The two nearest lines are joined at
/// their nearest ends until one is left, which is read from its quicker end and cut into the groups.
pub(super) fn groups(runs: &[Profile], parts: &[ProfileEntry], contrasts: &[Contrast]) -> Vec<Vec<usize>> {
    let (run_distances, max_distance) =
        (distances(runs, parts), MAX_GROUP_DISTANCE + noise(parts, contrasts));
    // The distance between two lines is the mean distance between their runs.
    let mut between = run_distances.clone();
    let mut lines: BTreeMap<usize, Vec<usize>> = (0..runs.len()).map(|run| (run, vec![run])).collect();
    let mut group_of: Vec<usize> = (0..runs.len()).collect();
    loop {
        let pairs = lines.keys().flat_map(|&a| lines.range(a + 1..).map(move |(&b, _)| (a, b)));
        let Some((a, b)) = pairs.min_by(|x, y| between[x.0][x.1].total_cmp(&between[y.0][y.1])) else {
            break;
        };
        let [mut left, mut right] = [a, b].map(|line| lines.remove(&line).unwrap_or_default());
        if between[a][b] < max_distance {
            right.iter().for_each(|&run| group_of[run] = a);
        }
        let share = left.len() as f64 / (left.len() + right.len()) as f64;
        for &other in lines.keys() {
            let mean = share * between[a][other] + (1.0 - share) * between[b][other];
            (between[a][other], between[other][a]) = (mean, mean);
        }
        let ends = |line: &[usize]| [line[0], line[line.len() - 1]];
        let gap = |&(own, theirs): &(usize, usize)| run_distances[ends(&left)[own]][ends(&right)[theirs]];
        // 0 is a line's first run, and 1 its last.
        let joints = [(1, 0), (1, 1), (0, 0), (0, 1)].into_iter();
        let (own, theirs) = joints.min_by(|x, y| gap(x).total_cmp(&gap(y))).unwrap_or_default();
        if own == 0 {
            left.reverse();
        }
        if theirs == 1 {
            right.reverse();
        }
        lines.insert(a, [left, right].concat());
    }
    let mut line = lines.into_values().next().unwrap_or_default();
    let time = |run: Option<&usize>| run.map(|&run| runs[run].mean(&ProfileEntry::ALL));
    if time(line.first()) > time(line.last()) {
        line.reverse();
    }
    line.chunk_by(|&a, &b| group_of[a] == group_of[b]).map(Vec::from).collect()
}
