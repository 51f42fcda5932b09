//! An opened trace: its threads, and the messages and collectives between them.

use std::ops::Range;

use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::symbols::SymbolId;
use rankscope_model::trace::{Dependence, EndReason};
use rustc_hash::FxHashSet;

use crate::task_graph::TaskGraph;
use crate::thread::{Call, CallId, Thread};

/// The rank of a process outside `MPI_COMM_WORLD`.
pub const EXTERNAL: u32 = u32::MAX;
pub(crate) const UNMATCHED: u32 = u32::MAX;

/// One end of a point-to-point message: its send or its receive.
#[derive(Clone, Copy, Debug)]
pub struct Message {
    /// The sender's rank in `MPI_COMM_WORLD`, or [`EXTERNAL`].
    pub from: u32,
    /// The receiver's.
    pub to: u32,
    /// The communicator's number, or 0 if that is not known.
    pub comm: u32,
    /// The tag.
    pub tag: i32,
    /// The size.
    pub bytes: u64,
    /// The call that began it.
    pub posted: CallId,
    /// The call that completed it.
    pub completed: CallId,
    /// It grows with each message that the rank posts.
    pub(crate) order: u32,
    /// The index of the other end, or [`UNMATCHED`].
    pub(crate) partner: u32,
}

impl Message {
    /// Returns the index of the other end among the receives or the sends, if the trace has it.
    pub fn partner(&self) -> Option<usize> {
        (self.partner != UNMATCHED).then_some(self.partner as usize)
    }
}

/// One member's part in a collective.
#[derive(Clone, Copy, Debug)]
pub struct Collective {
    /// The communicator's number.
    pub comm: u32,
    pub(crate) sequence: u32,
    /// The communicator's members.
    pub group: SymbolId,
    /// The root's rank in the communicator, or `u32::MAX`.
    pub root: u32,
    pub(crate) dependence: Dependence,
    /// The call that began it.
    pub posted: CallId,
    /// The call that completed it.
    pub completed: CallId,
}

/// What a collective or a one-sided call has added to the communication matrix.
#[derive(Clone, Copy, Debug)]
pub struct OtherTraffic {
    /// The call.
    pub call: CallId,
    /// The class of MPI operation.
    pub kind: TrafficKind,
    /// The other end, and the direction.
    pub peer: Peer,
    /// The size of the message.
    pub bytes: u64,
}

/// Every event of a range of steps or of time.
#[derive(Debug, Default)]
pub struct Trace {
    /// The time that is traced. If one rank's trace has ended early, this ends there.
    pub span_ns: Range<u64>,
    /// The rank whose trace has ended first, and why, if any has ended early.
    pub early_end: Option<(u32, EndReason)>,
    /// The number of events.
    pub events: u64,
    /// The number of records that could not be decoded.
    pub damaged_parts: usize,
    /// The number of collective calls that are not matched, because two communicators have got the same number.
    pub ambiguous_collectives: usize,
    /// How far a node's clock may still be off. It is `None` on a single node.
    pub clock_error_ns: Option<u64>,
    /// The threads, by rank and number.
    pub threads: Vec<Thread>,
    /// The sends, by their two ranks, communicator, tag and order.
    pub sends: Vec<Message>,
    /// The receives, in the same order.
    pub receives: Vec<Message>,
    /// The collectives, with the members of each together.
    pub collectives: Vec<Collective>,
    /// The other traffic, by call.
    pub other_traffic: Vec<OtherTraffic>,
    /// Each period in which a rank had OpenMP tasks.
    pub(crate) task_graphs: Vec<TaskGraph>,
    /// The tasks in which an OpenMP thread waits for the others.
    pub(crate) openmp_waits: FxHashSet<SymbolId>,
}

impl Trace {
    /// Returns a call, unless it is [`CallId::NONE`].
    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.threads.get(id.thread as usize)?.calls.get(id.index as usize)
    }

    /// Returns the thread of a call that is in the trace.
    pub fn thread(&self, id: CallId) -> &Thread {
        &self.threads[id.thread as usize]
    }

    /// Returns the indices of a rank's threads.
    pub fn threads_of(&self, rank: u32) -> Range<usize> {
        let first = self.threads.partition_point(|thread| thread.rank < rank);
        first..first + self.threads[first..].partition_point(|thread| thread.rank == rank)
    }

    /// Returns the members of each collective, as far as they are traced.
    pub(crate) fn collective_instances(&self) -> impl Iterator<Item = &[Collective]> {
        let all = self.collectives.chunk_by(|a, b| (a.comm, a.sequence) == (b.comm, b.sequence));
        // A rank comes twice if two communicators have got the same number.
        all.filter(|members| {
            members.windows(2).all(|it| self.thread(it[0].posted).rank != self.thread(it[1].posted).rank)
        })
    }

    /// Converts all times. `convert` is given the node too, and must keep the order of each node's times.
    pub(crate) fn retime(&mut self, convert: impl Fn(u32, u64) -> u64) {
        for thread in &mut self.threads {
            let node = thread.node;
            thread.retime(|ns| convert(node, ns));
        }
        for TaskGraph { node, ns, .. } in &mut self.task_graphs {
            *ns = convert(*node, ns.start)..convert(*node, ns.end);
        }
    }

    /// Returns the other traffic of one call.
    pub fn other_traffic_of(&self, call: CallId) -> &[OtherTraffic] {
        let later = &self.other_traffic[self.other_traffic.partition_point(|it| it.call < call)..];
        &later[..later.partition_point(|it| it.call == call)]
    }
}
