//! Works out what a blocked MPI call waits for: which messages, or which ranks in a collective.
//!
//! Each rank has a watchdog thread, which calls this module when the rank has stalled, with the [`BlockedArgs`]
//! that the wrapper saved before the call. The result is one input of the deadlock analysis. Nothing here calls
//! MPI.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use mpi::ffi;
use rankscope_log::OrLog;
use rankscope_model::stall::{CollectiveId, Envelope, PostedReceive, RankWaitState, RequiredMembers, Wait};
use rankscope_runtime::mpi_events;
use rankscope_runtime::mpi_events::{BlockedArgs, MpiFunction};

use crate::arguments::{Handle, Word};
use crate::blocked_args::{self, FORTRAN_HANDLE, unpack_pair};
use crate::comm::info::CommInfo;
use crate::comm::{cache, comm_id, history};
use crate::constants::{ANY_SOURCE, PROC_NULL};
use crate::request::table::{self, Request};
use crate::spec::{Family, Role, Spec};

/// A wait for more requests than this is not resolved, which bounds the memory that a stale count could claim.
const MAX_REQUESTS: u64 = 1 << 20;

/// Lets the watchdog add this rank's collective histories and posted receives to what it reports.
///
/// It is called when the first communicator is used. Until then the watchdog reports the histories as unknown.
pub(crate) fn register_with_watchdog() {
    mpi_events::set_collective_history_source(history::collective_histories);
    mpi_events::set_point_to_point_source(describe_point_to_point);
}

/// Returns what a blocked call of the function `spec` waits for. The result is empty if that is not known, or if the
/// call may end without any other rank of the world.
pub(crate) fn resolve_waits(spec: &'static Spec, saved: BlockedArgs) -> Vec<Wait> {
    let (comms, mut waits) = (cache::live_comms(), Vec::new());
    let is_resolved = match spec.family {
        Family::Complete => add_request_waits(saved, &comms, &mut waits),
        _ if spec.has(Role::Request) => None,
        _ => add_call_waits(spec, saved, &comms, &mut waits),
    };
    is_resolved.map_or(Vec::new(), |()| waits)
}

/// Adds the facts that show whether a message to or from this rank can still be in transit: its posted receives,
/// and the destinations and tags that it has sent to. A fact that is not certain is left as `None`. `blocked`
/// are the calls that the rank's threads are in.
fn describe_point_to_point(state: &mut RankWaitState, blocked: &[(&MpiFunction, BlockedArgs)]) {
    if blocked_args::has_inexact_counts() {
        (state.message_counts, state.posted_receives) = (None, None);
        return;
    }
    let comms = cache::live_comms();
    let posted = |request: &Request| {
        let (spec, [comm, _, source]) = request.origin.get().filter(|(spec, _)| spec.has(Role::Source))?;
        let (info, (source, tag)) = (find_comm(comm, &comms)?, unpack_pair(source));
        let from = if source == ANY_SOURCE { None } else { info.world_rank(source)? };
        (spec.family == Family::SendRecv)
            .then(|| PostedReceive { from, envelope: receive_envelope(info, tag) })
    };
    // The receives that a blocked call has claimed are posted too.
    let waiting = blocked.iter().filter(|(function, _)| function.name.starts_with("MPI_Wait"));
    let awaited: Option<Vec<_>> = waiting.map(|&(_, saved)| awaited_handles(saved)).collect();
    let is_receive =
        |request: &&Request| request.state().is_open_or_claimed() && request.state().is_message();
    let receives: Option<BTreeSet<_>> = awaited.and_then(|handles| {
        let claimed = handles.concat().into_iter().filter_map(table::find).filter(is_receive);
        table::open_receives().chain(claimed).map(posted).collect()
    });
    state.posted_receives = receives.filter(|_| !blocked_args::has_freed_receives()).map(Vec::from_iter);
    state.sent_envelopes = Some(blocked_args::sent_envelopes());
}

/// Returns the envelope of the messages that a receive accepts. A negative `tag` is `MPI_ANY_TAG`.
fn receive_envelope(info: &CommInfo, tag: c_int) -> Envelope {
    // The description of a world that has not been used yet does not hold this process's rank.
    let own = if info.is_world_like() { Some(mpi_events::world_rank() as usize) } else { info.own_rank() };
    Envelope {
        creation_hash: info.identity.creation_hash(),
        tag: (tag >= 0).then_some(tag),
        dest: own.map(|own| own as c_int),
    }
}

/// The communicators that a saved handle may refer to, each with its C handle.
type LiveComms = [(Word, Arc<CommInfo>)];

/// Returns the handles that a call such as `MPI_Waitall` was given, without the null ones.
fn awaited_handles([address, count, _]: BlockedArgs) -> Option<Vec<Word>> {
    // The call may return at any moment and free the array of handles. So the array is read through the kernel,
    // which reports a bad address as an error.
    let mut handles =
        vec![0; Some(count).filter(|&count| count <= MAX_REQUESTS)? as usize * size_of::<Word>()];
    let memory = File::open("/proc/self/mem").or_log("open /proc/self/mem")?;
    memory.read_exact_at(&mut handles, address).or_log("read the requests of a blocked call")?;
    // SAFETY: rsmpi's C shim defines it as a constant.
    let null = unsafe { ffi::RSMPI_REQUEST_NULL }.key();
    Some(
        handles
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| Word::from_ne_bytes(bytes))
            .filter(|&it| it != null)
            .collect(),
    )
}

/// Adds the waits of a call such as `MPI_Waitall`. Returns `None` if the call may end without any other rank of the
/// world.
fn add_request_waits(saved: BlockedArgs, comms: &LiveComms, waits: &mut Vec<Wait>) -> Option<()> {
    for request in awaited_handles(saved)?.into_iter().map(table::find) {
        let is_open = request.is_some_and(|request| request.state().is_open_or_claimed());
        match request.and_then(|request| request.origin.get()) {
            // This receive is persistent and inactive, or is known to be complete, so it is not waited for.
            Some((spec, _)) if spec.family == Family::SendRecv && spec.has(Role::Source) && !is_open => {}
            Some((spec, saved)) => add_call_waits(spec, saved, comms, waits)?,
            None if blocked_args::has_file_requests() => return None,
            None => waits.push(Wait::Unknown),
        }
    }
    Some(())
}

/// Adds the waits of a send, a receive or a collective. Returns `None` if the call may end without any other rank
/// of the world, or if that cannot be ruled out.
fn add_call_waits(
    spec: &Spec,
    [comm, first, second]: BlockedArgs,
    comms: &LiveComms,
    waits: &mut Vec<Wait>,
) -> Option<()> {
    let is_point_to_point = spec.has(Role::Dest) || spec.has(Role::Source);
    if !spec.has(Role::Comm) {
        return None;
    }
    // A buffered send needs no receiver.
    if ["MPI_Bsend", "MPI_Ibsend"].iter().any(|name| spec.function.name.starts_with(name)) {
        return Some(());
    }
    let info = find_comm(comm, comms);
    if info.is_some_and(|info| info.external_count() > 0) {
        return None;
    }
    let Some(info) = info.filter(|_| spec.family != Family::PostedSendRecv) else {
        return is_point_to_point.then(|| waits.push(Wait::Unknown));
    };
    if let (true, (dest, tag)) = (spec.has(Role::Dest), unpack_pair(first))
        && dest != PROC_NULL
    {
        let is_counted = spec.has(Role::Request);
        let envelope =
            Envelope { creation_hash: info.identity.creation_hash(), tag: Some(tag), dest: Some(dest) };
        waits.push(Wait::Send { to: info.world_rank(dest)??, envelope, is_counted });
    }
    if let (true, (source, tag)) = (spec.has(Role::Source), unpack_pair(second))
        && source != PROC_NULL
    {
        let envelope = receive_envelope(info, tag);
        waits.push(match source == ANY_SOURCE {
            true => Wait::AnySource { members: info.sorted_members().clone(), envelope },
            false => Wait::Receive { from: info.world_rank(source)??, envelope },
        });
    }
    if !is_point_to_point {
        // Only one side of an intercommunicator is known, and the starts of a persistent collective are not
        // counted.
        info.own_rank().filter(|_| !spec.is_persistent)?;
        let (saved_root, _) = unpack_pair(first);
        let root = if spec.has(Role::Root) { saved_root } else { 0 };
        let id = CollectiveId {
            communicator: info.id(),
            number: if spec.has(Role::Request) { first >> 32 } else { info.identity.collective_count() },
            function: spec.function.name.trim_end_matches("_c").into(),
            root,
            signature: comm_id::call_signature(spec, root),
        };
        waits.push(Wait::Collective {
            members: info.sorted_members().clone(),
            id,
            needs: required_members(spec, info, root)?,
        });
    }
    Some(())
}

/// Returns which members must enter a collective call before it can return on this rank.
fn required_members(spec: &Spec, info: &CommInfo, root: c_int) -> Option<RequiredMembers> {
    let root = info.world_rank(root)??;
    let is_root = root == mpi_events::world_rank();
    Some(match spec.family {
        Family::Reduce | Family::Gather if !is_root => RequiredMembers::Receivers,
        Family::Broadcast if is_root => RequiredMembers::Receivers,
        Family::Scan | Family::Neighbours => RequiredMembers::Unknown,
        // With a count for each rank, some of the blocks may be empty.
        _ if spec.has(Role::Counts) || spec.has(Role::RecvCounts) => RequiredMembers::Unknown,
        Family::Scatter if is_root => RequiredMembers::Receivers,
        Family::Broadcast | Family::Scatter => RequiredMembers::Root(root),
        _ => RequiredMembers::AllMembers,
    })
}

/// Finds the communicator that a saved C or Fortran handle refers to.
fn find_comm(comm: u64, comms: &LiveComms) -> Option<&CommInfo> {
    let has_handle = |(handle, info): &&(Word, Arc<CommInfo>)| match comm & FORTRAN_HANDLE {
        0 => *handle as u64 == comm,
        _ => info.identity.fortran_handle == Some(comm as c_int),
    };
    comms.iter().find(has_handle).map(|(_, info)| &**info)
}
