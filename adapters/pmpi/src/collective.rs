//! The logical traffic of collectives: each block goes straight from the rank that has it to each rank
//! that needs it, whatever algorithm MPI uses. `docs/measurements.md` states the rule.

use std::ffi::c_int;

use rankscope_model::communication::{Peer, TrafficKind};

use crate::arguments::Arguments;
use crate::constants::{PROC_NULL, ROOT};
use crate::peers::Peers;
use crate::ranks::Ranks;
use crate::spec::{Family, Role};
use crate::transfer::{Effect, Sink, bytes, comm_peers};
use crate::{clues, kin};

/// The roles of one side of a call: one count or many, and one type or many.
type Side = [Role; 4];
const SEND: Side = [Role::Count, Role::Counts, Role::Type, Role::Types];
const RECEIVE: Side = [Role::RecvCount, Role::RecvCounts, Role::RecvType, Role::RecvTypes];

struct Collective<'a> {
    arguments: &'a Arguments<'a>,
    peers: &'a Peers,
    sink: Sink<'a>,
}

/// Does nothing for a call that is no collective.
pub fn describe(arguments: &Arguments<'_>, sink: Sink<'_>) -> Option<()> {
    let rule: fn(&mut Collective<'_>) -> Option<()> = match arguments.spec.family {
        Family::Barrier => |call| call.send_to_all(0),
        Family::Broadcast => |call| call.broadcast(),
        Family::Reduce | Family::Gather => |call| call.gather(),
        Family::Scatter => |call| call.scatter(),
        Family::Allgather => |call| call.allgather(),
        Family::Alltoall => |call| call.send_blocks(call.sending_side()),
        Family::ReduceScatter => |call| call.reduce_scatter(),
        Family::Scan => |call| call.scan(),
        Family::Neighbours => |call| call.neighbours(),
        _ => return None,
    };
    // On an intercommunicator, the root's fellows take no part.
    if arguments.int(Role::Root) == Some(PROC_NULL) {
        return None;
    }
    let ranks = match arguments.spec.family {
        Family::Neighbours => Ranks(Some(comm_peers(arguments)?)),
        _ => Ranks::of(arguments)?,
    };
    clues::of_request(arguments, kin::count_collective(arguments, &ranks)?);
    rule(&mut Collective { arguments, peers: ranks.peers(), sink })
}

impl Collective<'_> {
    fn block(&self, [count, counts, datatype, datatypes]: Side, index: usize) -> Option<u64> {
        let arguments = self.arguments;
        let count = arguments.count(count).or_else(|| arguments.count_at(counts, index))?;
        bytes(count, || arguments.handle(datatype).or_else(|| arguments.handle_at(datatypes, index)))
    }

    /// In place, the receive arguments describe what is sent, and the send arguments mean nothing.
    fn sending_side(&self) -> Side {
        if self.arguments.is_in_place() { RECEIVE } else { SEND }
    }

    fn is_root(&self) -> bool {
        self.arguments.int(Role::Root) == Some(self.peers.own.map_or(ROOT, |own| own as c_int))
    }

    fn payload(&mut self, bytes: u64) -> u64 {
        (self.sink)(Effect::Payload(bytes));
        bytes
    }

    /// The one block that this rank puts in.
    fn own_block(&mut self) -> Option<u64> {
        Some(self.payload(self.block(self.sending_side(), self.peers.own.unwrap_or(0))?))
    }

    fn send(&mut self, peer: Peer, bytes: u64) {
        (self.sink)(Effect::Message(TrafficKind::Collective, peer, bytes));
    }

    fn send_to_all(&mut self, bytes: u64) -> Option<()> {
        self.send(Peer::ToGroup(self.peers.group()), bytes);
        (0..self.peers.external).for_each(|_| self.send(Peer::ToExternal, bytes));
        Some(())
    }

    /// A block for each member. Equal blocks are stored once, and empty ones among unequal are no message.
    fn send_blocks(&mut self, side: Side) -> Option<()> {
        if self.arguments.has(side[0]) {
            let block = self.block(side, 0)?;
            self.payload(block.saturating_mul(self.peers.size as u64));
            return self.send_to_all(block);
        }
        let blocks: Vec<u64> =
            (0..self.peers.size).map(|rank| self.block(side, rank)).collect::<Option<_>>()?;
        self.payload(blocks.iter().sum());
        if blocks.iter().all(|&block| block > 0 && block == blocks[0]) {
            return self.send_to_all(blocks[0]);
        }
        for (rank, &block) in blocks.iter().enumerate() {
            if block > 0 && Some(rank) != self.peers.own {
                self.send(self.peers.to(rank as c_int)?, block);
            }
        }
        Some(())
    }

    fn broadcast(&mut self) -> Option<()> {
        let block = self.own_block()?;
        if self.is_root() { self.send_to_all(block) } else { None }
    }

    fn gather(&mut self) -> Option<()> {
        let root = self.arguments.int(Role::Root).filter(|&root| root != ROOT)?;
        let block = self.own_block()?;
        if !self.is_root() {
            self.send(self.peers.to(root)?, block);
        }
        Some(())
    }

    fn scatter(&mut self) -> Option<()> {
        if self.is_root() {
            return self.send_blocks(SEND);
        }
        self.payload(self.block(RECEIVE, 0)?);
        Some(())
    }

    fn allgather(&mut self) -> Option<()> {
        let block = self.own_block()?;
        self.send_to_all(block)
    }

    fn scan(&mut self) -> Option<()> {
        let block = self.own_block()?;
        self.send(Peer::ToLaterMembers(self.peers.group()), block);
        Some(())
    }

    fn reduce_scatter(&mut self) -> Option<()> {
        if self.peers.own.is_some() {
            return self.send_blocks(SEND);
        }
        // Across an intercommunicator only the other group knows how it divides our vector.
        let whole = (0..self.peers.local_size).map(|rank| self.block(SEND, rank)).sum::<Option<u64>>()?;
        self.payload(whole);
        self.send_to_all(whole / self.peers.size as u64)
    }

    fn neighbours(&mut self) -> Option<()> {
        let mut whole = 0;
        for (index, &rank) in self.peers.destinations(self.arguments.handle(Role::Comm)?).iter().enumerate() {
            let Some(peer) = self.peers.to(rank) else { continue };
            let block = self.block(SEND, index)?;
            if block > 0 || self.arguments.has(Role::Count) {
                self.send(peer, block);
            }
            whole += block;
        }
        self.payload(whole);
        Some(())
    }
}
