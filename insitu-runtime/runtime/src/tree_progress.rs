//! Lets the application's threads move this rank's part of the tree, which carries records from node to node.
//!
//! Only they may call MPI, so they do it inside their MPI calls and step hooks. On a rank that leads no node, and in
//! a job on one node, there is never anything to do.

use std::sync::Mutex;

use mpi::ffi::{self, MPI_Comm};
use rankscope_recorder::guard::{catch_panic, lock, try_lock};
use rankscope_recorder::{state, thread};

use crate::transport::tree::Tree;
use crate::{clock, session};

/// How often a node's leader checks the tree.
pub const POLL_NS: u64 = 20_000_000;

/// The tree, and the level of thread support that MPI gave the application.
static TREE: Mutex<Option<(Tree, i32)>> = Mutex::new(None);

pub(crate) fn install(tree: Tree, thread_level: i32) {
    state::set_tree_deadline(if tree.has_neighbours() { 0 } else { u64::MAX });
    *lock(&TREE) = Some((tree, thread_level));
}

/// Removes the tree, so that the end of the job can use it without its lock.
pub(crate) fn take() -> Option<Tree> {
    state::set_tree_deadline(u64::MAX);
    lock(&TREE).take().map(|(tree, _)| tree)
}

/// Returns the communicator of all recorded ranks, which lives until the tree is taken.
pub(crate) fn comm() -> Option<MPI_Comm> {
    lock(&TREE).as_ref().map(|(tree, _)| tree.comm())
}

/// Moves records between nodes if that is due. Only call it on a thread that may call MPI.
#[inline]
pub(crate) fn from_mpi_call(now_ns: u64) {
    if state::tree_is_due(now_ns) {
        progress_if(now_ns, |_| true);
    }
}

/// Does the same if the application's thread level lets this thread call MPI. Under `MPI_THREAD_SERIALIZED` it never
/// does, because another thread may be inside MPI.
#[inline]
pub(crate) fn from_hook(now_ns: u64) {
    // SAFETY: rsmpi's constants are never written, and MPI lets any thread call `MPI_Is_thread_main`.
    let is_allowed = |thread_level| unsafe {
        let mut is_main = 0;
        ffi::PMPI_Is_thread_main(&mut is_main);
        thread_level == ffi::RSMPI_THREAD_MULTIPLE
            || (is_main != 0 && thread_level != ffi::RSMPI_THREAD_SERIALIZED)
    };
    if state::tree_is_due(now_ns) {
        progress_if(now_ns, is_allowed);
    }
}

#[cold]
fn progress_if(now_ns: u64, is_allowed: impl FnOnce(i32) -> bool) {
    let progress = || {
        // If the lock is held, another thread is doing this work.
        if let Some((tree, thread_level)) = try_lock(&TREE).as_deref_mut().and_then(Option::as_mut)
            && is_allowed(*thread_level)
        {
            tree.progress();
            state::set_tree_deadline(if tree.has_neighbours() { now_ns + POLL_NS } else { u64::MAX });
            thread::current().add_overhead(clock::now_ns().saturating_sub(now_ns));
        }
    };
    // A rank that has abandoned its session still waits in the steer hook, but its outbox may be locked for ever.
    if !session::is_abandoned() {
        catch_panic(|| thread::as_mpi(progress));
    }
}
