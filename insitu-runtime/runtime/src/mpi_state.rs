use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Comm};

static WORLD_SIZE: AtomicU32 = AtomicU32::new(0);

static WORLD_RANK: AtomicU32 = AtomicU32::new(0);

/// For threads that may not ask MPI.
pub fn world_size() -> u32 {
    WORLD_SIZE.load(Relaxed)
}

/// For the watchdog's own thread.
pub fn world_rank() -> u32 {
    WORLD_RANK.load(Relaxed)
}

/// Stores this process's rank in `MPI_COMM_WORLD`, and the size of that communicator.
pub(crate) fn set_world(rank: u32, size: u32) {
    WORLD_RANK.store(rank, Relaxed);
    WORLD_SIZE.store(size, Relaxed);
}

pub fn mpi_is_running() -> bool {
    let (mut initialized, mut finalized) = (0, 0);
    // SAFETY: these two may be called at any time.
    unsafe {
        ffi::PMPI_Initialized(&mut initialized);
        ffi::PMPI_Finalized(&mut finalized);
    }
    initialized != 0 && finalized == 0
}

/// Why `comm` cannot be recorded, if it cannot.
///
/// # Safety
/// `comm` is a communicator of the loaded MPI, or null.
pub(crate) unsafe fn refusal(comm: MPI_Comm) -> Option<&'static str> {
    if !mpi_is_running() {
        return Some("it was called outside MPI_Init and MPI_Finalize");
    }
    let mut inter = 0;
    // SAFETY: only a live communicator is asked about.
    unsafe {
        if comm == ffi::RSMPI_COMM_NULL {
            return Some("it was given MPI_COMM_NULL");
        }
        ffi::PMPI_Comm_test_inter(comm, &mut inter);
    }
    (inter != 0).then_some("it was given an intercommunicator")
}

/// The copy callback of an attribute that duplicates of its object do not get.
///
/// # Safety
/// Only MPI calls it.
pub unsafe extern "C" fn never_copy<Handle>(
    _: Handle,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a place for the answer.
    unsafe { *copied = 0 };
    0
}
