//! What one rank knows of its own standstill. It passes only between the ranks of one job, so it is no part
//! of the format.

use serde::{Deserialize, Serialize};

use super::{SentEnvelopes, ThreadState};
use crate::communication::Members;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankWaitState {
    pub rank: u32,
    pub since_ns: u64,
    pub threads: Vec<ThreadWaitState>,
    /// Point-to-point messages since the start, in order of peer. `None` if the counts are not exact.
    pub message_counts: Option<Vec<(u32, MessageCounts)>>,
    /// Some peers did not fit in `messages`.
    pub omits_peers: bool,
    /// Those of the sends that are counted in `messages`. `None` if they are not all known.
    pub sent_envelopes: Option<SentEnvelopes>,
    /// The non-blocking receives that no call has completed yet. `None` if they are not all known.
    pub posted_receives: Option<Vec<PostedReceive>>,
    /// As many as fit. `None` if it has yet to use any.
    pub collective_histories: Option<Vec<CollectiveHistory>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessageCounts {
    pub sent: u64,
    pub received: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PostedReceive {
    /// `None` is `MPI_ANY_SOURCE`.
    pub from: Option<u32>,
    pub envelope: Envelope,
}

/// The collective calls that a rank has made on a communicator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CollectiveHistory {
    pub communicator: u64,
    pub calls: u64,
    /// The marks of the last eight, the newest in the lowest byte.
    pub signatures: u64,
}

/// Where one thread stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadWaitState {
    pub state: ThreadState,
    pub call: String,
    pub task: String,
    /// Only MPI knows which of several have come to pass.
    pub waits: Vec<Wait>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Wait {
    /// A blocking send is in no tally until it ends.
    Send {
        to: u32,
        envelope: Envelope,
        is_counted: bool,
    },
    Receive {
        from: u32,
        envelope: Envelope,
    },
    AnySource {
        members: Members,
        envelope: Envelope,
    },
    Collective {
        members: Members,
        id: CollectiveId,
        needs: RequiredMembers,
    },
    /// The steer hook, which needs other ranks to call it too.
    Steering,
    /// A request or a communicator that is not known. It may need any rank, or none.
    Unknown,
}

/// The members without which one rank's part in a collective call cannot complete, whatever MPI's algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RequiredMembers {
    AllMembers,
    /// It receives from the root, which has this world rank.
    Root(u32),
    /// It only sends, so it may need the receivers, or nobody if MPI buffers the data.
    Receivers,
    /// That depends on the counts or the topology, and it may copy data to itself.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Envelope {
    /// Communicators that differ in this are not the same.
    pub creation_hash: u64,
    /// `None` is `MPI_ANY_TAG`.
    pub tag: Option<i32>,
    /// The receiver's rank in the communicator, if that is known.
    pub dest: Option<i32>,
}

/// What the ranks in one collective call have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CollectiveId {
    pub communicator: u64,
    /// How many collectives went before it there.
    pub number: u64,
    pub function: String,
    pub root: i32,
    /// Calls that differ in this do not match.
    pub signature: u8,
}

impl Wait {
    pub fn tag(&self) -> Option<i32> {
        match self {
            Self::Send { envelope, .. }
            | Self::Receive { envelope, .. }
            | Self::AnySource { envelope, .. } => envelope.tag,
            Self::Collective { .. } | Self::Steering | Self::Unknown => None,
        }
    }
}

impl Envelope {
    pub fn matches(self, sent: Self) -> bool {
        self.creation_hash == sent.creation_hash && (self.tag.is_none() || self.tag == sent.tag)
    }
}

impl RankWaitState {
    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.threads.iter().flat_map(|thread| &thread.waits)
    }

    pub fn collectives(&self) -> impl Iterator<Item = &CollectiveId> {
        self.waits().filter_map(|wait| match wait {
            Wait::Collective { id: party, .. } => Some(party),
            _ => None,
        })
    }

    /// The receives and probes, blocking or posted earlier, that a message from `sender` could match.
    pub fn receives_from(&self, sender: u32) -> impl Iterator<Item = Envelope> {
        let blocking = self.waits().filter_map(|wait| match *wait {
            Wait::Receive { from, envelope } => Some(PostedReceive { from: Some(from), envelope }),
            Wait::AnySource { envelope, .. } => Some(PostedReceive { from: None, envelope }),
            _ => None,
        });
        let all = blocking.chain(self.posted_receives.iter().flatten().copied());
        all.filter(move |it| it.from.is_none_or(|from| from == sender)).map(|it| it.envelope)
    }

    pub fn is_finalizing(&self) -> bool {
        self.threads.iter().any(|thread| thread.state == ThreadState::Finalizing)
    }

    /// Whether it is known to have yet to make this collective call, or to have made another in its place.
    pub fn has_missed(&self, party: &CollectiveId) -> bool {
        let has_missed = |past: &CollectiveHistory| match past
            .calls
            .checked_sub(party.number.saturating_add(1))
        {
            Some(later) => {
                past.signatures.to_le_bytes().get(later as usize).is_some_and(|&mark| mark != party.signature)
            }
            None => true,
        };
        let Some(pasts) = &self.collective_histories else { return true };
        let mut pasts = pasts.iter().filter(|past| past.communicator == party.communicator).peekable();
        pasts.peek().is_some() && pasts.all(has_missed)
    }

    /// Whether it has begun some collective call in the place that this one has in its communicator's order.
    pub fn has_reached(&self, party: &CollectiveId) -> bool {
        let mut pasts = self.collective_histories.iter().flatten();
        pasts.any(|past| past.communicator == party.communicator && past.calls > party.number)
            || self
                .collectives()
                .any(|own| (own.communicator, own.number) == (party.communicator, party.number))
    }

    pub fn counts_with(&self, peer: u32) -> Option<MessageCounts> {
        let messages = self.message_counts.as_ref()?;
        match messages.binary_search_by_key(&peer, |row| row.0) {
            Ok(at) => Some(messages[at].1),
            Err(_) => (!self.omits_peers).then(MessageCounts::default),
        }
    }

    /// How many of its messages to `receiver` that rank has not seen the end of. `None` if a count is missing, or
    /// if more were received than sent, which shows that some sends were not seen.
    pub fn in_flight_to(&self, receiver: &Self) -> Option<u64> {
        let is_untallied =
            |wait: &&Wait| matches!(wait, Wait::Send { to, is_counted: false, .. } if *to == receiver.rank);
        let sent = self
            .counts_with(receiver.rank)?
            .sent
            .saturating_add(self.waits().filter(is_untallied).count() as u64);
        sent.checked_sub(receiver.counts_with(self.rank)?.received)
    }
}
