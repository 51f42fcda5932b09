//! Decides whether a blocked MPI call is proved unable to return until another rank makes a new call.
//!
//! A call that has taken long may only be moving a large message. So the proof must rule out every transfer that
//! the call could be waiting for, using the message counts in the wait state of each stalled rank. Whatever is not
//! known counts against the proof.

use rankscope_model::communication::Members;
use rankscope_model::stall::{
    CollectiveId, Envelope, PostedReceive, RankWaitState, RequiredMembers, ThreadWaitState, Wait,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::MAX_GROUP_EDGES;

/// The calls that return when one of their requests is complete.
const NEED_ONE_REQUEST: [&str; 2] = ["MPI_Waitany", "MPI_Waitsome"];

/// What is known of one operation of a blocked call.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// The operation has completed.
    Complete,
    /// The operation may complete without any new call.
    MayProgress,
    /// The operation cannot progress, but may be complete already, as is a send that MPI has buffered.
    Unmatched,
    /// The operation is not complete, and cannot progress.
    Blocked,
}

/// The members of a communicator that have not made one particular collective call.
struct Absences {
    ranks: FxHashSet<u32>,
    /// Whether one of them made another call in its place or is in `MPI_Finalize`, so that the program is in error.
    is_mismatched: bool,
    /// Whether at most one member has made the call.
    is_alone: bool,
}

/// Holds what is known about all stalled ranks, for checking one call after another.
pub(crate) struct Prover<'a> {
    states: FxHashMap<u32, &'a RankWaitState>,
    /// For each rank, the ranks that may have a message in flight to it.
    senders: FxHashMap<u32, Vec<&'a RankWaitState>>,
    /// Whether some rank's counts are missing, so that it may have a message in flight to any other.
    lacks_counts: bool,
    /// Whether some rank is not stalled, so that nothing is known about it.
    lacks_ranks: bool,
    /// Whether every stalled rank is in the steer hook, the call in which the application accepts steering
    /// commands.
    all_steer: bool,
    absences: FxHashMap<&'a CollectiveId, Absences>,
    /// How many members were looked at to find the `absences`.
    visited: u64,
}

impl<'a> Prover<'a> {
    pub(crate) fn new(all: &'a [RankWaitState], world: &Members) -> Self {
        let states: FxHashMap<_, _> = all.iter().map(|state| (state.rank, state)).collect();
        let mut senders: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for sender in all {
            let counted = sender.message_counts.iter().flatten().filter(|(_, counts)| counts.sent > 0);
            let sending = sender.waits().filter_map(|wait| match wait {
                Wait::Send { to, .. } => Some(*to),
                _ => None,
            });
            for to in counted.map(|(peer, _)| *peer).chain(sending) {
                if states.get(&to).is_some_and(|receiver| sender.in_flight_to(receiver) != Some(0)) {
                    senders.entry(to).or_default().push(sender);
                }
            }
        }
        Self {
            states,
            senders,
            lacks_counts: all.iter().any(|state| state.message_counts.is_none() || state.omits_peers),
            lacks_ranks: (all.len() as u64) < world.count(),
            all_steer: all.iter().all(|state| state.waits().any(|wait| *wait == Wait::Steering)),
            absences: FxHashMap::default(),
            visited: 0,
        }
    }

    /// Returns whether this thread of the rank `own` cannot leave its call until another rank or thread makes a new
    /// one.
    pub(crate) fn is_blocked(&mut self, own: &RankWaitState, thread: &'a ThreadWaitState) -> bool {
        let statuses: Vec<_> = thread.waits.iter().map(|wait| self.status(own, wait)).collect();
        let has = |status| statuses.contains(&status);
        // If nothing can progress and the call has not returned, an unmatched operation is what holds it.
        let is_idle = || !(has(Status::MayProgress) || (has(Status::Unmatched) && self.may_be_copying(own)));
        if NEED_ONE_REQUEST.contains(&&*thread.call) {
            return !has(Status::Complete) && is_idle();
        }
        has(Status::Blocked) || (has(Status::Unmatched) && is_idle()) || self.lacks_messages(own, thread)
    }

    /// Returns whether MPI may be copying a message of some other request, which can delay a call that is complete.
    fn may_be_copying(&self, own: &RankWaitState) -> bool {
        let may_arrive = |receive: &PostedReceive| match receive.from {
            Some(from) => self.may_arrive(from, own, receive.envelope),
            None => self.lacks_ranks || self.may_arrive_from_any(own, receive.envelope),
        };
        let mut peers = own.message_counts.iter().flatten().filter_map(|(peer, _)| self.states.get(peer));
        own.posted_receives.as_ref().is_none_or(|receives| receives.iter().any(may_arrive))
            || peers.any(|peer| own.in_flight_to(peer) != Some(0) && may_transfer(own, peer))
    }

    /// Returns whether a message from rank `from` that matches `wanted` may be in flight to `own`.
    fn may_arrive(&self, from: u32, own: &RankWaitState, wanted: Envelope) -> bool {
        self.states.get(&from).is_none_or(|peer| may_match(peer, own, wanted))
    }

    /// Returns whether a message from any stalled rank that matches `wanted` may be in flight to `own`.
    fn may_arrive_from_any(&self, own: &RankWaitState, wanted: Envelope) -> bool {
        let mut senders = self.senders.get(&own.rank).into_iter().flatten();
        self.lacks_counts || senders.any(|peer| may_match(peer, own, wanted))
    }

    /// Returns whether the call has more receives from one peer than that peer has messages in flight.
    fn lacks_messages(&self, own: &RankWaitState, thread: &ThreadWaitState) -> bool {
        let mut receives: FxHashMap<u32, u64> = FxHashMap::default();
        for wait in &thread.waits {
            if let Wait::Receive { from, .. } = wait {
                *receives.entry(*from).or_default() += 1;
            }
        }
        receives.iter().any(|(from, &wanted)| {
            self.states.get(from).and_then(|peer| peer.in_flight_to(own)).is_some_and(|sent| sent < wanted)
        })
    }

    fn status(&mut self, own: &RankWaitState, wait: &'a Wait) -> Status {
        let blocked_unless = |may_progress| if may_progress { Status::MayProgress } else { Status::Blocked };
        match wait {
            Wait::Send { to, .. } => match self.states.get(to) {
                Some(peer) if own.in_flight_to(peer) == Some(0) => Status::Complete,
                // A message that is not matched can still be queued behind one that is.
                Some(peer) if !may_transfer(own, peer) => Status::Unmatched,
                _ => Status::MayProgress,
            },
            Wait::Receive { from, envelope } => blocked_unless(self.may_arrive(*from, own, *envelope)),
            Wait::AnySource { envelope, .. } => blocked_unless(self.may_arrive_from_any(own, *envelope)),
            Wait::Collective { members, id, needs } => {
                if !self.absences.contains_key(id) {
                    self.visited = self.visited.saturating_add(members.count());
                    if self.visited > MAX_GROUP_EDGES {
                        return Status::MayProgress;
                    }
                }
                let states = &self.states;
                let absent = self.absences.entry(id).or_insert_with(|| absences(states, members, id));
                match needs {
                    _ if absent.is_mismatched => Status::Blocked,
                    RequiredMembers::AllMembers => blocked_unless(absent.ranks.is_empty()),
                    RequiredMembers::Root(root) => blocked_unless(!absent.ranks.contains(root)),
                    RequiredMembers::Receivers if absent.is_alone => Status::Unmatched,
                    RequiredMembers::Receivers | RequiredMembers::Unknown => Status::MayProgress,
                }
            }
            Wait::Steering if !self.all_steer => Status::Unmatched,
            Wait::Steering | Wait::Unknown => Status::MayProgress,
        }
    }
}

/// Returns whether `sender` may have a message in flight that a receive of `receiver` with this envelope would
/// accept.
fn may_match(sender: &RankWaitState, receiver: &RankWaitState, wanted: Envelope) -> bool {
    let sends_it = |wait: &Wait| matches!(wait, Wait::Send { to, envelope, .. } if *to == receiver.rank && wanted.matches(*envelope));
    let may_have_sent_it = sender.counts_with(receiver.rank).is_none_or(|counts| counts.sent > 0)
        && sender.sent_envelopes.as_ref().is_none_or(|sent| sent.may_match(wanted));
    sender.in_flight_to(receiver) != Some(0) && (may_have_sent_it || sender.waits().any(sends_it))
}

/// Returns whether any message of `sender` may be matched by a receive of `receiver`, however long ago that was
/// posted.
fn may_transfer(sender: &RankWaitState, receiver: &RankWaitState) -> bool {
    receiver.posted_receives.is_none()
        || receiver.receives_from(sender.rank).any(|wanted| may_match(sender, receiver, wanted))
}

fn absences(states: &FxHashMap<u32, &RankWaitState>, members: &Members, id: &CollectiveId) -> Absences {
    let absent = members.iter().filter_map(|rank| states.get(&rank));
    let absent: Vec<_> =
        absent.filter(|it| !it.collectives().any(|own| own == id) && it.has_missed(id)).collect();
    Absences {
        ranks: absent.iter().map(|state| state.rank).collect(),
        is_mismatched: absent.iter().any(|it| it.is_finalizing() || it.has_reached(id)),
        is_alone: absent.len() as u64 + 1 >= members.count(),
    }
}
