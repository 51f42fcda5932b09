//! A stall as people read it, in the picture and in the terminal alike.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{CurrentCall, Stall, StalledThread, ThreadState};
use crate::text::{self, count};

/// Longer lists of ranks are cut.
const LIST_BYTES: usize = 24;

/// Ranks that do the same.
#[derive(Clone, Debug, PartialEq)]
pub struct StallGroup {
    pub ranks: Vec<u32>,
    pub current: CurrentCall,
    pub stalled_ns: u64,
    /// They are in the deadlock, or else are what the others wait for.
    pub is_cause: bool,
}

/// `0-3,8`, or `0,2,4… (64)`. There may be more in `all` than `ranks` has.
fn list(ranks: &[u32], all: usize) -> String {
    let text = text::ranges(ranks);
    match text.get(..LIST_BYTES).and_then(|start| start.rsplit_once(',')) {
        Some((start, _)) => format!("{start}… ({all})"),
        None if all > ranks.len() => format!("{text}… ({all})"),
        None => text,
    }
}

/// `rank 2`, or `ranks 0-3,8`.
fn named(ranks: &[u32], all: usize) -> String {
    format!("rank{} {}", if all == 1 { "" } else { "s" }, list(ranks, all))
}

impl CurrentCall {
    /// `MPI_Recv`, `computing` or `polling MPI_Test`.
    pub fn label(&self) -> String {
        match self.state {
            ThreadState::Computing => "computing".into(),
            ThreadState::Polling => format!("polling {}", self.call),
            _ => self.call.clone(),
        }
    }

    /// `rank 1, tag 7` or `any of ranks 0-3`. Empty if it waits for none.
    pub fn describe_peers(&self) -> String {
        if self.peers.is_empty() {
            return String::new();
        }
        let any = if self.any_peer && self.peer_count > 1 { "any of " } else { "" };
        let tag = self.tag.map_or(String::new(), |tag| format!(", tag {tag}"));
        format!("{any}{}{tag}", named(&self.peers, self.peer_count as usize))
    }

    /// ` in task “halo”`, if there is one.
    pub fn task_suffix(&self) -> String {
        if self.task.is_empty() { String::new() } else { format!(" in task “{}”", self.task) }
    }
}

impl StallGroup {
    pub fn from_thread(row: &StalledThread) -> Self {
        Self { ranks: vec![row.rank], current: row.current.clone(), stalled_ns: u64::MAX, is_cause: false }
    }

    pub fn rank_list(&self) -> String {
        list(&self.ranks, self.ranks.len())
    }

    /// `rank 0 waits in MPI_Recv for rank 1`.
    pub fn clause(&self) -> String {
        let verb = |one, many| if self.ranks.len() == 1 { one } else { many };
        let call = &self.current.call;
        let predicate = match self.current.state {
            ThreadState::Computing => verb("computes", "compute").into(),
            ThreadState::Polling => format!("{} with {call}", verb("polls", "poll")),
            ThreadState::Busy | ThreadState::Finalizing => format!("{} in {call}", verb("is", "are")),
            ThreadState::Waiting => {
                let awaits = CurrentCall { tag: None, ..self.current.clone() }.describe_peers();
                format!("{} in {call} for {awaits}", verb("waits", "wait"))
            }
        };
        format!("{} {predicate}", named(&self.ranks, self.ranks.len()))
    }

    /// The clause, with the tag and the task.
    pub fn sentence(&self) -> String {
        let tag = self.current.tag.map_or(String::new(), |tag| format!(" (tag {tag})"));
        format!("{}{tag}{}.", self.clause().replacen('r', "R", 1), self.current.task_suffix())
    }
}

impl Stall {
    /// The deadlock's ranks, or else those that are waited for.
    pub fn causes(&self) -> &[u32] {
        if self.deadlocked.is_empty() { &self.awaited } else { &self.deadlocked }
    }

    /// The causes come first.
    pub fn groups<'a>(&self, rows: impl IntoIterator<Item = &'a StalledThread>) -> Vec<StallGroup> {
        let causes: FxHashSet<u32> = self.causes().iter().copied().collect();
        let (mut lines, mut places) = (Vec::new(), FxHashMap::default());
        for row in rows {
            let is_cause = causes.contains(&row.rank)
                && (self.deadlocked.is_empty() != row.current.state.needs_others());
            let at = *places.entry((is_cause, &row.current)).or_insert_with(|| {
                lines.push(StallGroup { is_cause, ..StallGroup::from_thread(row) });
                lines.len() - 1
            });
            let line = &mut lines[at];
            line.ranks.extend((line.ranks.last() != Some(&row.rank)).then_some(row.rank));
            line.stalled_ns = line.stalled_ns.min(self.stalled_ns([row]));
        }
        lines.sort_by_key(|line| !line.is_cause);
        lines
    }

    /// The deadlock in one sentence, given the lines of its ranks.
    pub fn describe_deadlock(&self, lines: &[StallGroup]) -> String {
        let cycle: Vec<u32> = BTreeSet::from_iter(self.deadlocked.iter().copied()).into_iter().collect();
        let what = match lines {
            [only] => only.clause(),
            [first, second] => format!("{}, and {}", first.clause(), second.clause()),
            _ => {
                let calls = BTreeSet::from_iter(lines.iter().map(|line| &*line.current.call));
                let calls = match Vec::from_iter(calls)[..] {
                    [only] => only.into(),
                    [first, second] => format!("{first} and {second}"),
                    ref all => count(all.len(), "different call"),
                };
                format!("{} wait for one another, in {calls}", named(&cycle, cycle.len()))
            }
        };
        format!("Deadlock: {what}.")
    }
}
