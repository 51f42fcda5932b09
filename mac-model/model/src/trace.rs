//! The events of a trace, and the record that carries them. A *trace* keeps every event of a range of steps or of time.
//!
//! Times are those of the rank's own clock, and symbols have the rank's own IDs. The *details* of an MPI call are the
//! events without a time that come just before its [`Event::Call`]. A *task* is a named, timed region of the program,
//! and OpenMP's tasks are always called OpenMP tasks.

use serde::{Deserialize, Serialize};

use crate::communication::{Peer, TrafficKind};
use crate::samples::Activity;
use crate::symbols::SymbolId;

/// Stands for an OpenMP task that was created before the trace began.
pub const UNTRACED_TASK: u64 = u64::MAX;

/// What a point-to-point message is matched by, apart from its two ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Envelope {
    /// A number for the communicator that is equal on all its members. It is 0 in a call that only completes a request.
    pub comm: u32,
    /// The message's tag.
    pub tag: i32,
    /// The handle of the request or the matched message, or 0 for a blocking call.
    pub request: u64,
}

/// Whom the members of a collective wait for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependence {
    /// No member can leave before all have entered.
    All,
    /// The members need the root's data.
    Root,
    /// A member needs the data of some others, and it depends on MPI which those are.
    Some,
    /// A member needs the data of its neighbours in the communicator's topology.
    Neighbours,
}

/// How an OpenMP task uses the variable in a `depend` clause. Tasks that use it in the same way do not wait for each other,
/// unless they write it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// `in`.
    Read,
    /// `out` or `inout`.
    Write,
    /// `mutexinoutset`.
    Mutex,
    /// `inoutset`.
    Set,
}

/// Something that one thread did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// An MPI call has returned.
    Call {
        /// When it was entered.
        start_ns: u64,
        /// When it returned.
        end_ns: u64,
        /// Its call site, or only its function if the trace ended during the call.
        site: SymbolId,
        /// It is more than 1 for polls that found nothing and came in quick succession.
        count: u32,
    },
    /// A detail: the call has added a message to the communication matrix.
    Message {
        /// The class of MPI operation.
        kind: TrafficKind,
        /// The other end, and the direction.
        peer: Peer,
        /// The size.
        bytes: u64,
        /// It is the default value unless the message is point-to-point.
        envelope: Envelope,
    },
    /// A detail: the call has posted a receive, or matched a message, that a later call completes.
    Posted {
        /// The handle of the request or of the matched message.
        request: u64,
        /// The communicator's number.
        comm: u32,
        /// For `MPI_Imrecv` the handle of the matched message, and otherwise 0.
        matched: u64,
    },
    /// A detail: the call has completed a request that is no receive.
    Completed {
        /// The request's handle.
        request: u64,
    },
    /// A detail: the call has begun a collective.
    Collective {
        /// Whom the members wait for.
        dependence: Dependence,
        /// The communicator's number.
        comm: u32,
        /// Its members.
        group: SymbolId,
        /// How many collectives came before on it, modulo 2³².
        sequence: u32,
        /// The root's rank in the communicator, or `u32::MAX`.
        root: u32,
        /// The request's handle, or 0 for a blocking call.
        request: u64,
    },
    /// The rank's point-to-point messages with one peer before its first traced call.
    Earlier {
        /// The peer's rank in `MPI_COMM_WORLD`.
        peer: u32,
        /// The messages that were sent to it.
        sent: u64,
        /// The messages that were received from it.
        received: u64,
    },
    /// Another task gets the thread's time.
    Task {
        /// From when.
        at_ns: u64,
        /// The innermost timed task, or [`SymbolId::NONE`].
        task: SymbolId,
    },
    /// A step has ended.
    Step {
        /// When.
        at_ns: u64,
        /// The application's number for it.
        number: i64,
    },
    /// The thread's stack was sampled outside MPI. These events come up to a second late.
    Sample {
        /// When.
        at_ns: u64,
        /// The time that the sample stands for.
        weight_ns: u64,
        /// The innermost frame of the stack.
        stack: SymbolId,
        /// What the thread was doing.
        activity: Activity,
    },
    /// The thread has created an OpenMP task. Those have IDs from 1, which are unique on the rank.
    OmpCreated {
        /// When.
        at_ns: u64,
        /// The new task.
        id: u64,
        /// The task that has created it. That is an implicit task if it has no such event itself.
        parent: u64,
        /// The place of the `task` construct.
        site: SymbolId,
        /// The number of threads in the team.
        threads: u32,
    },
    /// The OpenMP task that the thread has just created has a `depend` clause.
    OmpDepends {
        /// The variable's address.
        address: u64,
        /// How the task uses it.
        access: Access,
    },
    /// The thread turns to another OpenMP task.
    OmpRuns {
        /// When.
        at_ns: u64,
        /// That task, or 0 if the thread waits or the task is not traced.
        id: u64,
        /// The task that has just finished, [`UNTRACED_TASK`], or 0.
        finished: u64,
    },
    /// An OpenMP task has stopped waiting for those that it has created, and runs again.
    OmpJoined {
        /// When.
        at_ns: u64,
        /// The task that has waited.
        id: u64,
        /// Whether it has waited for their descendants too, as at the end of a `taskgroup`.
        is_group: bool,
    },
}

impl Event {
    /// Returns when the event began, unless it has no time of its own.
    pub fn time_ns(&self) -> Option<u64> {
        match *self {
            Self::Call { start_ns: at_ns, .. }
            | Self::Task { at_ns, .. }
            | Self::Step { at_ns, .. }
            | Self::Sample { at_ns, .. }
            | Self::OmpCreated { at_ns, .. }
            | Self::OmpRuns { at_ns, .. }
            | Self::OmpJoined { at_ns, .. } => Some(at_ns),
            _ => None,
        }
    }
}

/// Why a rank's trace has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum EndReason {
    /// Its range, or the run, was over.
    Complete,
    /// A thread made events faster than they were taken from its buffer.
    BufferFull,
    /// The rank has used its share of the recording's size.
    ShareUsed,
}

impl EndReason {
    /// Says why the trace has ended early and what to do, unless it is complete.
    pub fn explanation(self) -> Option<&'static str> {
        match self {
            Self::Complete => None,
            Self::BufferFull => Some("a thread's buffer of events was full; trace a shorter range"),
            Self::ShareUsed => Some(
                "a rank had used its share of the recording; trace a shorter range, or raise recording-megabytes",
            ),
        }
    }
}

/// A rank's own clock and its node's `CLOCK_MONOTONIC`, read at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClockReading {
    /// The rank's time since its recording began.
    pub own_ns: u64,
    /// The node's time.
    pub node_ns: u64,
}

/// The next events of one thread in one trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TracePart {
    /// The trace, by a number that is equal on all ranks. That of the options is 0, and a later request has a higher one.
    pub trace: u64,
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The thread. Thread 0 started the recording.
    pub thread: u32,
    /// When the trace began on this rank.
    pub start_ns: u64,
    /// The node's time at which the rank's recording began, just after a barrier of all ranks.
    pub origin_node_ns: u64,
    /// The clocks as the part was made.
    pub clock: ClockReading,
    /// In the rank's last part: when the trace ended there, and why.
    pub end: Option<(u64, EndReason)>,
    /// The first and last step that were asked for, if the rank ended no step and so has traced from the start.
    pub wanted_steps: Option<(i64, i64)>,
    /// The number of events.
    pub count: u32,
    /// The events, encoded.
    #[serde(with = "serde_bytes")]
    pub events: Vec<u8>,
    /// Where the part's launch lies in a joined run. It is not stored.
    #[serde(skip)]
    pub joined: JoinedLaunch,
}

/// What is added to the numbers of a launch (one start of the job) when launches are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct JoinedLaunch {
    /// To its times.
    pub time_ns: u64,
    /// To the rank's symbol IDs.
    pub symbols: u32,
    /// To its step numbers.
    pub steps: i64,
}
