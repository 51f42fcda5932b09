//! Brings the profiles of runs to one basis, and joins those of repeated runs.
//!
//! A profile holds a run's times, per step or in total.

use std::collections::BTreeSet;

use super::counts::Counts;
use super::functions::FunctionTimes;
use super::profile::{EntryTime, Profile};
use super::series::Series;

/// Inferred steps are comparable if their numbers differ by less than this share.
const SAME_STEPS: f64 = 0.03;

/// Puts every profile in total, unless all have steps that can be compared. Returns the index of a run that has no total
/// because it is unfinished, if that is why it fails.
pub(super) fn use_one_basis(runs: &mut [Profile]) -> Result<(), usize> {
    let [fewest, most] =
        [Iterator::min, Iterator::max].map(|pick| pick(runs.iter().map(|run| run.steps)).flatten());
    // The search for the main loop may have come to different results.
    let is_doubtful = runs.iter().any(|run| run.has_inferred_steps)
        && runs.iter().all(|run| run.in_total.is_some())
        && most.unwrap_or(0) as f64 > (1.0 + SAME_STEPS) * fewest.unwrap_or(0) as f64;
    for (index, run) in runs.iter_mut().enumerate().filter(|_| fewest.is_none() || is_doubtful) {
        if run.steps.is_some() {
            *run = *run.in_total.take().ok_or(index)?;
        }
    }
    Ok(())
}

/// Returns the mean of `repeats`, which are on one basis. There is at least one.
pub(super) fn join(mut repeats: Vec<Profile>) -> Profile {
    let count = repeats.len();
    if count == 1 {
        return repeats.remove(0);
    }
    let mean = |amount: &dyn Fn(&Profile) -> f64| repeats.iter().map(amount).sum::<f64>() / count as f64;
    let parts = BTreeSet::from_iter(repeats.iter().flat_map(|run| run.times.keys()));
    let times = parts.into_iter().map(|part| {
        // A rank stands out only if it does in every repeat.
        let rank = repeats[0].peak(part).0;
        let is_same_rank = repeats.iter().all(|run| run.peak(part).0 == rank);
        let time = EntryTime {
            series: Series::mean_of(&Vec::from_iter(repeats.iter().map(|run| run.series(part)))),
            peak: (rank, mean(&|run| if is_same_rank { run.peak(part).1 } else { run.mean(part) })),
            repeats: repeats.iter().map(|run| run.mean(part)).collect(),
        };
        (part.clone(), time)
    });
    let tasks = BTreeSet::from_iter(repeats.iter().flat_map(|run| run.mpi_in_tasks.keys()));
    let in_task =
        |task: &String| (task.clone(), mean(&|run| run.mpi_in_tasks.get(task).copied().unwrap_or(0.0)));
    let longest_wait = repeats.iter().map(|run| run.cpu_wait).max_by(|a, b| a.1.total_cmp(&b.1));
    let has_instructions = repeats.iter().all(|run| run.counts.instructions.is_some());
    Profile {
        name: format!("{} and {} more", repeats[0].name, count - 1),
        complete: repeats.iter().all(|run| run.complete),
        times: times.collect(),
        mpi_in_tasks: tasks.into_iter().map(in_task).collect(),
        functions: FunctionTimes::mean_of(repeats.iter().map(|run| &run.functions)),
        counts: Counts {
            bytes: mean(&|run| run.counts.bytes),
            messages: mean(&|run| run.counts.messages),
            calls: mean(&|run| run.counts.calls),
            instructions: has_instructions.then(|| mean(&|run| run.counts.instructions.unwrap_or(0.0))),
        },
        repeats: count,
        cpu_wait: (longest_wait.map_or(0, |(rank, _)| rank), mean(&|run| run.cpu_wait.1)),
        ..repeats[0].clone()
    }
}
