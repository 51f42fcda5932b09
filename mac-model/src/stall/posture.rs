//! What one rank knows of its own standstill. It passes only between the ranks of one job, so it is no part
//! of the format.

use serde::{Deserialize, Serialize};

use super::State;
use crate::communication::Members;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Posture {
    pub rank: u32,
    pub since_ns: u64,
    pub threads: Vec<Stance>,
    /// Point-to-point messages since the start, in order of peer. `None` if they did not fit.
    pub messages: Option<Vec<(u32, Tally)>>,
    /// As many as fit. `None` if it has yet to use any.
    pub communicators: Option<Vec<Past>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub sent: u64,
    pub received: u64,
}

/// The collective calls that a rank has made on a communicator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Past {
    pub communicator: u64,
    pub calls: u64,
    /// The marks of the last eight, the newest in the lowest byte.
    pub marks: u64,
}

/// Where one thread stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stance {
    pub state: State,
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
        is_tallied: bool,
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
        party: Party,
    },
    /// Something that takes another rank.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    /// Communicators that differ in this are not the same.
    pub lineage: u64,
    /// `None` is `MPI_ANY_TAG`.
    pub tag: Option<i32>,
}

/// What the ranks in one collective call have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Party {
    pub communicator: u64,
    /// How many collectives went before it there.
    pub number: u64,
    pub function: String,
    pub root: i32,
    /// Calls that differ in this do not match.
    pub mark: u8,
}

impl Wait {
    pub(super) fn tag(&self) -> Option<i32> {
        match self {
            Self::Send { envelope, .. }
            | Self::Receive { envelope, .. }
            | Self::AnySource { envelope, .. } => envelope.tag,
            Self::Collective { .. } | Self::Unknown => None,
        }
    }
}

impl Envelope {
    pub(super) fn takes(self, sent: Self) -> bool {
        self.lineage == sent.lineage && (self.tag.is_none() || self.tag == sent.tag)
    }
}

impl Posture {
    pub(super) fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.threads.iter().flat_map(|thread| &thread.waits)
    }

    pub(super) fn is_finalizing(&self) -> bool {
        self.threads.iter().any(|thread| thread.state == State::Finalizing)
    }

    /// Whether it is known to have yet to make this collective call, or to have made another in its place.
    pub(super) fn has_missed(&self, party: &Party) -> bool {
        let has_missed = |past: &Past| match past.calls.checked_sub(party.number.saturating_add(1)) {
            Some(later) => {
                past.marks.to_le_bytes().get(later as usize).is_some_and(|&mark| mark != party.mark)
            }
            None => true,
        };
        let Some(pasts) = &self.communicators else { return true };
        let mut pasts = pasts.iter().filter(|past| past.communicator == party.communicator).peekable();
        pasts.peek().is_some() && pasts.all(has_missed)
    }

    fn tally(&self, peer: u32) -> Option<Tally> {
        let messages = self.messages.as_ref()?;
        Some(messages.binary_search_by_key(&peer, |row| row.0).map_or(Tally::default(), |at| messages[at].1))
    }

    /// How many of its messages to `receiver` that rank has not seen the end of.
    pub(super) fn under_way_to(&self, receiver: &Self) -> Option<u64> {
        let is_untallied =
            |wait: &&Wait| matches!(wait, Wait::Send { to, is_tallied: false, .. } if *to == receiver.rank);
        let sent =
            self.tally(receiver.rank)?.sent.saturating_add(self.waits().filter(is_untallied).count() as u64);
        Some(sent.saturating_sub(receiver.tally(self.rank)?.received))
    }
}
