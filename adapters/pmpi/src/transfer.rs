//! Counts the traffic that a successful call's arguments describe: sends, one-sided calls, file writes and
//! collectives.
//!
//! The size and source of an ordinary receive are known only from its status, and `request::receive` counts those.
//! A function here returns `None` to stop early, when there is nothing more to count.

use mpi::ffi::MPI_Op;
use rankscope_model::communication::TrafficKind;
use rankscope_model::trace::Envelope;
use rankscope_runtime::mpi_events::Traffic;

use crate::arguments::SuccessfulCall;
use crate::comm::cache;
use crate::constants::{NO_OP, PROC_NULL};
use crate::request::receive;
use crate::request::table::{self, Request};
use crate::spec::{Family, Role};
use crate::status::Status;
use crate::traffic_event::TrafficEvent;
use crate::{blocked_args, collective, datatype, trace};

/// Counts the traffic of any call. If the call has created a persistent `request`, it stores the traffic there for
/// `MPI_Start`. For a collective, it returns how many came before it on its communicator.
pub(crate) fn count(
    call: SuccessfulCall<'_>,
    request: Option<&Request>,
    traffic: &mut Traffic<'_>,
) -> Option<u64> {
    let (function, mut events) = (call.spec().function.index(), Vec::new());
    let envelope = |tag| Some(trace::envelope(call, cache::for_call(call)?, tag));
    let mut sink = |event: TrafficEvent| match call.spec().is_persistent {
        true => events.push(event),
        false => event.apply_with_envelope(function, envelope, traffic),
    };
    describe(call, &mut sink);
    let earlier_calls = collective::describe(call, &mut sink as &mut dyn FnMut(_));
    if let Some(request) = request.filter(|_| call.spec().is_persistent) {
        envelope(Role::Tag)
            .filter(|_| !call.spec().family.is_collective())
            .inspect(|&it| request.set_envelope(it));
        if !events.is_empty() {
            request.set_events(events);
        }
    } else {
        traffic.trace(|| trace::collective(call, earlier_calls?));
    }
    earlier_calls
}

/// The fast path for a send, a receive or both, unless the call is persistent. It also counts or notes the receive.
#[inline(always)]
pub(crate) fn count_send_recv(call: SuccessfulCall<'_>, traffic: &mut Traffic<'_>) -> Option<()> {
    let (function, comm) = (call.spec().function.index(), cache::for_call(call)?);
    let request = call.new_request().map(table::create);
    blocked_args::after_call(call, request.map(|request| &request.origin), 0);
    if let Some(dest) = call.int(Role::Dest)
        && let Some(peer) = comm.destination(dest)
        // SAFETY: a call with a communicator and a real destination is a send, whose datatype is significant.
        && let Some(bytes) = unsafe { send_bytes(call) }
    {
        traffic.payload(function, bytes);
        traffic.set_envelope(
            #[inline(always)]
            || Some(trace::envelope(call, comm, Role::Tag)),
        );
        traffic.message(TrafficKind::PointToPoint, peer, bytes);
    }
    call.int(Role::Source).filter(|&source| source != PROC_NULL)?;
    if call.has(Role::Request) {
        receive::post(call, request?, receive::describe(call, comm, request?));
        traffic.trace(
            #[inline(always)]
            || Some(trace::posted(trace::envelope(call, comm, Role::RecvTag))),
        );
    } else {
        let status = Status::for_call(call)?;
        traffic.set_envelope(
            #[inline(always)]
            || Some(Envelope { comm: comm.trace_number(), tag: status.tag(), request: 0 }),
        );
        receive::count_message(function, comm.source(status.source()), status, traffic);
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

/// Sends the traffic of `call` to `sink`, unless it is a collective.
fn describe(call: SuccessfulCall<'_>, sink: &mut dyn FnMut(TrafficEvent)) -> Option<()> {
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
        _ => {}
    }
    Some(())
}
