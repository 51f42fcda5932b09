//! Saves a few arguments of each call that can block, so that the watchdog (the thread that examines a stalled
//! rank) can tell what the rank waits for.
//!
//! This runs on the hot path, so it only stores the arguments as they were passed, and `wait_info` interprets them.
//! A thread's [`BlockedArgs`] are three words:
//!
//! | Call | First word | Second word | Third word |
//! |---|---|---|---|
//! | On a communicator | The communicator | The destination and tag, or the root | The source and tag |
//! | That waits for requests | The address of their handles | Their number | |
//!
//! A call that creates a request stores the same facts under the request's handle, for a later wait.
//!
//! A function's *family* says how its calls are counted, and an argument's *role* says what it means.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use mpi::ffi::{MPI_Comm, MPI_Request};
use rankscope_model::stall::SentEnvelopes;
use rankscope_runtime::mpi_events::{self, BlockedArgs, hash_index};

use crate::arguments::{Arguments, Handle, SuccessfulCall, Word};
use crate::spec::{Family, Role, Spec};

/// This bit marks a stored communicator as a Fortran handle. Converting it would take a call of MPI.
pub(crate) const FORTRAN_HANDLE: u64 = 1 << 63;
const ORIGIN_BITS: u32 = 11;

/// The call that created each request, indexed by a hash of the handle. A newer request replaces an older one.
static ORIGINS: [RequestOrigin; 1 << ORIGIN_BITS] = [const { RequestOrigin::new() }; _];
static HAS_FILE_REQUESTS: AtomicBool = AtomicBool::new(false);
static HAS_FREED_RECEIVES: AtomicBool = AtomicBool::new(false);
static HAS_INEXACT_COUNTS: AtomicBool = AtomicBool::new(false);
/// For each hash of a destination and a tag, whether this rank has ever sent such a message.
static SENT: [AtomicBool; SentEnvelopes::SLOTS] = [const { AtomicBool::new(false) }; _];

/// The call that created a request. The alignment keeps it within one cache line.
#[repr(align(32))]
struct RequestOrigin {
    request: AtomicUsize,
    spec: AtomicPtr<Spec>,
    comm: AtomicU64,
    /// The peer and the tag of a send or receive, or the root and the sequence number of a collective.
    pair: AtomicU64,
}

impl RequestOrigin {
    const fn new() -> Self {
        let spec = AtomicPtr::new(std::ptr::null_mut());
        Self { request: AtomicUsize::new(0), spec, comm: AtomicU64::new(0), pair: AtomicU64::new(0) }
    }

    #[inline(always)]
    fn slot(request: Word) -> &'static Self {
        &ORIGINS[hash_index(request as u64, ORIGIN_BITS)]
    }
}

/// Returns the call's communicator in the form in which it is stored.
#[inline(always)]
fn pack_comm(arguments: &Arguments<'_>) -> u64 {
    if arguments.is_fortran() {
        FORTRAN_HANDLE | u64::from(arguments.int(Role::Comm).unwrap_or(-1) as u32)
    } else {
        arguments.word(Role::Comm).map_or(0, |word| MPI_Comm::from_word(word).key() as u64)
    }
}

/// Packs a rank into the lower half of a word, and a tag into the upper half.
#[inline(always)]
fn pack_pair(arguments: &Arguments<'_>, rank: Role, tag: Role) -> u64 {
    u64::from(arguments.int(tag).unwrap_or(0) as u32) << 32
        | u64::from(arguments.int(rank).unwrap_or(0) as u32)
}

/// Returns the rank and the tag of a packed pair.
pub(crate) fn unpack_pair(pair: u64) -> (c_int, c_int) {
    (pair as c_int, (pair >> 32) as c_int)
}

/// Saves the arguments of a call that is about to be made, if it can block on a communicator.
///
/// # Safety
/// MPI is running.
#[inline(always)]
pub(crate) unsafe fn before_call(arguments: &Arguments<'_>) {
    // After `MPI_Cancel`, a request may complete with or without its peer.
    if arguments.spec().family == Family::Timed
        // SAFETY: MPI is running. In this family only `MPI_Cancel` has the role, and it points to one request.
        && let Some(request) = unsafe { arguments.handle_at::<MPI_Request>(Role::Requests, 0) }
    {
        forget_origin(request.key());
    }
    // A call that returns a request or a flag does not block.
    if arguments.has(Role::Comm) && !arguments.has(Role::Request) && !arguments.has(Role::Flag) {
        let target = if arguments.has(Role::Dest) { Role::Dest } else { Role::Root };
        mpi_events::save_blocked_args([
            Some(pack_comm(arguments)),
            arguments.has(target).then(|| pack_pair(arguments, target, Role::Tag)),
            arguments.has(Role::Source).then(|| pack_pair(arguments, Role::Source, Role::RecvTag)),
        ]);
    }
}

/// Saves where the handles of `requests` are, if the call that is about to be made waits for them.
#[inline(always)]
pub(crate) fn before_completion(arguments: &Arguments<'_>, requests: &[Word]) {
    if !arguments.has(Role::Flag) && arguments.spec().family == Family::Complete {
        mpi_events::save_blocked_args([Some(requests.as_ptr() as u64), Some(requests.len() as u64), None]);
    }
}

/// Notes the destination and tag of a send, and saves the origin of any request that the call has created.
///
/// For a collective, `sequence_number` is how many collective calls on its communicator came before it.
#[inline(always)]
pub(crate) fn after_call(call: SuccessfulCall<'_>, sequence_number: u64) {
    if let (Some(dest), Some(tag)) = (call.int(Role::Dest), call.int(Role::Tag)) {
        // Only the first such send writes, so that threads do not contend for the cache line.
        let sent = &SENT[SentEnvelopes::slot(dest, tag)];
        if !sent.load(Relaxed) {
            sent.store(true, Relaxed);
        }
    }
    let Some(request) = call.new_request() else { return };
    let pair = match call.spec().family {
        Family::SendRecv if call.has(Role::Dest) => pack_pair(&call, Role::Dest, Role::Tag),
        Family::SendRecv => pack_pair(&call, Role::Source, Role::RecvTag),
        Family::Read | Family::Write => {
            HAS_FILE_REQUESTS.store(true, Relaxed);
            0
        }
        Family::PostedSendRecv => {
            // The receive of such a call is counted before its message has arrived.
            note_inexact_counts();
            0
        }
        // What a request such as that of `MPI_Comm_idup` waits for is not tracked.
        Family::Timed => return forget_origin(request),
        // A collective that moves no data may complete without any other rank.
        _ if [Role::Count, Role::RecvCount].iter().any(|&role| call.count(role) == Some(0))
            && call.has(Role::Comm) =>
        {
            return forget_origin(request);
        }
        _ => sequence_number << 32 | u64::from(call.int(Role::Root).unwrap_or(0) as u32),
    };
    let origin = RequestOrigin::slot(request);
    origin.request.store(request, Relaxed);
    origin.spec.store(std::ptr::from_ref(call.spec()).cast_mut(), Relaxed);
    origin.comm.store(pack_comm(&call), Relaxed);
    origin.pair.store(pair, Relaxed);
}

fn forget_origin(request: Word) {
    // The exchange fails if the slot is another request's, and then there is nothing to forget.
    let _ = RequestOrigin::slot(request).request.compare_exchange(request, 0, Relaxed, Relaxed);
}

/// Returns the function that created `request`, with the arguments that its blocking form would have saved.
pub(crate) fn request_origin(request: Word) -> Option<(&'static Spec, BlockedArgs)> {
    let origin =
        Some(RequestOrigin::slot(request)).filter(|origin| origin.request.load(Relaxed) == request)?;
    let pair = origin.pair.load(Relaxed);
    // SAFETY: the pointer is null, or was stored from a `&'static Spec`.
    Some((unsafe { origin.spec.load(Relaxed).as_ref() }?, [origin.comm.load(Relaxed), pair, pair]))
}

/// Returns whether the rank has ever begun non-blocking file I/O, so that a request of unknown origin may be a file's.
pub(crate) fn has_file_requests() -> bool {
    HAS_FILE_REQUESTS.load(Relaxed)
}

/// Notes that the request of an incomplete receive was freed. The receive stays posted, and its end is never seen.
pub(crate) fn note_freed_receive() {
    HAS_FREED_RECEIVES.store(true, Relaxed);
}

pub(crate) fn has_freed_receives() -> bool {
    HAS_FREED_RECEIVES.load(Relaxed)
}

/// Notes that this rank's counts of sent and received messages may be wrong, so that they cannot prove a deadlock.
pub(crate) fn note_inexact_counts() {
    HAS_INEXACT_COUNTS.store(true, Relaxed);
}

pub(crate) fn has_inexact_counts() -> bool {
    HAS_INEXACT_COUNTS.load(Relaxed)
}

/// Returns the hashes of all destinations and tags that this rank has sent to.
pub(crate) fn sent_envelopes() -> SentEnvelopes {
    (0..SENT.len()).filter(|&slot| SENT[slot].load(Relaxed)).collect()
}
