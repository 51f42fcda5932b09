//! One change that an MPI call makes to the recorder's traffic counters.
//!
//! An ordinary call's events are applied at once. A persistent request's events are stored, and are applied at each
//! `MPI_Start`.

use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::trace::Envelope;
use rankscope_runtime::mpi_events::{FunctionIndex, Traffic};

use crate::spec::Role;
use crate::trace;

#[derive(Clone, Copy)]
pub(crate) enum TrafficEvent {
    /// Adds to the bytes that the MPI function has moved.
    Payload(u64),
    /// Adds one message of so many bytes to the matrix of traffic between ranks.
    Message(TrafficKind, Peer, u64),
}

impl TrafficEvent {
    /// Adds the event to the counters. A payload is credited to `function`.
    #[inline(always)]
    pub(crate) fn apply(self, function: FunctionIndex, traffic: &mut Traffic<'_>) {
        match self {
            Self::Payload(bytes) => traffic.payload(function, bytes),
            Self::Message(kind, peer, bytes) => traffic.message(kind, peer, bytes),
        }
    }

    /// Works as [`Self::apply`] does. A traced point-to-point message gets the `envelope` for the role of its tag.
    pub(crate) fn apply_with_envelope(
        self,
        function: FunctionIndex,
        envelope: impl Fn(Role) -> Option<Envelope>,
        traffic: &mut Traffic<'_>,
    ) {
        if let Self::Message(TrafficKind::PointToPoint, peer, _) = self {
            trace::before_message(peer, envelope, traffic);
        }
        self.apply(function, traffic);
    }
}
