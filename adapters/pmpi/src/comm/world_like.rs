//! Lock-free look-ups for world-like communicators, which have the ranks of `MPI_COMM_WORLD` in the same order.
//!
//! Most calls are made on the world or on a duplicate of it, so these tables keep the lock of the communicator
//! cache off the hot path. Each table is indexed by a hash of the handle. A handle that is not found is simply
//! looked up in the cache.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use rankscope_runtime::mpi_events::hash_index;

use super::comm_id::CommIdentity;
use crate::arguments::Word;

const INDEX_BITS: u32 = 6;
/// Stands in a slot of [`IDENTITIES`] in place of a handle, while the slot's pointer is being written.
const CLAIMED: Word = Word::MAX;

/// The handles of world-like communicators, or 0. A newer one replaces an older one with the same hash.
static HANDLES: [AtomicUsize; 1 << INDEX_BITS] = [const { AtomicUsize::new(0) }; _];
/// Handles, each with its [`CommIdentity`]: how the communicator was created, and its count of collective calls. A
/// communicator keeps its slot until it is freed.
static IDENTITIES: [(AtomicUsize, AtomicPtr<CommIdentity>); 1 << INDEX_BITS] =
    [const { (AtomicUsize::new(0), AtomicPtr::new(std::ptr::null_mut())) }; _];

#[inline(always)]
fn index(comm: Word) -> usize {
    hash_index(comm as u64, INDEX_BITS)
}

/// Returns whether the communicator with this handle is known to be world-like.
#[inline(always)]
pub(super) fn contains(comm: Word) -> bool {
    HANDLES[index(comm)].load(Relaxed) == comm
}

pub(super) fn insert(comm: Word) {
    HANDLES[index(comm)].store(comm, Relaxed);
}

/// Returns the identity that [`insert_identity`] has stored for this handle.
///
/// # Safety
/// `comm` is a live communicator, and is not freed during `'a`.
#[inline]
pub(super) unsafe fn identity<'a>(comm: Word) -> Option<&'a CommIdentity> {
    let (handle, identity) = &IDENTITIES[index(comm)];
    // SAFETY: the pointer was stored before the handle, and is valid until the communicator is freed.
    (handle.load(Acquire) == comm).then(|| unsafe { &*identity.load(Relaxed) })
}

/// Stores a communicator's identity, unless another communicator has the slot.
///
/// # Safety
/// `identity` stays valid until [`remove`] is called for `comm`.
pub(super) unsafe fn insert_identity(comm: Word, identity: &CommIdentity) {
    let (handle, pointer) = &IDENTITIES[index(comm)];
    if handle.compare_exchange(0, CLAIMED, Acquire, Relaxed).is_ok() {
        pointer.store(std::ptr::from_ref(identity).cast_mut(), Relaxed);
        handle.store(comm, Release);
    }
}

/// Removes a communicator that is being freed from both tables.
pub(super) fn remove(comm: Word) {
    // An exchange fails if the slot is another communicator's, and then there is nothing to remove.
    let _ = HANDLES[index(comm)].compare_exchange(comm, 0, Relaxed, Relaxed);
    let _ = IDENTITIES[index(comm)].0.compare_exchange(comm, 0, Release, Relaxed);
}
