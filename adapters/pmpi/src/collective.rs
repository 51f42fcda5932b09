//! Works out the traffic of a collective call from its arguments.
//!
//! The traffic is logical: each block of data is counted as going straight from the rank that has it to each rank
//! that needs it, whatever algorithm MPI uses. Only the sender counts it. `docs/measurements.md` states the rule.
//!
//! Many arguments are significant only at the root, or only without `MPI_IN_PLACE`, and may otherwise hold anything.
//! That is why the functions that read counts and datatypes are unsafe.

use std::ffi::c_int;

use rankscope_model::communication::{Peer, TrafficKind};

use crate::arguments::SuccessfulCall;
use crate::comm::info::CommInfo;
use crate::comm::{cache, history};
use crate::constants::{PROC_NULL, ROOT};
use crate::datatype;
use crate::spec::{Family, Role};
use crate::traffic_event::TrafficEvent;

/// The arguments that describe the data on one side of a call. A function has either one count or an array of them,
/// and either one datatype or an array of them. With `MPI_IN_PLACE`, the receiving side describes what is sent too.
#[derive(Clone, Copy)]
struct Side {
    count: Role,
    counts: Role,
    datatype: Role,
    datatypes: Role,
}

const SEND: Side =
    Side { count: Role::Count, counts: Role::Counts, datatype: Role::Type, datatypes: Role::Types };
const RECEIVE: Side = Side {
    count: Role::RecvCount,
    counts: Role::RecvCounts,
    datatype: Role::RecvType,
    datatypes: Role::RecvTypes,
};

/// A collective call in which this rank takes part. Its methods return `None` to stop early, when there is nothing
/// more to count.
struct Collective<'a, S> {
    call: SuccessfulCall<'a>,
    /// The members of the call's communicator.
    comm: &'a CommInfo,
    /// Receives the call's events, and either applies or stores them.
    sink: S,
}

/// Sends the traffic of `call` to `sink`, and counts the call on its communicator. Returns how many collective calls
/// came before it there, or `None` if it is not a collective that this rank takes part in.
#[inline(always)]
pub(crate) fn describe(call: SuccessfulCall<'_>, sink: impl FnMut(TrafficEvent)) -> Option<u64> {
    let family = call.spec().family;
    // On an intercommunicator, the other ranks of the root's group pass `MPI_PROC_NULL`, and take no part.
    if !family.is_collective() || call.int(Role::Root) == Some(PROC_NULL) {
        return None;
    }
    let comm = cache::for_call(call)?;
    let earlier_calls = history::count_collective(call, comm);
    Collective { call, comm, sink }.describe(family);
    Some(earlier_calls)
}

// All but the rare forms are inlined, so that the wrapper of a simple collective keeps only the lines for that one.
impl<S: FnMut(TrafficEvent)> Collective<'_, S> {
    #[inline(always)]
    fn describe(&mut self, family: Family) -> Option<()> {
        match family {
            Family::Barrier => self.send_to_all(0),
            Family::Broadcast => {
                // SAFETY: a broadcast's count and datatype are significant on every rank that takes part.
                let bytes = unsafe { self.own_block() }?;
                if self.is_root() {
                    self.send_to_all(bytes);
                }
            }
            Family::Reduce | Family::Gather => {
                let root = self.call.int(Role::Root).filter(|&root| root != ROOT)?;
                // SAFETY: every rank contributes a block, except an intercommunicator's root, which passes `MPI_ROOT`.
                let bytes = unsafe { self.own_block() }?;
                if !self.is_root() {
                    self.send(self.comm.destination(root)?, bytes);
                }
            }
            // SAFETY: a scatter's send arguments are significant at the root, with a block for each peer.
            Family::Scatter if self.is_root() => unsafe { self.send_blocks(SEND) }?,
            // SAFETY: on the other ranks, a scatter's one receive count and datatype are significant.
            Family::Scatter => self.add_payload(unsafe { self.block_bytes(RECEIVE, 0) }?),
            Family::Allgather => {
                // SAFETY: every rank contributes a block to an allgather or an allreduce.
                let bytes = unsafe { self.own_block() }?;
                self.send_to_all(bytes);
            }
            Family::Scan => {
                // SAFETY: every rank contributes a block to a scan.
                let bytes = unsafe { self.own_block() }?;
                self.send(Peer::ToLaterMembers(self.comm.group_id()), bytes);
            }
            // SAFETY: an all-to-all's sending side is significant on every rank, with a block for each peer.
            Family::Alltoall => unsafe {
                if self.call.is_in_place() { self.send_blocks(RECEIVE) } else { self.send_blocks(SEND) }
            }?,
            // SAFETY: within one group, a reduce-scatter has a count for each peer.
            Family::ReduceScatter if self.comm.own_rank().is_some() => unsafe { self.send_blocks(SEND) }?,
            Family::ReduceScatter => {
                // SAFETY: on an intercommunicator, a reduce-scatter has a count for each rank of the local group.
                let blocks = (0..self.comm.local_size()).map(|rank| unsafe { self.block_bytes(SEND, rank) });
                let total = blocks.sum::<Option<u64>>()?;
                self.add_payload(total);
                // Only the remote group knows how it divides this rank's vector, so equal shares are assumed.
                self.send_to_all(total / self.comm.size() as u64);
            }
            // SAFETY: the call is a neighbourhood collective, on the communicator that `comm` describes.
            Family::Neighbours => unsafe { self.send_to_neighbours() }?,
            _ => {}
        }
        Some(())
    }

    /// Returns the size of one block. `index` is used only if the side has an array of counts or datatypes.
    ///
    /// # Safety
    /// The arguments of `side` are significant on this rank, and its arrays have more than `index` elements.
    #[inline(always)]
    unsafe fn block_bytes(&self, side: Side, index: usize) -> Option<u64> {
        let call = self.call;
        // SAFETY: `index` is within the arrays, and MPI has just accepted the side's datatypes.
        unsafe {
            let count = if call.has(side.count) {
                call.count(side.count)
            } else {
                call.count_at(side.counts, index)
            }?;
            datatype::bytes(
                count,
                #[inline(always)]
                || {
                    if call.has(side.datatype) {
                        call.handle(side.datatype)
                    } else {
                        call.handle_at(side.datatypes, index)
                    }
                },
            )
        }
    }

    #[inline(always)]
    fn is_root(&self) -> bool {
        self.call.int(Role::Root) == Some(self.comm.own_rank().map_or(ROOT, |rank| rank as c_int))
    }

    #[inline(always)]
    fn add_payload(&mut self, bytes: u64) {
        (self.sink)(TrafficEvent::Payload(bytes));
    }

    /// Counts the one block that this rank contributes as the call's payload, and returns its size.
    ///
    /// # Safety
    /// This rank contributes one block to the call, so the arguments of its sending side are significant.
    #[inline(always)]
    unsafe fn own_block(&mut self) -> Option<u64> {
        // SAFETY: the side is significant. It has an array only in place, and then with a count for each member.
        let bytes = unsafe {
            let index = self.comm.own_rank().unwrap_or(0);
            if self.call.is_in_place() {
                self.block_bytes(RECEIVE, index)
            } else {
                self.block_bytes(SEND, index)
            }
        }?;
        self.add_payload(bytes);
        Some(bytes)
    }

    #[inline(always)]
    fn send(&mut self, peer: Peer, bytes: u64) {
        (self.sink)(TrafficEvent::Message(TrafficKind::Collective, peer, bytes));
    }

    /// Counts a block of the same size for every peer. The peers within the world share one entry.
    #[inline(always)]
    fn send_to_all(&mut self, bytes: u64) {
        self.send(Peer::ToGroup(self.comm.group_id()), bytes);
        for _ in 0..self.comm.external_count() {
            std::hint::cold_path();
            self.send(Peer::ToExternal, bytes);
        }
    }

    /// Counts a separate block for each peer. Equal blocks share one entry. Among unequal blocks, an empty one is not
    /// counted as a message.
    ///
    /// # Safety
    /// The arguments of `side` are significant on this rank, and its arrays have an element for each peer.
    #[inline(always)]
    unsafe fn send_blocks(&mut self, side: Side) -> Option<()> {
        let has_one_count = self.call.has(side.count);
        if has_one_count {
            // SAFETY: the side is significant, and has no arrays.
            let bytes = unsafe { self.block_bytes(side, 0) }?;
            self.add_payload(bytes.saturating_mul(self.comm.size() as u64));
            self.send_to_all(bytes);
            return Some(());
        }
        // SAFETY: the side is significant, and every rank below is a peer's.
        let block_bytes = |rank| unsafe { self.block_bytes(side, rank) };
        let blocks: Vec<u64> = (0..self.comm.size()).map(block_bytes).collect::<Option<_>>()?;
        self.add_payload(blocks.iter().sum());
        if blocks.iter().all(|&bytes| bytes > 0 && bytes == blocks[0]) {
            self.send_to_all(blocks[0]);
            return Some(());
        }
        for (rank, &bytes) in blocks.iter().enumerate() {
            if bytes > 0 && Some(rank) != self.comm.own_rank() {
                self.send(self.comm.destination(rank as c_int)?, bytes);
            }
        }
        Some(())
    }

    /// Counts a block for each neighbour in the communicator's topology.
    ///
    /// # Safety
    ///
    /// The call is a neighbourhood collective, and `self.comm` describes that call's own communicator.
    unsafe fn send_to_neighbours(&mut self) -> Option<()> {
        // SAFETY: MPI has just accepted the communicator for a neighbourhood collective, so it has a topology.
        let neighbours = unsafe { self.comm.out_neighbours(self.call.comm()?) };
        let mut total = 0;
        for (index, &rank) in neighbours.iter().enumerate() {
            // At the edge of a grid that is not periodic, the neighbour is `MPI_PROC_NULL`.
            let Some(peer) = self.comm.destination(rank) else { continue };
            // SAFETY: the send arguments are significant, and their arrays have an element for each neighbour.
            let bytes = unsafe { self.block_bytes(SEND, index) }?;
            if bytes > 0 || self.call.has(Role::Count) {
                self.send(peer, bytes);
            }
            total += bytes;
        }
        self.add_payload(total);
        Some(())
    }
}
