//! Counts the collective calls on each communicator, and records which call created it.
//!
//! When a job stalls, the deadlock analysis compares these counts between ranks. They show which rank has not yet
//! reached a collective call, or has made a different one.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for.

use std::cmp::Reverse;
use std::sync::Arc;

use rankscope_model::stall::CollectiveHistory;

use super::cache;
use super::comm_id::call_signature;
use super::info::CommInfo;
use crate::arguments::SuccessfulCall;
use crate::spec::{Family, Role, Spec};

#[inline(always)]
fn signature(call: SuccessfulCall<'_>) -> u8 {
    call_signature(call.spec(), call.int(Role::Root).unwrap_or(0))
}

/// Counts a collective `call` on its communicator `comm`. Returns how many came before it.
#[inline(always)]
pub(crate) fn count_collective(call: SuccessfulCall<'_>, comm: &CommInfo) -> u64 {
    comm.identity.count_collective(signature(call))
}

/// Returns whether the function creates a communicator, or is otherwise collective over one without moving data, as
/// `MPI_Win_create` and `MPI_File_open` are.
#[inline]
pub(crate) fn is_constructor(spec: &Spec) -> bool {
    spec.has(Role::NewComm)
        || (spec.family == Family::Timed && spec.has(Role::Comm) && !spec.has(Role::Source))
}

/// Counts a call for which [`is_constructor`] holds, and reads the members of any communicator that it has created.
///
/// They are read now because the watchdog cannot call MPI, and the first call on the communicator may be the one
/// that hangs.
pub(crate) fn note_constructor(call: SuccessfulCall<'_>) {
    let child_hash = cache::for_call(call).map(|parent| {
        count_collective(call, parent);
        parent.identity.next_child_hash()
    });
    let Some(comm) = call.new_comm() else { return };
    if call.has(Role::Request) {
        return cache::expect(comm, child_hash.unwrap_or(0));
    }
    // SAFETY: this thread has just created the communicator, which no other knows of yet, and has used its parent for that.
    let (info, parent) =
        unsafe { (cache::for_comm(comm), call.parent_comm().map(|parent| cache::for_comm(parent))) };
    let among_members =
        || Some(parent?.identity.next_group_child_hash(info.sorted_members(), call.int(Role::Tag)));
    info.identity.set_creation_hash(child_hash.or_else(among_members).unwrap_or(0));
}

/// Returns the history of each live or recently freed communicator. Those with the most calls come first.
pub(crate) fn collective_histories() -> Vec<CollectiveHistory> {
    let freed = cache::freed_comms();
    let history = |info: Arc<CommInfo>| CollectiveHistory {
        communicator: info.id(),
        calls: info.identity.collective_count(),
        signatures: info.identity.recent_signatures(),
    };
    let mut histories: Vec<_> =
        cache::live_comms().into_iter().map(|(_, info)| info).chain(freed).map(history).collect();
    histories.sort_by_key(|history| (Reverse(history.calls), history.communicator));
    histories
}
