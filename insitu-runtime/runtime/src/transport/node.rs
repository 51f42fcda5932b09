//! Carries the records of a node's ranks to its leader, which is its first rank, through shared memory.
//!
//! Each other rank, a *member*, has a ring buffer there. Its helper thread writes to that, and the leader's helper
//! thread reads it, so no rank's records wait for what the application does on another. A rank that cannot attach
//! the memory counts as a node of its own.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use mpi::collective::Root as _;
use mpi::topology::{Communicator, SimpleCommunicator};
use rankscope_format::control::random_id;
use rankscope_lock_free::byte_ring::ByteRing;
use rankscope_log::OrLog;
use rankscope_os::shared_memory::SharedMemory;

/// The rings together take about this much, within the limits for one. The leader touches all of it.
const ALL_RINGS_BYTES: usize = 2 << 20;
const RING_BYTES: [usize; 2] = [8 << 10, 256 << 10];
/// Each rank has this many words: its state, its rank in the world, and the two positions of its ring. The leader
/// has no ring, so its third word is a random number by which members recognise the memory, and its fourth the newest
/// request for a trace.
const WORDS_PER_RANK: usize = 4;

/// The states of a rank. It is 0 if the rank has not attached the memory.
const OPEN: u64 = 1;
const ENDED: u64 = 2;
const ABANDONED: u64 = 3;

/// One rank's part of a node's shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Mailbox {
    memory: SharedMemory,
    /// The rank's number on the node.
    index: usize,
}

impl Mailbox {
    /// Makes or attaches the memory, collectively over the ranks of a `node`. Returns `None` if this rank shares it
    /// with no other.
    pub(crate) fn connect(node: &SimpleCommunicator, world_rank: u32) -> Option<Self> {
        let (ranks, index) = (node.size() as usize, node.rank() as usize);
        let ring_bytes = (ALL_RINGS_BYTES / ranks).clamp(RING_BYTES[0], RING_BYTES[1]);
        let (words, bytes) = (WORDS_PER_RANK * ranks, ring_bytes * (ranks - 1));
        let made = (index == 0 && ranks > 1)
            .then(|| SharedMemory::create(words, bytes).or_log("make shared memory"));
        let mut identity = made.flatten().map_or([0; 2], |memory| [memory.id as u64, random_id() | 1]);
        made.flatten().inspect(|memory| memory.words[2].store(identity[1], Release));
        node.process_at_rank(0).broadcast_into(&mut identity);
        let [id, token] = Some(identity).filter(|identity| identity[1] != 0)?;
        let memory = made
            .unwrap_or_else(|| SharedMemory::attach(id as _, words, bytes).or_log("attach shared memory"))?;
        let own = Some(Self { memory, index }).filter(|_| memory.words[2].load(Acquire) == token)?;
        own.words()[1].store(world_rank.into(), Relaxed);
        own.words()[0].store(OPEN, Release);
        Some(own)
    }

    pub(crate) fn is_member(&self) -> bool {
        self.index > 0
    }

    fn words(&self) -> &'static [AtomicU64] {
        &self.memory.words[WORDS_PER_RANK * self.index..][..WORDS_PER_RANK]
    }

    fn state(&self) -> u64 {
        self.words()[0].load(Acquire)
    }

    fn ring(&self) -> ByteRing<'static> {
        let length = self.memory.bytes.len() / (self.memory.words.len() / WORDS_PER_RANK - 1);
        let bytes = &self.memory.bytes[(self.index - 1) * length..][..length];
        ByteRing { written: &self.words()[2], read: &self.words()[3], bytes }
    }

    /// Passes as much of a member's records to the leader as there is room for, and returns how many bytes that is.
    pub(super) fn write(&self, records: &[u8]) -> usize {
        let leader = Self { index: 0, ..*self };
        if leader.state() == ABANDONED { records.len() } else { self.ring().write(records) }
    }

    /// Returns the size of a member's ring.
    pub(super) fn ring_bytes(&self) -> usize {
        self.ring().bytes.len()
    }

    /// Gives the node this rank's newest request for a trace, and returns the node's.
    pub(super) fn share_trace_request(&self, own: u64) -> u64 {
        let shared = &self.memory.words[3];
        if own > shared.load(Relaxed) {
            shared.fetch_max(own, Relaxed).max(own)
        } else {
            shared.load(Relaxed)
        }
    }

    /// Tells the leader that this member has written all its records.
    pub(super) fn end(&self) {
        self.words()[0].store(ENDED, Release);
    }

    /// Tells the node's other ranks not to wait for this one, which has given up its recording. It takes no lock.
    pub(crate) fn abandon(&self) {
        self.words()[0].store(ABANDONED, Release);
    }
}

/// The leader's view of the members that have not ended, each with the start of a record that is not whole yet.
#[derive(Default)]
pub(super) struct Members(Vec<(Mailbox, Vec<u8>)>);

impl Members {
    /// Lists the members. Call it on the leader, after a collective that follows [`Mailbox::connect`].
    pub(super) fn of(leader: Mailbox) -> Self {
        let all = (1..leader.memory.words.len() / WORDS_PER_RANK).map(|index| Mailbox { index, ..leader });
        Self(all.filter(|member| member.state() != 0).map(|member| (member, Vec::new())).collect())
    }

    pub(super) fn have_ended(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends the whole records that the members have written to `records`. Returns the world ranks of those that
    /// have abandoned their recording.
    pub(super) fn read_into(&mut self, records: &mut Vec<u8>) -> Vec<u32> {
        let mut abandoned = Vec::new();
        self.0.retain_mut(|(member, unread)| {
            let state = member.state();
            member.ring().read_into(unread);
            rankscope_format::move_whole_records(unread, records);
            abandoned.extend((state == ABANDONED).then(|| member.words()[1].load(Relaxed) as u32));
            state == OPEN
        });
        abandoned
    }
}
