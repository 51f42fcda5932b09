//! What the wrappers leave for the watchdog: arguments as they were passed, in a few plain stores.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use mpi::ffi::{MPI_Comm, MPI_Request};
use rankscope_model::stall::SentEnvelopes;
use rankscope_runtime::mpi_events;
use rankscope_runtime::mpi_events::{BlockedArgs, hash_index};

use crate::arguments::{Arguments, Handle, Word};
use crate::spec::{Family, Role, Spec};

/// Marks a communicator's handle as Fortran's, which only MPI could convert.
pub const FORTRAN: u64 = 1 << 63;
const BITS: u32 = 11;

/// The call that last made a request, by a hash of its handle. Another may take its place.
static POSTS: [Post; 1 << BITS] = [const { Post::new() }; _];
static HAS_FILE_REQUESTS: AtomicBool = AtomicBool::new(false);
static HAS_FREED_RECEIVES: AtomicBool = AtomicBool::new(false);
static HAS_INEXACT_COUNTS: AtomicBool = AtomicBool::new(false);
/// For each slot of [`SentEnvelopes`], whether a send has had it.
static SENT: [AtomicBool; SentEnvelopes::SLOTS] = [const { AtomicBool::new(false) }; _];

#[repr(align(32))]
struct Post {
    request: AtomicUsize,
    spec: AtomicPtr<Spec>,
    comm: AtomicU64,
    /// Its one peer and tag, or its root and number.
    rest: AtomicU64,
}

impl Post {
    const fn new() -> Self {
        let spec = AtomicPtr::new(std::ptr::null_mut());
        Self { request: AtomicUsize::new(0), spec, comm: AtomicU64::new(0), rest: AtomicU64::new(0) }
    }
}

#[inline(always)]
fn comm(arguments: &Arguments<'_>) -> u64 {
    if arguments.is_fortran() {
        FORTRAN | u64::from(arguments.int(Role::Comm).unwrap_or(-1) as u32)
    } else {
        arguments.handle::<MPI_Comm>(Role::Comm).map_or(0, |comm| comm.key() as u64)
    }
}

#[inline(always)]
fn pair(arguments: &Arguments<'_>, rank: Role, tag: Role) -> u64 {
    u64::from(arguments.int(tag).unwrap_or(0) as u32) << 32
        | u64::from(arguments.int(rank).unwrap_or(0) as u32)
}

pub fn split(pair: u64) -> (c_int, c_int) {
    (pair as c_int, (pair >> 32) as c_int)
}

/// Before a call: if it can block on a communicator, that, then its destination or root, then its source.
#[inline(always)]
pub fn of_call(arguments: &Arguments<'_>) {
    // After `MPI_Cancel`, a request may complete with or without its peer.
    if arguments.spec.family == Family::Timed
        && let Some(request) = arguments.handle_at::<MPI_Request>(Role::Requests, 0)
    {
        forget_maker(request.key());
    }
    if arguments.has(Role::Comm) && !arguments.has(Role::Request) && !arguments.has(Role::Flag) {
        let first = if arguments.has(Role::Dest) { Role::Dest } else { Role::Root };
        mpi_events::save_blocked_args([
            Some(comm(arguments)),
            arguments.has(first).then(|| pair(arguments, first, Role::Tag)),
            arguments.has(Role::Source).then(|| pair(arguments, Role::Source, Role::RecvTag)),
        ]);
    }
}

/// Before a call that completes requests: if it can block, where their handles are kept, and their number.
#[inline(always)]
pub fn of_completion(arguments: &Arguments<'_>, requests: &[Word]) {
    if !arguments.has(Role::Flag) && arguments.spec.family == Family::Complete {
        mpi_events::save_blocked_args([Some(requests.as_ptr() as u64), Some(requests.len() as u64), None]);
    }
}

/// After a successful call: what it sent to, and the request that it made. A collective has a `number`.
#[inline(always)]
pub fn of_request(arguments: &Arguments<'_>, number: u64) {
    if let (Some(dest), Some(tag)) = (arguments.int(Role::Dest), arguments.int(Role::Tag)) {
        // Only the first such send writes, so threads do not contend for the cache line.
        let sent = &SENT[SentEnvelopes::slot(dest, tag)];
        if !sent.load(Relaxed) {
            sent.store(true, Relaxed);
        }
    }
    let Some(request) = arguments.handle_at::<MPI_Request>(Role::Request, 0).map(Handle::key) else { return };
    let rest = match arguments.spec.family {
        Family::Exchange if arguments.has(Role::Dest) => pair(arguments, Role::Dest, Role::Tag),
        Family::Exchange => pair(arguments, Role::Source, Role::RecvTag),
        Family::Read | Family::Write => {
            HAS_FILE_REQUESTS.store(true, Relaxed);
            0
        }
        Family::PostedExchange => {
            // Its receive is counted before it arrives.
            note_inexact_counts();
            0
        }
        // `MPI_Comm_idup` is not followed, and a collective without data may need no other rank.
        Family::Timed => return forget_maker(request),
        _ if [Role::Count, Role::RecvCount].iter().any(|&role| arguments.count(role) == Some(0))
            && arguments.has(Role::Comm) =>
        {
            return forget_maker(request);
        }
        _ => number << 32 | u64::from(arguments.int(Role::Root).unwrap_or(0) as u32),
    };
    let post = &POSTS[hash_index(request as u64, BITS)];
    post.request.store(request, Relaxed);
    post.spec.store(std::ptr::from_ref(arguments.spec).cast_mut(), Relaxed);
    post.comm.store(comm(arguments), Relaxed);
    post.rest.store(rest, Relaxed);
}

fn forget_maker(request: Word) {
    let _ = POSTS[hash_index(request as u64, BITS)].request.compare_exchange(request, 0, Relaxed, Relaxed);
}

/// The call that made a request, with clues as if it had been a blocking one.
pub fn maker_of(request: Word) -> Option<(&'static Spec, BlockedArgs)> {
    let post = Some(&POSTS[hash_index(request as u64, BITS)])
        .filter(|post| post.request.load(Relaxed) == request)?;
    let rest = post.rest.load(Relaxed);
    // SAFETY: it is null or a `&'static Spec`.
    Some((unsafe { post.spec.load(Relaxed).as_ref() }?, [post.comm.load(Relaxed), rest, rest]))
}

/// Whether a request whose maker is not known may be a file's.
pub fn has_file_requests() -> bool {
    HAS_FILE_REQUESTS.load(Relaxed)
}

/// For a receive whose request is freed before it is complete. It stays posted, and its end is never seen.
pub fn note_freed_receive() {
    HAS_FREED_RECEIVES.store(true, Relaxed);
}

pub fn has_freed_receives() -> bool {
    HAS_FREED_RECEIVES.load(Relaxed)
}

/// From now on this rank's counts of messages prove no deadlock.
pub fn note_inexact_counts() {
    HAS_INEXACT_COUNTS.store(true, Relaxed);
}

pub fn has_inexact_counts() -> bool {
    HAS_INEXACT_COUNTS.load(Relaxed)
}

pub fn sent_envelopes() -> SentEnvelopes {
    (0..SENT.len()).filter(|&slot| SENT[slot].load(Relaxed)).collect()
}
