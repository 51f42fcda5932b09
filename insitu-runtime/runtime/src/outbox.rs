//! The parcels that a node's leader holds on their way to rank 0: those of its own node, and those from the nodes
//! below it in the tree. A parcel is a piece of one node's stream of records.
//!
//! A parcel stays here until the parent in the tree, or rank 0 through the relay file, has said that it has it. A
//! parcel that is stuck in MPI can therefore be sent again by the other route. Parcels are numbered as they come in.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::parcel::{self, Parcel};

/// The node's own parcels and those from below may each have this many bytes, so that neither crowds out the other.
const FULL_BYTES: usize = 512 << 10;
/// The tree stands still if it has taken no parcel for this long, although one waits. A tree that moves any faster
/// takes a parcel up three levels within three seconds.
pub(crate) const STANDSTILL: Duration = Duration::from_millis(750);

/// Where a parcel comes from.
#[derive(Clone, Copy)]
pub enum Source {
    /// The ranks of the leader's node.
    OwnNode,
    /// The nodes below it in the tree.
    Children,
}

/// One leader's parcels, oldest first.
#[derive(Default)]
pub struct Outbox {
    /// The number of the leader's own node, and the length of its stream so far.
    node: u32,
    stream_bytes: u64,
    /// Each parcel, encoded.
    parcels: VecDeque<(Vec<u8>, Source)>,
    /// The size of the parcels from each [`Source`].
    bytes: [usize; 2],
    /// The number of the first of `parcels`.
    first: u64,
    /// Since when the tree has had something to take, and has taken nothing. It stays while the relay file is used.
    waiting_since: Option<Instant>,
}

impl Outbox {
    /// Creates the outbox of the node with this number.
    pub fn new(node: u32) -> Self {
        Self { node, ..Self::default() }
    }

    pub(crate) fn node(&self) -> u32 {
        self.node
    }

    /// Whether there are no parcels.
    pub fn is_empty(&self) -> bool {
        self.parcels.is_empty()
    }

    /// Whether any parcel is not empty.
    pub(crate) fn has_records(&self) -> bool {
        self.parcels.iter().any(|(parcel, _)| parcel.len() > parcel::HEADER_BYTES)
    }

    /// Whether more may be added from `source`.
    pub fn has_room(&self, source: Source) -> bool {
        self.bytes[source as usize] < FULL_BYTES
    }

    fn push(&mut self, parcel: &Parcel<'_>) {
        let source = if parcel.node == self.node { Source::OwnNode } else { Source::Children };
        let encoded = parcel.encode();
        self.bytes[source as usize] += encoded.len();
        self.parcels.push_back((encoded, source));
        self.waiting_since.get_or_insert_with(Instant::now);
    }

    /// Appends whole records to this node's stream.
    pub fn add_records(&mut self, records: &[u8]) {
        for bytes in records.chunks(parcel::MAX_BYTES) {
            self.push(&Parcel { node: self.node, offset: self.stream_bytes, is_last: false, bytes });
            self.stream_bytes += bytes.len() as u64;
        }
    }

    /// Adds a parcel without records. It shows rank 0 that the tree still moves, or that this node `is_last`.
    pub(crate) fn add_empty_parcel(&mut self, is_last: bool) {
        self.push(&Parcel { node: self.node, offset: self.stream_bytes, is_last, bytes: &[] });
    }

    /// Adds the parcels in a message from a node below.
    pub(crate) fn add_message(&mut self, message: &[u8]) {
        Parcel::all_in(message).for_each(|parcel| self.push(&parcel));
    }

    /// Returns a message with the parcels from the number `from` on, and the number after its last. It has at least
    /// one parcel, and otherwise at most `max_bytes`. Returns `None` if there is no such parcel.
    pub(crate) fn message(&self, from: u64, max_bytes: usize) -> Option<(Vec<u8>, u64)> {
        let (mut message, mut until) = (Vec::new(), from.max(self.first));
        for (parcel, _) in self.parcels.iter().skip((until - self.first) as usize) {
            if !message.is_empty() && message.len() + parcel.len() > max_bytes {
                break;
            }
            message.extend_from_slice(parcel);
            until += 1;
        }
        (!message.is_empty()).then_some((message, until))
    }

    /// Whether any parcel before the number `until` is still here.
    pub(crate) fn holds_any_before(&self, until: u64) -> bool {
        self.first < until
    }

    /// Removes the parcels before the number `until`, which rank 0 has read from the relay file.
    pub(crate) fn remove_relayed(&mut self, until: u64) {
        while self.first < until
            && let Some((parcel, source)) = self.parcels.pop_front()
        {
            self.bytes[source as usize] -= parcel.len();
            self.first += 1;
        }
    }

    /// Removes the parcels before the number `until`, which the parent in the tree or the writer has received.
    pub(crate) fn remove_received(&mut self, until: u64) {
        self.remove_relayed(until);
        self.waiting_since = (!self.is_empty()).then(Instant::now);
    }

    /// Whether the tree stands still at `now`.
    pub(crate) fn stands_still(&self, now: Instant) -> bool {
        self.waiting_since.is_some_and(|since| now.saturating_duration_since(since) >= STANDSTILL)
    }
}
