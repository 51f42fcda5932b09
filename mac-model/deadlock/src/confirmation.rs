//! Has every rank of a suspected deadlock confirm its page before the deadlock is reported.
//!
//! Pages are written at different times, and a rank that is stopped, or cut off from the file system, cannot
//! withdraw its own. So rank 0 reads the pages and then writes a new round number in the file. Each rank that
//! is still in the same call copies the number to its page. All ranks that do so were in their calls at the
//! moment when the number was written.

use std::time::{Duration, Instant};

use rankscope_model::communication::Members;
use rankscope_model::stall::{RankWaitState, Stall};
use rustc_hash::FxHashMap;

use crate::diagnosis::diagnose_with;

type ByRank = FxHashMap<u32, RankWaitState>;

pub struct Confirmation {
    /// How long the ranks get to answer.
    timeout: Duration,
    round: u64,
    asked_at: Option<Instant>,
    /// The suspects, as they were when the round began.
    asked: ByRank,
    /// A proved deadlock cannot end, so its ranks are not asked again. A debugger may be attached to them by now.
    proved: ByRank,
    /// Since when some suspect has been unconfirmed.
    waiting_since: Option<Instant>,
}

impl Confirmation {
    pub fn new(timeout: Duration) -> Self {
        let (asked, proved) = Default::default();
        Self { timeout, round: 0, asked_at: None, asked, proved, waiting_since: None }
    }

    /// Diagnoses the `postures`, whose pages have these `rounds`, and takes unconfirmed ranks to be able to go
    /// on. `None` while answers are due. `ask` writes a round number in the file, and says whether it could.
    pub fn diagnose(
        &mut self,
        postures: &[RankWaitState],
        rounds: &[u64],
        world: &Members,
        now: Instant,
        ask: impl FnOnce(u64) -> bool,
    ) -> Option<Stall> {
        let is_in = |set: &ByRank, at: usize| set.get(&postures[at].rank) == Some(&postures[at]);
        let set_of =
            |all: &[usize]| all.iter().map(|&at| (postures[at].rank, postures[at].clone())).collect();
        // A rank cannot come back from `MPI_Finalize`.
        let is_confirmed = |at: usize| {
            postures[at].is_finalizing()
                || is_in(&self.proved, at)
                || (rounds[at] == self.round && is_in(&self.asked, at))
        };
        let (suspected, suspects) = diagnose_with(postures, world, |_| true);
        let (old, new): (Vec<usize>, Vec<usize>) =
            suspects.iter().filter(|&&at| !is_confirmed(at)).partition(|&&at| is_in(&self.asked, at));
        if old.is_empty() && new.is_empty() {
            (self.proved, self.waiting_since) = (set_of(&suspects), None);
            return Some(suspected);
        }
        let (stall, stuck) =
            diagnose_with(postures, world, |at| is_confirmed(at) || suspects.binary_search(&at).is_err());
        self.proved = set_of(&stuck);

        // A round runs to its end, so that a rank whose page keeps changing cannot hold up the others' proof.
        let is_over = old.is_empty() || self.asked_at.is_none_or(|at| now - at >= self.timeout);
        if !new.is_empty() && is_over && ask(self.round + 1) {
            (self.round, self.asked, self.asked_at) = (self.round + 1, set_of(&suspects), Some(now));
        }
        (now - *self.waiting_since.get_or_insert(now) >= self.timeout).then_some(stall)
    }

    /// Whether [`Self::diagnose`] should be called again even if no page changes.
    pub fn is_waiting(&self, now: Instant) -> bool {
        self.waiting_since.is_some_and(|since| {
            now - self.asked_at.unwrap_or(since).max(since) < self.timeout.saturating_mul(2)
        })
    }
}
