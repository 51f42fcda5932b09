//! Counts receives and file reads from their statuses, because only a status gives the true source and size.
//!
//! A blocking call is counted at once. A non-blocking one is stored in the request table as a [`PendingRecv`], and is
//! counted when its request completes.

use mpi::ffi::{self, MPI_Message};
use rankscope_model::communication::TrafficKind;
use rankscope_runtime::mpi_events::{MpiFunction, Traffic};

use super::table::{self, PendingRecv};
use crate::arguments::{Arguments, Handle, SuccessfulCall};
use crate::comm::translation::RankTranslation;
use crate::constants::PROC_NULL;
use crate::spec::{Family, Role};
use crate::status::Status;

/// Counts a receive or a file read that has completed with this `status`.
#[inline(always)]
pub(super) fn count_completed(receive: PendingRecv, status: Status<'_>, traffic: &mut Traffic<'_>) {
    match &receive.translation {
        Some(translation) => count_message(receive.function, translation, status, traffic),
        None => {
            let (bytes, _cancelled) = status.bytes_and_cancelled();
            traffic.payload(receive.function, bytes)
        }
    }
}

/// Counts a received message and credits its bytes to `function`, unless the receive was cancelled.
#[inline(always)]
pub(crate) fn count_message(
    function: &'static MpiFunction,
    translation: &RankTranslation,
    status: Status<'_>,
    traffic: &mut Traffic<'_>,
) {
    if let (bytes, false) = status.bytes_and_cancelled()
        && let Some(peer) = translation.source(status.source())
    {
        traffic.message(TrafficKind::PointToPoint, peer, bytes);
        traffic.payload(function, bytes);
    }
}

/// Removes the message that `MPI_Mrecv` or `MPI_Imrecv` is about to receive from the table, and returns the
/// translation for its communicator. This must precede the call, which destroys the message's handle.
///
/// # Safety
/// MPI is running, and the call is one of those two.
pub(crate) unsafe fn take_matched_message(arguments: &Arguments<'_>) -> Option<RankTranslation> {
    // SAFETY: MPI is running, and both functions take a pointer to a message handle.
    let message = unsafe { arguments.handle_at::<MPI_Message>(Role::Message, 0) }?;
    table::lock().matched_messages.remove(&message.key())
}

/// Counts or stores what a call receives, for the calls that are not on the fast path. `matched` is the result of
/// [`take_matched_message`]. Returns `None` if there is nothing to count.
pub(crate) fn count(
    call: SuccessfulCall<'_>,
    matched: Option<&RankTranslation>,
    traffic: &mut Traffic<'_>,
) -> Option<()> {
    let translation = match call.spec().family {
        Family::MatchedProbe => return store_matched_message(call),
        Family::SendRecv if call.int(Role::Source)? != PROC_NULL => Some(RankTranslation::for_call(call)?),
        Family::MatchedRecv => Some(matched?.clone()),
        Family::Read => None,
        _ => return None,
    };
    let receive = PendingRecv { function: &call.spec().function, translation };
    if call.has(Role::Request) {
        table::insert_pending_recv(call, receive);
    } else {
        count_completed(receive, Status::for_call(call)?, traffic);
    }
    Some(())
}

/// Remembers the communicator of the message that `MPI_Mprobe` or `MPI_Improbe` has matched, because the call that
/// receives the message does not name it.
fn store_matched_message(call: SuccessfulCall<'_>) -> Option<()> {
    // SAFETY: the call has written its flag, if it has one, and has written the message unless that flag is false.
    let message: MPI_Message = unsafe {
        let has_matched = call.element::<std::ffi::c_int>(Role::Flag, 0) != Some(0);
        has_matched.then(|| call.handle_at(Role::Message, 0))??
    };
    // SAFETY: rsmpi's C shim defines it as a constant.
    if message != unsafe { ffi::RSMPI_MESSAGE_NO_PROC } {
        let translation = RankTranslation::for_call(call)?;
        table::lock().matched_messages.insert(message.key(), translation);
    }
    Some(())
}
