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
//! A call that creates a request stores the same facts as the request's [`RequestOrigin`], for a later wait.
//!
//! A function's *family* says how its calls are counted, and an argument's *role* says what it means.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use mpi::ffi::MPI_Comm;
use rankscope_lock_free::atomic_ref::AtomicRef;
use rankscope_model::stall::SentEnvelopes;
use rankscope_runtime::mpi_events::{BlockedArgs, OpenCall};

use crate::arguments::{Arguments, Handle, SuccessfulCall, Word};
use crate::spec::{Family, Role, Spec};

/// This bit marks a stored communicator as a Fortran handle. Converting it would take a call of MPI.
pub(crate) const FORTRAN_HANDLE: u64 = 1 << 63;

static HAS_FILE_REQUESTS: AtomicBool = AtomicBool::new(false);
static HAS_FREED_RECEIVES: AtomicBool = AtomicBool::new(false);
static HAS_INEXACT_COUNTS: AtomicBool = AtomicBool::new(false);
/// For each hash of a destination and a tag, whether this rank has ever sent such a message.
static SENT: [AtomicBool; SentEnvelopes::SLOTS] = [const { AtomicBool::new(false) }; _];

/// The call that created a request.
#[derive(Default)]
pub(crate) struct RequestOrigin {
    /// It is `None` if what the request waits for is not known.
    spec: AtomicRef<Spec>,
    comm: AtomicU64,
    /// The peer and the tag of a send or receive, or the root and the sequence number of a collective.
    pair: AtomicU64,
}

impl RequestOrigin {
    /// Notes that what the request waits for is not known.
    #[inline(always)]
    pub(crate) fn forget(&self) {
        self.spec.set(None);
    }

    /// Returns the function that created the request, with the arguments that its blocking form would have saved.
    pub(crate) fn get(&self) -> Option<(&'static Spec, BlockedArgs)> {
        let pair = self.pair.load(Relaxed);
        Some((self.spec.get()?, [self.comm.load(Relaxed), pair, pair]))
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
#[inline(always)]
pub(crate) fn before_call(open: OpenCall, arguments: &Arguments<'_>) {
    // A call that returns a request or a flag does not block.
    if arguments.has(Role::Comm) && !arguments.has(Role::Request) && !arguments.has(Role::Flag) {
        let target = if arguments.has(Role::Dest) { Role::Dest } else { Role::Root };
        open.save_blocked_args([
            Some(pack_comm(arguments)),
            arguments.has(target).then(|| pack_pair(arguments, target, Role::Tag)),
            arguments.has(Role::Source).then(|| pack_pair(arguments, Role::Source, Role::RecvTag)),
        ]);
    }
}

/// Saves where the handles of `requests` are, if the call that is about to be made waits for them.
#[inline(always)]
pub(crate) fn before_completion(open: OpenCall, arguments: &Arguments<'_>, requests: &[Word]) {
    if !arguments.has(Role::Flag) && arguments.spec().family == Family::Complete {
        open.save_blocked_args([Some(requests.as_ptr() as u64), Some(requests.len() as u64), None]);
    }
}

/// Notes the destination and tag of a send, and fills in the `origin` of any request that the call has created.
///
/// For a collective, `sequence_number` is how many collective calls on its communicator came before it.
#[inline(always)]
pub(crate) fn after_call(call: SuccessfulCall<'_>, origin: Option<&RequestOrigin>, sequence_number: u64) {
    if let (Some(dest), Some(tag)) = (call.int(Role::Dest), call.int(Role::Tag)) {
        // Only the first such send writes, so that threads do not contend for the cache line.
        let sent = &SENT[SentEnvelopes::slot(dest, tag)];
        if !sent.load(Relaxed) {
            sent.store(true, Relaxed);
        }
    }
    let Some(origin) = origin else { return };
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
        Family::Timed => return origin.forget(),
        // A collective that moves no data may complete without any other rank.
        _ if [Role::Count, Role::RecvCount].iter().any(|&role| call.count(role) == Some(0))
            && call.has(Role::Comm) =>
        {
            return origin.forget();
        }
        _ => sequence_number << 32 | u64::from(call.int(Role::Root).unwrap_or(0) as u32),
    };
    origin.spec.set(Some(call.spec()));
    origin.comm.store(pack_comm(&call), Relaxed);
    origin.pair.store(pair, Relaxed);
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
