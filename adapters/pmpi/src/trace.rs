//! Works out what a trace needs to know of a call beside its traffic, so that a reader can match it with other ranks' calls.
//!
//! The *envelope* of a message is its communicator, its tag and its request.

use rankscope_model::communication::Peer;
use rankscope_model::trace::{Dependence, Envelope, Event};
use rankscope_runtime::mpi_events::Traffic;

use crate::arguments::SuccessfulCall;
use crate::comm::cache;
use crate::comm::info::CommInfo;
use crate::spec::{Family, Role};

/// A partitioned message matches no other kind, so it gets a tag that no program can use.
const PARTITIONED_TAG: i32 = i32::MIN;

/// Returns the envelope of what `call` sends on `comm`, or with [`Role::RecvTag`] of the receive that it posts.
#[inline(always)]
pub(crate) fn envelope(call: SuccessfulCall<'_>, comm: &CommInfo, tag: Role) -> Envelope {
    let request = call.new_request().unwrap_or(0) as u64;
    Envelope { comm: comm.trace_number(), tag: call.int(tag).unwrap_or(PARTITIONED_TAG), request }
}

/// Prepares for a point-to-point message that is counted as it is posted.
pub(crate) fn before_message(
    peer: Peer,
    envelope: impl Fn(Role) -> Option<Envelope>,
    traffic: &mut Traffic<'_>,
) {
    let is_receive = matches!(peer, Peer::From(_) | Peer::FromExternal);
    traffic.set_envelope(|| envelope(if is_receive { Role::RecvTag } else { Role::Tag }));
}

/// Returns the event for a receive that is posted with this envelope.
#[inline(always)]
pub(crate) fn posted(Envelope { comm, request, .. }: Envelope) -> Event {
    Event::Posted { request, comm, matched: 0 }
}

/// Returns the event for a collective `call` that `earlier_calls` have preceded on its communicator. There is none on an
/// intercommunicator, whose groups do not count the same calls.
#[inline(always)]
pub(crate) fn collective(call: SuccessfulCall<'_>, earlier_calls: u64) -> Option<Event> {
    let comm = cache::for_call(call).filter(|comm| comm.own_rank().is_some())?;
    // A member need not wait for empty blocks.
    let moves_data =
        || call.count(if call.has(Role::RecvType) { Role::RecvCount } else { Role::Count }) > Some(0);
    let dependence = match call.spec().family {
        Family::Barrier => Dependence::All,
        Family::Allgather | Family::Alltoall if moves_data() => Dependence::All,
        Family::Broadcast | Family::Scatter => Dependence::Root,
        Family::Neighbours => Dependence::Neighbours,
        _ => Dependence::Some,
    };
    Some(Event::Collective {
        dependence,
        comm: comm.trace_number(),
        group: comm.group_id(),
        sequence: earlier_calls as u32,
        root: call.int(Role::Root).map_or(u32::MAX, i32::cast_unsigned),
        request: call.new_request().unwrap_or(0) as u64,
    })
}
