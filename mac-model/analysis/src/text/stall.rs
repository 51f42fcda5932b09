//! The sentences for a deadlock, and for a stall that may still end.

use rankscope_model::stall::{StallGroup, ThreadState};
use rankscope_model::text::{count, duration};

use super::phrases::Sentences;
use crate::findings::StallDetails;

/// The evidence lists at most this many groups of ranks.
const MAX_LISTED_GROUPS: usize = 8;

pub(super) fn deadlock(StallDetails { stall, groups, .. }: &StallDetails<'_>) -> Sentences {
    let causes = causes(groups);
    let remedy = if causes.iter().any(|group| group.current.state == ThreadState::Finalizing) {
        "The matching call must come before MPI_Finalize."
    } else if causes.iter().any(|group| group.current.is_collective) {
        "All ranks of a communicator must make the same collective calls, in the same order."
    } else {
        "Check the peers and tags, and that each message is posted before either side waits."
    };
    let lasted = duration(causes.iter().map(|group| group.stalled_ns).min().unwrap_or(0) as f64);
    let behind = match stall.blocked_behind as usize {
        0 => String::new(),
        ranks => format!(", with {} behind it", count(ranks, "more rank")),
    };
    Sentences {
        message: stall.describe_deadlock(causes),
        detail: format!("It has lasted over {lasted}{behind}. {remedy}"),
        evidence: evidence(groups),
    }
}

pub(super) fn stall(StallDetails { stall, groups, lead, waiting_ranks }: &StallDetails<'_>) -> Sentences {
    let others = match (lead.current.state, *waiting_ranks) {
        (ThreadState::Waiting | ThreadState::Finalizing, _) if !stall.awaited.is_empty() => {
            format!("; rank {} is still at work, or has not reported its state", stall.awaited[0])
        }
        (ThreadState::Waiting | ThreadState::Finalizing, _) => "; a message may still be in transfer".into(),
        (ThreadState::Computing | ThreadState::Sleeping, 0) => ", beside a thread that waits in MPI".into(),
        (_, 0) => String::new(),
        (_, 1) => ", while 1 rank waits".into(),
        (_, ranks) => format!(", while {} wait", count(ranks, "rank")),
    };
    let lasted = duration(lead.stalled_ns as f64);
    Sentences {
        message: format!(
            "Stalled for over {lasted}: {}{}{others}.",
            lead.clause(),
            lead.current.task_suffix()
        ),
        detail: "It may still end. If this is usual for the program, raise --stall-seconds.".into(),
        evidence: evidence(groups),
    }
}

/// Returns the groups that cause the stall, which come first in `groups`.
fn causes(groups: &[StallGroup]) -> &[StallGroup] {
    &groups[..groups.partition_point(|group| group.is_cause)]
}

/// Returns a line for each group that causes the stall, or for the first group if no cause is known.
fn evidence(groups: &[StallGroup]) -> Vec<String> {
    groups.iter().take(causes(groups).len().clamp(1, MAX_LISTED_GROUPS)).map(StallGroup::sentence).collect()
}
