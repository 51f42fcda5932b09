//! Has every rank of a suspected deadlock confirm its state before the deadlock is reported.
//!
//! Ranks write their wait states to the shared stall file at different times, and a rank that is stopped, or cut
//! off from the file system, cannot erase its outdated state. So rank 0 reads the states and then writes a new
//! round number to the file. Each rank that is still in the same call copies the number to its entry. All ranks
//! that do so were in their calls at the moment when the number was written.

use std::time::{Duration, Instant};

use rankscope_model::communication::Members;
use rankscope_model::stall::{RankWaitState, Stall};
use rustc_hash::FxHashMap;

use crate::diagnosis::diagnose_with;

type ByRank = FxHashMap<u32, RankWaitState>;

/// Rank 0's side of the confirmation rounds.
pub struct Confirmation {
    /// How long the ranks get to answer.
    timeout: Duration,
    /// The number of the latest round.
    round: u64,
    asked_at: Option<Instant>,
    /// The states of the suspected ranks when that round began.
    asked: ByRank,
    /// The ranks of a proved deadlock. It cannot end, so they are not asked again; a debugger may have stopped them
    /// by now.
    proved: ByRank,
    /// Since when some suspected rank has been unconfirmed.
    waiting_since: Option<Instant>,
}

impl Confirmation {
    /// Returns a confirmation in which ranks get `timeout` to answer.
    pub fn new(timeout: Duration) -> Self {
        let (asked, proved) = Default::default();
        Self { timeout, round: 0, asked_at: None, asked, proved, waiting_since: None }
    }

    /// Diagnoses the stalled ranks of `world`. `rounds[i]` is the last round that the rank of `states[i]`
    /// confirmed.
    ///
    /// Returns `None` while answers are still due. After the timeout, unconfirmed ranks count as able to continue.
    /// `ask` must write a new round number to the stall file, and return whether it could.
    pub fn diagnose(
        &mut self,
        states: &[RankWaitState],
        rounds: &[u64],
        world: &Members,
        now: Instant,
        ask: impl FnOnce(u64) -> bool,
    ) -> Option<Stall> {
        let is_in = |set: &ByRank, at: usize| set.get(&states[at].rank) == Some(&states[at]);
        let set_of = |all: &[usize]| all.iter().map(|&at| (states[at].rank, states[at].clone())).collect();
        // A rank cannot come back from `MPI_Finalize`.
        let is_confirmed = |at: usize| {
            states[at].is_finalizing()
                || is_in(&self.proved, at)
                || (rounds[at] == self.round && is_in(&self.asked, at))
        };
        let (suspected, suspects) = diagnose_with(states, world, |_| true);
        let (unanswered, not_asked): (Vec<usize>, Vec<usize>) =
            suspects.iter().filter(|&&at| !is_confirmed(at)).partition(|&&at| is_in(&self.asked, at));
        if unanswered.is_empty() && not_asked.is_empty() {
            (self.proved, self.waiting_since) = (set_of(&suspects), None);
            return Some(suspected);
        }
        let (stall, stuck) =
            diagnose_with(states, world, |at| is_confirmed(at) || suspects.binary_search(&at).is_err());
        self.proved = set_of(&stuck);

        // A round runs to its end, so that a rank whose state keeps changing cannot delay the proof for the others.
        let is_over = unanswered.is_empty() || self.asked_at.is_none_or(|at| now - at >= self.timeout);
        if !not_asked.is_empty() && is_over && ask(self.round + 1) {
            (self.round, self.asked, self.asked_at) = (self.round + 1, set_of(&suspects), Some(now));
        }
        (now - *self.waiting_since.get_or_insert(now) >= self.timeout).then_some(stall)
    }

    /// Returns whether [`Self::diagnose`] should be called again even if no entry in the file changes.
    pub fn is_waiting(&self, now: Instant) -> bool {
        self.waiting_since.is_some_and(|since| {
            now - self.asked_at.unwrap_or(since).max(since) < self.timeout.saturating_mul(2)
        })
    }
}
