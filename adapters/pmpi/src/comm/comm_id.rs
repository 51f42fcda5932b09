//! Distinguishes communicators that have the same members, in a way that is equal on all of those members and needs
//! no communication.
//!
//! All members create a communicator's children in the same order. So a hash of the parent's hash and of the child's
//! number is the same everywhere. The deadlock analysis and traces use it to match the calls of different ranks.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for.

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::communication::Members;
use rankscope_runtime::mpi_events::lock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::spec::Spec;

/// A communicator's origin, and the collective calls that this rank has made on it.
///
/// MPI requires that a communicator's collective calls are made one at a time, so the counters need no lock. They are
/// atomics because the watchdog thread reads them.
#[derive(Default)]
pub(crate) struct CommIdentity {
    /// The communicator's handle in Fortran, or `None` for a window.
    pub fortran_handle: Option<c_int>,
    /// A hash of the parent's `creation_hash` and of this child's number. It is 0 if the creation was not seen.
    creation_hash: AtomicU64,
    /// How many child numbers [`Self::next_child_hash`] has used.
    children: AtomicU64,
    /// The same for [`Self::next_group_child_hash`], by a hash of the members and the tag.
    group_children: Mutex<FxHashMap<u64, u64>>,
    collective_count: AtomicU64,
    /// The [`call_signature`]s of the last eight collective calls, with the newest in the lowest byte.
    recent_signatures: AtomicU64,
}

/// Adds 1 to a counter that has one writer at a time, and returns its previous value.
#[inline(always)]
fn increment(counter: &AtomicU64) -> u64 {
    let before = counter.load(Relaxed);
    counter.store(before + 1, Relaxed);
    before
}

/// Returns a byte that is equal for collective calls that match, and seldom equal for others.
#[inline(always)]
pub(crate) fn call_signature(spec: &Spec, root: c_int) -> u8 {
    (spec.family as u8).wrapping_add((root as u8).wrapping_mul(37))
}

impl CommIdentity {
    pub(super) fn with_fortran_handle(handle: c_int) -> Self {
        Self { fortran_handle: Some(handle), ..Self::default() }
    }

    pub(crate) fn creation_hash(&self) -> u64 {
        self.creation_hash.load(Relaxed)
    }

    pub(super) fn set_creation_hash(&self, hash: u64) {
        self.creation_hash.store(hash, Relaxed);
    }

    /// Returns the creation hash for this communicator's next child.
    pub(super) fn next_child_hash(&self) -> u64 {
        FxBuildHasher.hash_one((self.creation_hash(), increment(&self.children) + 1))
    }

    /// Returns the creation hash for a child that only its own `members` create, as with `MPI_Comm_create_group`. MPI requires that
    /// they create those with one `tag` in the same order.
    pub(super) fn next_group_child_hash(&self, members: &Members, tag: Option<c_int>) -> u64 {
        let key = FxBuildHasher.hash_one((members, tag));
        let number = *lock(&self.group_children).entry(key).and_modify(|count| *count += 1).or_insert(1);
        FxBuildHasher.hash_one((self.creation_hash(), key, number))
    }

    pub(crate) fn collective_count(&self) -> u64 {
        self.collective_count.load(Relaxed)
    }

    pub(super) fn recent_signatures(&self) -> u64 {
        self.recent_signatures.load(Relaxed)
    }

    /// Counts a collective call with this [`call_signature`], and returns how many came before it.
    #[inline(always)]
    pub(super) fn count_collective(&self, signature: u8) -> u64 {
        self.recent_signatures.store(self.recent_signatures() << 8 | u64::from(signature), Relaxed);
        increment(&self.collective_count)
    }
}
