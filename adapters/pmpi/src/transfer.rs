//! Counts the traffic that a successful call's arguments describe: sends, one-sided calls, file writes and
//! collectives.
//!
//! The size and source of an ordinary receive are known only from its status, and `request::receive` counts those.
//! A function here returns `None` to stop early, when there is nothing more to count.

use mpi::ffi::MPI_Op;
use rankscope_model::communication::TrafficKind;
use rankscope_runtime::mpi_events::Traffic;

use crate::arguments::SuccessfulCall;
use crate::comm::cache;
use crate::comm::translation::RankTranslation;
use crate::constants::{NO_OP, PROC_NULL};
use crate::request::{receive, table};
use crate::spec::{Family, Role};
use crate::status::Status;
use crate::traffic_event::{EventSink, TrafficEvent};
use crate::{collective, datatype};

/// Counts the traffic of any call. If the call creates a persistent request, it stores the traffic for `MPI_Start`.
pub(crate) fn count(call: SuccessfulCall<'_>, traffic: &mut Traffic<'_>) {
    if call.spec().is_persistent {
        let mut events = Vec::new();
        describe(call, &mut |event| events.push(event));
        table::insert_events(call, events);
    } else {
        describe(call, &mut |event| event.apply(&call.spec().function, traffic));
    }
}

/// The fast path for a send, a receive or both, unless the call is persistent. It also counts or stores the receive.
#[inline(always)]
pub(crate) fn count_send_recv(call: SuccessfulCall<'_>, traffic: &mut Traffic<'_>) -> Option<()> {
    let function = &call.spec().function;
    let translation = RankTranslation::for_call(call)?;
    if let Some(peer) = call.int(Role::Dest).and_then(|dest| translation.destination(dest))
        // SAFETY: a call with a communicator and a real destination is a send, whose datatype is significant.
        && let Some(bytes) = unsafe { send_bytes(call) }
    {
        traffic.payload(function, bytes);
        traffic.message(TrafficKind::PointToPoint, peer, bytes);
    }
    if call.int(Role::Source).is_none_or(|source| source == PROC_NULL) {
        table::note_new_request(call);
    } else if call.has(Role::Request) {
        table::insert_receive(call, translation);
    } else {
        receive::count_message(function, &translation, Status::for_call(call)?, traffic);
    }
    Some(())
}

/// Returns the size of `Count` elements of `Type`, in each of the `Partitions`. A function without a count moves one
/// element.
///
/// # Safety
/// The `Type` argument is significant in this call.
#[inline(always)]
unsafe fn send_bytes(call: SuccessfulCall<'_>) -> Option<u64> {
    let count = call.count(Role::Count).unwrap_or(1) * call.int(Role::Partitions).unwrap_or(1) as u64;
    // SAFETY: MPI is running, and has just accepted the datatype.
    unsafe {
        datatype::bytes(
            count,
            #[inline(always)]
            || call.handle(Role::Type),
        )
    }
}

/// Returns the size of the receive buffer. In a function with only one count, that count describes it.
///
/// # Safety
/// The datatype of the receive buffer is significant in this call.
unsafe fn receive_buffer_bytes(call: SuccessfulCall<'_>) -> Option<u64> {
    // SAFETY: MPI is running, and has just accepted the receive buffer's datatype.
    unsafe {
        match call.count(Role::RecvCount) {
            Some(count) => datatype::bytes(count, || call.handle(Role::RecvType)),
            None => send_bytes(call),
        }
    }
}

/// Sends the traffic of `call` to `sink`.
fn describe(call: SuccessfulCall<'_>, sink: EventSink<'_>) -> Option<()> {
    let mut message = |kind, peer, bytes| {
        sink(TrafficEvent::Payload(bytes));
        sink(TrafficEvent::Message(kind, peer, bytes));
    };
    let real_rank = |role| call.int(role).filter(|&rank| rank != PROC_NULL);
    match call.spec().family {
        family @ (Family::SendRecv | Family::PostedSendRecv) => {
            if let Some(dest) = real_rank(Role::Dest) {
                let peer = cache::for_call(call)?.destination(dest)?;
                // SAFETY: the call sends to a real rank, so its send datatype is significant.
                message(TrafficKind::PointToPoint, peer, unsafe { send_bytes(call) }?);
            }
            if let (Family::PostedSendRecv, Some(source)) = (family, real_rank(Role::Source)) {
                let peer = cache::for_call(call)?.source(source)?;
                // SAFETY: the call receives from a real rank, so its receive datatype is significant.
                message(TrafficKind::PointToPoint, peer, unsafe { receive_buffer_bytes(call) }?);
            }
        }
        family @ (Family::Put | Family::Get | Family::Fetch | Family::Swap) => {
            let target = real_rank(Role::Dest)?;
            // SAFETY: these roles are those of one window and one operation, which this thread has just used.
            let (window, operation) =
                unsafe { (cache::for_window(call.handle(Role::Window)?), call.handle::<MPI_Op>(Role::Op)) };
            if family != Family::Get && operation != Some(NO_OP) {
                // A compare-and-swap also sends the value to compare with.
                let values = if family == Family::Swap { 2 } else { 1 };
                // SAFETY: the origin's datatype is significant unless the operation is `MPI_NO_OP`.
                message(
                    TrafficKind::OneSided,
                    window.destination(target)?,
                    values * unsafe { send_bytes(call) }?,
                );
            }
            if family != Family::Put {
                // SAFETY: each of these calls fetches a result, whose datatype is always significant.
                message(TrafficKind::OneSided, window.source(target)?, unsafe {
                    receive_buffer_bytes(call)
                }?);
            }
        }
        // SAFETY: the datatype of a file write is always significant.
        Family::Write => sink(TrafficEvent::Payload(unsafe { send_bytes(call) }?)),
        _ => collective::describe(call, sink)?,
    }
    Some(())
}
