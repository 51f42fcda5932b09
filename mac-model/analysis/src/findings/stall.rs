//! Turns a stall report, which is rank 0's diagnosis of the ranks that make no progress, into a finding.
//!
//! The report already says whether the ranks' waits form a cycle (a deadlock) or not (a stall, which may
//! still end). This file groups the ranks by what they are doing, and picks the group that explains it best.

use rankscope_model::stall::{Stall, StallGroup, ThreadState};

use super::figures::StallDetails;
use super::finding::{Finding, Problem};

/// Returns `None` if no rank is held up in MPI.
pub(crate) fn from_stall(stall: &Stall) -> Option<Finding<'_>> {
    let (groups, is_deadlock) = (stall.groups(&stall.threads), !stall.deadlocked.is_empty());
    let lead = if is_deadlock { deadlock_lead(&groups) } else { stall_lead(&groups) }?.clone();
    let ranks = if stall.causes().is_empty() { &lead.ranks } else { stall.causes() }.into();
    let lost_ns = lead.stalled_ns as f64;
    let by_rank = stall.threads.chunk_by(|a, b| a.rank == b.rank);
    let waiting_ranks =
        by_rank.filter(|threads| threads.iter().all(|it| it.current.state.needs_others())).count();
    let details = StallDetails { stall, groups, lead, waiting_ranks };
    let problem = if is_deadlock { Problem::Deadlock(details) } else { Problem::Stall(details) };
    Some(Finding::new(problem, ranks, lost_ns))
}

/// Picks the group in the cycle that blocked last, preferring one that is inside a task (a timed region of
/// the application).
fn deadlock_lead(groups: &[StallGroup]) -> Option<&StallGroup> {
    let causes = groups.iter().filter(|group| group.is_cause);
    causes.min_by_key(|group| (group.current.task.is_empty(), group.stalled_ns))
}

/// Picks the group that the others wait for, or else one that waits, or else one that is busy inside MPI.
fn stall_lead(groups: &[StallGroup]) -> Option<&StallGroup> {
    (groups.first().filter(|group| group.is_cause))
        .or_else(|| groups.iter().find(|group| group.current.state.needs_others()))
        .or_else(|| groups.iter().find(|group| group.current.state == ThreadState::Busy))
}
