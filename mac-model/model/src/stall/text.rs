//! Describes a stall in words, such as "Rank 0 waits in MPI_Recv for rank 1".
//!
//! A stall is a set of ranks that have stopped making progress. The dashboard and the terminal output share these
//! functions. A task is a named, timed region of the application.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{CurrentCall, Stall, StalledThread, ThreadState};
use crate::text::{self, count};

/// A list of ranks is cut short after this many bytes.
const LIST_BYTES: usize = 24;

/// Stalled ranks that are all in the same call and wait for the same peers.
#[derive(Clone, Debug, PartialEq)]
pub struct StallGroup {
    /// The world ranks, in ascending order.
    pub ranks: Vec<u32>,
    /// What each of them is doing.
    pub current: CurrentCall,
    /// The time for which all of them have been stalled.
    pub stalled_ns: u64,
    /// Whether these ranks are in the deadlock or, if there is none, are the ones that others wait for.
    pub is_cause: bool,
}

/// Formats ranks as `0-3,8`, or as `0,2,4… (64)` if the list is long or `total` exceeds the ranks given.
fn short_list(ranks: &[u32], total: usize) -> String {
    let text = text::ranges(ranks);
    match text.get(..LIST_BYTES).and_then(|start| start.rsplit_once(',')) {
        Some((start, _)) => format!("{start}… ({total})"),
        None if total > ranks.len() => format!("{text}… ({total})"),
        None => text,
    }
}

/// Formats ranks as `rank 2` or `ranks 0-3,8`.
fn ranks_phrase(ranks: &[u32], total: usize) -> String {
    format!("rank{} {}", if total == 1 { "" } else { "s" }, short_list(ranks, total))
}

impl CurrentCall {
    /// Returns a short label: `MPI_Recv`, `computing` or `polling MPI_Test`.
    pub fn label(&self) -> String {
        match self.state {
            ThreadState::Computing => "computing".into(),
            ThreadState::Sleeping => "sleeping".into(),
            ThreadState::Polling => format!("polling {}", self.call),
            _ => self.call.clone(),
        }
    }

    /// Describes what the thread waits for, as in `rank 1, tag 7` or `any of ranks 0-3`. It is empty if there are
    /// no peers.
    pub fn describe_peers(&self) -> String {
        if self.peers.is_empty() {
            return String::new();
        }
        let any = if self.any_peer && self.peer_count > 1 { "any of " } else { "" };
        let tag = self.tag.map_or(String::new(), |tag| format!(", tag {tag}"));
        format!("{any}{}{tag}", ranks_phrase(&self.peers, self.peer_count as usize))
    }

    /// Returns ` in task “halo”`, or an empty string if no task is open.
    pub fn task_suffix(&self) -> String {
        if self.task.is_empty() { String::new() } else { format!(" in task “{}”", self.task) }
    }
}

impl StallGroup {
    /// Returns a group of one rank. Its `stalled_ns` is `u64::MAX` until the caller lowers it.
    pub fn from_thread(thread: &StalledThread) -> Self {
        Self {
            ranks: vec![thread.rank],
            current: thread.current.clone(),
            stalled_ns: u64::MAX,
            is_cause: false,
        }
    }

    /// Formats the group's ranks, as in `0-3,8`.
    pub fn rank_list(&self) -> String {
        short_list(&self.ranks, self.ranks.len())
    }

    /// Describes the group, as in `rank 0 waits in MPI_Recv for rank 1`.
    pub fn clause(&self) -> String {
        let verb = |one, many| if self.ranks.len() == 1 { one } else { many };
        let call = &self.current.call;
        let predicate = match self.current.state {
            ThreadState::Computing => verb("computes", "compute").into(),
            ThreadState::Sleeping => format!("{} outside MPI", verb("sleeps", "sleep")),
            ThreadState::Polling => format!("{} with {call}", verb("polls", "poll")),
            ThreadState::Busy | ThreadState::Finalizing => format!("{} in {call}", verb("is", "are")),
            ThreadState::Waiting => {
                let peers = CurrentCall { tag: None, ..self.current.clone() }.describe_peers();
                format!("{} in {call} for {peers}", verb("waits", "wait"))
            }
        };
        format!("{} {predicate}", ranks_phrase(&self.ranks, self.ranks.len()))
    }

    /// Returns [`Self::clause`] as a full sentence, with the tag and the task.
    pub fn sentence(&self) -> String {
        let tag = self.current.tag.map_or(String::new(), |tag| format!(" (tag {tag})"));
        format!("{}{tag}{}.", self.clause().replacen('r', "R", 1), self.current.task_suffix())
    }
}

impl Stall {
    /// Returns the deadlocked ranks or, if there is no deadlock, the ranks that others wait for.
    pub fn causes(&self) -> &[u32] {
        if self.deadlocked.is_empty() { &self.awaited } else { &self.deadlocked }
    }

    /// Groups the `threads` that do the same thing. The groups that cause the stall come first.
    pub fn groups<'a>(&self, threads: impl IntoIterator<Item = &'a StalledThread>) -> Vec<StallGroup> {
        let causes: FxHashSet<u32> = self.causes().iter().copied().collect();
        let (mut groups, mut indices) = (Vec::new(), FxHashMap::default());
        for thread in threads {
            // Among the ranks in `causes`, the waiting threads cause a deadlock, and the working threads any other
            // stall.
            let is_cause = causes.contains(&thread.rank)
                && (self.deadlocked.is_empty() != thread.current.state.needs_others());
            let at = *indices.entry((is_cause, &thread.current)).or_insert_with(|| {
                groups.push(StallGroup { is_cause, ..StallGroup::from_thread(thread) });
                groups.len() - 1
            });
            let group = &mut groups[at];
            group.ranks.extend((group.ranks.last() != Some(&thread.rank)).then_some(thread.rank));
            group.stalled_ns = group.stalled_ns.min(self.stalled_ns([thread]));
        }
        groups.sort_by_key(|group| !group.is_cause);
        groups
    }

    /// Describes the deadlock in one sentence, given the groups of its ranks.
    pub fn describe_deadlock(&self, groups: &[StallGroup]) -> String {
        let ranks: Vec<u32> = BTreeSet::from_iter(self.deadlocked.iter().copied()).into_iter().collect();
        let what = match groups {
            [only] => only.clause(),
            [first, second] => format!("{}, and {}", first.clause(), second.clause()),
            _ => {
                let calls = BTreeSet::from_iter(groups.iter().map(|group| &*group.current.call));
                let calls = match Vec::from_iter(calls)[..] {
                    [only] => only.into(),
                    [first, second] => format!("{first} and {second}"),
                    ref many => count(many.len(), "different call"),
                };
                format!("{} wait for one another, in {calls}", ranks_phrase(&ranks, ranks.len()))
            }
        };
        format!("Deadlock: {what}.")
    }
}
