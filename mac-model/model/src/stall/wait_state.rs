//! What a stalled rank knows about the calls in which it is blocked. This is the input of deadlock detection.
//!
//! Each stalled rank writes its [`RankWaitState`] to a shared file, and rank 0 reads them all. These types pass
//! only between the ranks of one job, so they can change without a new format version. Ranks are numbered as in
//! `MPI_COMM_WORLD` unless noted.

use serde::{Deserialize, Serialize};

use super::ThreadState;
use super::envelopes::{Envelope, SentEnvelopes};
use crate::members::Members;

/// The state of one rank that has stopped making progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankWaitState {
    /// The stalled rank.
    pub rank: u32,
    /// When the rank last made progress, in nanoseconds since the recording began.
    pub since_ns: u64,
    /// What its threads are doing.
    pub threads: Vec<ThreadWaitState>,
    /// The point-to-point messages since the start, sorted by peer. It is `None` if the counts are not exact.
    pub message_counts: Option<Vec<(u32, MessageCounts)>>,
    /// Whether some peers were left out of `message_counts` to save space.
    pub omits_peers: bool,
    /// The destinations and tags of the counted sends. It is `None` if they are not all known.
    pub sent_envelopes: Option<SentEnvelopes>,
    /// The non-blocking receives that no call has completed yet. It is `None` if they are not all known.
    pub posted_receives: Option<Vec<PostedReceive>>,
    /// The collective calls on each communicator, for as many as fit. It is `None` if the rank has used no
    /// communicator yet.
    pub collective_histories: Option<Vec<CollectiveHistory>>,
}

/// The numbers of point-to-point messages that a rank has exchanged with one peer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessageCounts {
    /// The messages sent to the peer.
    pub sent: u64,
    /// The messages from the peer whose receives have completed.
    pub received: u64,
}

/// A receive that has been started and has not completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PostedReceive {
    /// The source, or `None` for `MPI_ANY_SOURCE`.
    pub from: Option<u32>,
    /// The communicator and tag that it accepts.
    pub envelope: Envelope,
}

/// The collective calls that a rank has made on one communicator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CollectiveHistory {
    /// The communicator's ID, which is equal on all its members.
    pub communicator: u64,
    /// The number of collective calls so far.
    pub calls: u64,
    /// The [`CollectiveId::signature`] of each of the last eight calls, with the newest in the lowest byte.
    pub signatures: u64,
}

/// What one thread of a stalled rank is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadWaitState {
    /// Whether the thread computes, polls or waits.
    pub state: ThreadState,
    /// The MPI function. It is empty outside MPI.
    pub call: String,
    /// The application's open task (a named, timed region). It is empty if there is none.
    pub task: String,
    /// The operations that the call waits for. If there are several, only MPI knows which are already complete.
    pub waits: Vec<Wait>,
}

/// One operation that a blocked call waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Wait {
    /// A send.
    Send {
        /// The destination.
        to: u32,
        /// The message's communicator and tag.
        envelope: Envelope,
        /// Whether the send is already in [`MessageCounts::sent`]. A blocking send is counted only when it returns.
        is_counted: bool,
    },
    /// A receive or probe with a named source.
    Receive {
        /// The source.
        from: u32,
        /// The communicator and tag that it accepts.
        envelope: Envelope,
    },
    /// A receive or probe with `MPI_ANY_SOURCE`.
    AnySource {
        /// The ranks that could send the message.
        members: Members,
        /// The communicator and tag that it accepts.
        envelope: Envelope,
    },
    /// A collective operation.
    Collective {
        /// The members of the communicator.
        members: Members,
        /// Identifies the same call on the other members.
        id: CollectiveId,
        /// Which members must arrive before this rank can leave.
        needs: RequiredMembers,
    },
    /// rankscope's steer hook, the call in which the application accepts steering commands. All ranks must call it.
    Steering,
    /// An operation on an unknown request or communicator. It may need any rank, or none.
    Unknown,
}

/// The members without which one rank cannot complete a collective call, whatever algorithm MPI uses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RequiredMembers {
    /// The rank needs every member, as in a barrier.
    AllMembers,
    /// The rank receives from the root, which has this world rank.
    Root(u32),
    /// The rank only sends. It may need the receivers, or nobody if MPI buffers the data.
    Receivers,
    /// The answer depends on the counts or on the process topology, and the rank may be copying data to itself.
    Unknown,
}

/// Identifies one collective call. It is equal on all ranks whose calls match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CollectiveId {
    /// The communicator's ID, which is equal on all its members.
    pub communicator: u64,
    /// The number of earlier collective calls on that communicator.
    pub number: u64,
    /// The name of the MPI function.
    pub function: String,
    /// The call's root argument, if it has one.
    pub root: i32,
    /// A short hash of the function and the root. Calls with different signatures do not match.
    pub signature: u8,
}

impl Wait {
    /// Returns the tag of a point-to-point operation, unless it is `MPI_ANY_TAG`.
    pub fn tag(&self) -> Option<i32> {
        match self {
            Self::Send { envelope, .. }
            | Self::Receive { envelope, .. }
            | Self::AnySource { envelope, .. } => envelope.tag,
            Self::Collective { .. } | Self::Steering | Self::Unknown => None,
        }
    }
}

impl RankWaitState {
    /// Returns the operations that any of the rank's threads waits for.
    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.threads.iter().flat_map(|thread| &thread.waits)
    }

    /// Returns the collective calls that the rank is in.
    pub fn collectives(&self) -> impl Iterator<Item = &CollectiveId> {
        self.waits().filter_map(|wait| match wait {
            Wait::Collective { id, .. } => Some(id),
            _ => None,
        })
    }

    /// Returns the receives and probes, blocking or posted earlier, that a message from `sender` could match.
    pub fn receives_from(&self, sender: u32) -> impl Iterator<Item = Envelope> {
        let blocking = self.waits().filter_map(|wait| match *wait {
            Wait::Receive { from, envelope } => Some(PostedReceive { from: Some(from), envelope }),
            Wait::AnySource { envelope, .. } => Some(PostedReceive { from: None, envelope }),
            _ => None,
        });
        let all = blocking.chain(self.posted_receives.iter().flatten().copied());
        all.filter(move |it| it.from.is_none_or(|from| from == sender)).map(|it| it.envelope)
    }

    /// Returns whether the rank is in `MPI_Finalize`.
    pub fn is_finalizing(&self) -> bool {
        self.threads.iter().any(|thread| thread.state == ThreadState::Finalizing)
    }

    /// Returns whether the rank is known not to have made this collective call yet, or to have made a different one
    /// in its place.
    pub fn has_missed(&self, id: &CollectiveId) -> bool {
        let has_missed =
            |history: &CollectiveHistory| match history.calls.checked_sub(id.number.saturating_add(1)) {
                Some(later) => history
                    .signatures
                    .to_le_bytes()
                    .get(later as usize)
                    .is_some_and(|&signature| signature != id.signature),
                None => true,
            };
        let Some(histories) = &self.collective_histories else { return true };
        let mut histories =
            histories.iter().filter(|history| history.communicator == id.communicator).peekable();
        histories.peek().is_some() && histories.all(has_missed)
    }

    /// Returns whether the rank has started any collective call with the same communicator and sequence number as
    /// `id`.
    pub fn has_reached(&self, id: &CollectiveId) -> bool {
        let mut histories = self.collective_histories.iter().flatten();
        histories.any(|history| history.communicator == id.communicator && history.calls > id.number)
            || self.collectives().any(|own| (own.communicator, own.number) == (id.communicator, id.number))
    }

    /// Returns the counts of messages exchanged with `peer`, or `None` if they are unknown.
    pub fn counts_with(&self, peer: u32) -> Option<MessageCounts> {
        let counts = self.message_counts.as_ref()?;
        match counts.binary_search_by_key(&peer, |row| row.0) {
            Ok(at) => Some(counts[at].1),
            Err(_) => (!self.omits_peers).then(MessageCounts::default),
        }
    }

    /// Returns how many of this rank's messages `receiver` has not finished receiving. Returns `None` if a count is
    /// missing, or if more were received than sent, which shows that some sends were not seen.
    pub fn in_flight_to(&self, receiver: &Self) -> Option<u64> {
        let is_uncounted =
            |wait: &&Wait| matches!(wait, Wait::Send { to, is_counted: false, .. } if *to == receiver.rank);
        let sent = self
            .counts_with(receiver.rank)?
            .sent
            .saturating_add(self.waits().filter(is_uncounted).count() as u64);
        sent.checked_sub(receiver.counts_with(self.rank)?.received)
    }
}
