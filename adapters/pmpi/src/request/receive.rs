//! Counts receives and file reads from their statuses, because only a status gives the true source and size.
//!
//! A blocking call is counted at once. A non-blocking one is noted in the request table, and is counted when its
//! request completes.

use std::sync::Arc;

use mpi::ffi::{self, MPI_Message};
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::trace::{Envelope, Event};
use rankscope_runtime::mpi_events::{FunctionIndex, Traffic};

use super::table::{self, Kind, Request, State};
use crate::arguments::{Arguments, Handle, SuccessfulCall};
use crate::comm::cache;
use crate::comm::info::CommInfo;
use crate::constants::PROC_NULL;
use crate::spec::{Family, Role};
use crate::status::Status;

/// Counts a receive or a file read that has completed with this `status`. `comm` gives the communicator of a receive
/// from any member.
#[inline(always)]
pub(super) fn count_completed(
    state: State,
    comm: impl FnOnce() -> Option<Arc<CommInfo>>,
    status: Status<'_>,
    traffic: &mut Traffic<'_>,
) {
    let function = state.function();
    if state.is(Kind::FromWorld) {
        count_message(function, status.source().try_into().ok().map(Peer::From), status, traffic);
    } else if state.is(Kind::FromFile) {
        traffic.payload(function, status.bytes_and_cancelled().0);
    } else {
        let peer = if state.is(Kind::FromPeer) {
            state.peer()
        } else {
            comm().and_then(|it| it.source(status.source()))
        };
        count_message(function, peer, status, traffic);
    }
}

/// Counts a message from `peer` and credits its bytes to `function`, unless the receive was cancelled.
#[inline(always)]
pub(crate) fn count_message(
    function: FunctionIndex,
    peer: Option<Peer>,
    status: Status<'_>,
    traffic: &mut Traffic<'_>,
) {
    if let ((bytes, false), Some(peer)) = (status.bytes_and_cancelled(), peer) {
        traffic.payload(function, bytes);
        traffic.message(TrafficKind::PointToPoint, peer, bytes);
    }
}

/// Returns the state for a receive that `call` describes on its communicator `comm`, and stores in `request` whatever
/// else is needed to find the sender.
#[inline(always)]
pub(crate) fn describe(call: SuccessfulCall<'_>, comm: &CommInfo, request: &Request) -> State {
    if comm.is_world_like() {
        return State::new(Kind::FromWorld);
    }
    match call.int(Role::Source).and_then(|source| comm.source(source)) {
        Some(peer) => State::with_peer(Kind::FromPeer, peer),
        None => {
            cache::shared_for_call(call).into_iter().for_each(|comm| request.set_comm(comm));
            State::new(Kind::FromAnyMember)
        }
    }
}

/// Notes the receive of a new `request`. Unless that is persistent, the receive has begun.
#[inline(always)]
pub(crate) fn post(call: SuccessfulCall<'_>, request: &Request, state: State) {
    request.set(if call.spec().is_persistent {
        state
    } else {
        state.opened_by(call.spec().function.index())
    });
}

/// A message that `MPI_Mprobe` or `MPI_Improbe` has matched: how to find its sender, and its handle.
pub(crate) struct MatchedMessage(State, Option<Arc<CommInfo>>, u64);

/// Returns the message that `MPI_Mrecv` or `MPI_Imrecv` is about to receive. This must precede the call, which
/// destroys the message's handle.
///
/// # Safety
/// MPI is running, and the call is one of those two.
pub(crate) unsafe fn matched_message(arguments: &Arguments<'_>) -> Option<MatchedMessage> {
    // SAFETY: MPI is running, and both functions take a pointer to a message handle.
    let handle = unsafe { arguments.handle_at::<MPI_Message>(Role::Message, 0) }?.key();
    let message = table::find(handle)?;
    let state = Some(message.state()).filter(|state| state.is_message())?;
    Some(MatchedMessage(
        state,
        state.is(Kind::FromAnyMember).then(|| message.comm()).flatten(),
        handle as u64,
    ))
}

/// Counts or notes what a call receives, for the calls that are not on the fast path. `request` is the one that it
/// has created, and `matched` is the result of [`matched_message`]. Returns `None` if there is nothing to count.
pub(crate) fn count(
    call: SuccessfulCall<'_>,
    request: Option<&Request>,
    matched: Option<&MatchedMessage>,
    traffic: &mut Traffic<'_>,
) -> Option<()> {
    let (state, comm) = match call.spec().family {
        Family::MatchedProbe => return store_matched_message(call, traffic),
        Family::SendRecv if call.int(Role::Source)? != PROC_NULL => {
            (describe(call, cache::for_call(call)?, request?), None)
        }
        Family::MatchedRecv => matched.map(|MatchedMessage(state, comm, _)| (*state, comm.clone()))?,
        Family::Read => (State::new(Kind::FromFile), None),
        _ => return None,
    };
    let matched = matched.map(|message| message.2);
    match request {
        Some(request) => {
            comm.into_iter().for_each(|comm| request.set_comm(comm));
            post(call, request, state);
            traffic.trace(|| {
                Some(Event::Posted { request: call.new_request()? as u64, comm: 0, matched: matched? })
            });
        }
        None => {
            let state = state.opened_by(call.spec().function.index());
            let status = Status::for_call(call)?;
            traffic.set_envelope(|| Some(Envelope { comm: 0, tag: status.tag(), request: matched? }));
            count_completed(state, || comm, status, traffic);
        }
    }
    Some(())
}

/// Remembers the communicator of the message that `MPI_Mprobe` or `MPI_Improbe` has matched, because the call that
/// receives the message does not name it.
fn store_matched_message(call: SuccessfulCall<'_>, traffic: &mut Traffic<'_>) -> Option<()> {
    // SAFETY: the call has written its flag, if it has one, and has written the message unless that flag is false.
    let message: MPI_Message = unsafe {
        let has_matched = call.element::<std::ffi::c_int>(Role::Flag, 0) != Some(0);
        has_matched.then(|| call.handle_at(Role::Message, 0))??
    };
    // SAFETY: rsmpi's C shim defines it as a constant.
    if message != unsafe { ffi::RSMPI_MESSAGE_NO_PROC } {
        let entry = table::create(message.key());
        let comm = cache::for_call(call)?;
        entry.set(describe(call, comm, entry));
        traffic.trace(|| {
            Some(Event::Posted { request: message.key() as u64, comm: comm.trace_number(), matched: 0 })
        });
    }
    Some(())
}
