//! Facts about this process that the load hook (the callback for each newly loaded library) records, and that the
//! `exec` wrappers and the destructor read.
//!
//! They are atomics, so that they can be read in a signal handler or in a forked child.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

static HAS_MPI: AtomicBool = AtomicBool::new(false);
/// The ID of the process that loaded this library.
static PROCESS_ID: AtomicU32 = AtomicU32::new(0);

/// Records that the calling process is the one that loaded this library.
pub(crate) fn note_loaded() {
    PROCESS_ID.store(std::process::id(), Relaxed);
}

/// Returns whether this process got the library through `fork` rather than by loading it.
pub(crate) fn is_forked_child() -> bool {
    std::process::id() != PROCESS_ID.load(Relaxed)
}

/// Records that an MPI library has been loaded.
pub(crate) fn note_mpi() {
    HAS_MPI.store(true, Relaxed);
}

/// Returns whether the process has ever loaded an MPI library.
pub(crate) fn has_mpi() -> bool {
    HAS_MPI.load(Relaxed)
}
