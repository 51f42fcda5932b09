//! A deadlock, or a stall that may still end.

use rankscope_model::stall::{Stall, StallGroup, ThreadState};
use rankscope_model::text::{count, duration};

use super::{AnalysisContext, Finding};

const MOST_EVIDENCE: usize = 8;

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    stall_finding(case.slice.stall(case.run)?)
}

/// `None` if no rank is held up in MPI.
pub fn stall_finding(stall: &Stall) -> Option<Finding> {
    let lines = stall.groups(&stall.threads);
    let causes = &lines[..lines.partition_point(|line| line.is_cause)];
    let (kind, lead, message, detail) = if stall.deadlocked.is_empty() {
        let (lead, message) = hold_up(stall, &lines)?;
        let detail = "It may still end. If this is usual for the program, raise --stall-seconds.";
        ("stall", lead, message, detail.into())
    } else {
        let lead = causes.iter().min_by_key(|line| (line.current.task.is_empty(), line.stalled_ns))?;
        ("deadlock", lead, stall.describe_deadlock(causes), advice(stall, causes))
    };
    Some(Finding {
        kind,
        ranks: if stall.causes().is_empty() { &lead.ranks } else { stall.causes() }.into(),
        task: Some(lead.current.task.clone()).filter(|task| !task.is_empty()),
        message,
        detail,
        evidence: lines.iter().take(causes.len().clamp(1, MOST_EVIDENCE)).map(StallGroup::sentence).collect(),
        at_stake_s: lead.stalled_ns as f64 / 1e9,
        ..Finding::default()
    })
}

fn hold_up<'a>(stall: &Stall, lines: &'a [StallGroup]) -> Option<(&'a StallGroup, String)> {
    let waiting = stall.threads.chunk_by(|a, b| a.rank == b.rank);
    let waiting = waiting.filter(|rows| rows.iter().all(|row| row.current.state.needs_others())).count();
    let first = lines.first().filter(|line| line.is_cause);
    let lead = (first.or_else(|| lines.iter().find(|line| line.current.state.needs_others())))
        .or_else(|| lines.iter().find(|line| line.current.state == ThreadState::Busy))?;
    let rest = match (lead.current.state, waiting) {
        (ThreadState::Waiting | ThreadState::Finalizing, _) if !stall.awaited.is_empty() => {
            format!("; rank {} is still at work, or cannot be heard", stall.awaited[0])
        }
        (ThreadState::Waiting | ThreadState::Finalizing, _) => "; a message may still be in transfer".into(),
        (ThreadState::Computing, 0) => ", beside a thread that waits in MPI".into(),
        (_, 0) => String::new(),
        (_, 1) => ", while 1 rank waits".into(),
        (_, ranks) => format!(", while {} wait", count(ranks, "rank")),
    };
    let still = duration(lead.stalled_ns as f64);
    Some((lead, format!("Stalled for over {still}: {}{}{rest}.", lead.clause(), lead.current.task_suffix())))
}

fn advice(stall: &Stall, causes: &[StallGroup]) -> String {
    let remedy = if causes.iter().any(|line| line.current.state == ThreadState::Finalizing) {
        "The matching call must come before MPI_Finalize."
    } else if causes.iter().any(|line| line.current.is_collective) {
        "All ranks of a communicator must make the same collective calls, in the same order."
    } else {
        "Check the peers and tags, and that each message is posted before either side waits."
    };
    let still = duration(causes.iter().map(|line| line.stalled_ns).min().unwrap_or(0) as f64);
    let behind = match stall.blocked_behind as usize {
        0 => String::new(),
        ranks => format!(", with {} behind it", count(ranks, "more rank")),
    };
    format!("It has lasted over {still}{behind}. {remedy}")
}
