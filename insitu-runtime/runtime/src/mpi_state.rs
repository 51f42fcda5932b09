//! Small facts about the state of MPI in this process, which several parts of the runtime need.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use mpi::ffi::{self, MPI_Comm};

static WORLD_SIZE: AtomicU32 = AtomicU32::new(0);

static WORLD_RANK: AtomicU32 = AtomicU32::new(0);

static IS_THREAD_MULTIPLE: AtomicBool = AtomicBool::new(false);

/// Whether several threads may be inside MPI at once. It is known once the recording has started.
#[inline(always)]
pub fn is_thread_multiple() -> bool {
    IS_THREAD_MULTIPLE.load(Relaxed)
}

/// Returns the level of thread support that MPI has given the application, and notes it.
///
/// # Safety
/// MPI is running.
pub(crate) unsafe fn query_thread_level() -> c_int {
    let mut level = 0;
    // SAFETY: any thread may make this call while MPI is running, and rsmpi's constants are never written.
    unsafe {
        ffi::PMPI_Query_thread(&mut level);
        IS_THREAD_MULTIPLE.store(level == ffi::RSMPI_THREAD_MULTIPLE, Relaxed);
    }
    level
}

/// Returns the size of `MPI_COMM_WORLD` once the recording has started, for threads that may not call MPI.
pub fn world_size() -> u32 {
    WORLD_SIZE.load(Relaxed)
}

/// Returns the rank in `MPI_COMM_WORLD` once the recording has started, for threads that may not call MPI.
pub fn world_rank() -> u32 {
    WORLD_RANK.load(Relaxed)
}

/// Stores this process's rank in `MPI_COMM_WORLD`, and the size of that communicator.
pub(crate) fn set_world(rank: u32, size: u32) {
    WORLD_RANK.store(rank, Relaxed);
    WORLD_SIZE.store(size, Relaxed);
}

/// Whether MPI has been initialised and not yet finalised.
pub fn mpi_is_running() -> bool {
    let (mut initialized, mut finalized) = (0, 0);
    // SAFETY: MPI allows these two calls at any time, and the pointers are to locals.
    unsafe {
        ffi::PMPI_Initialized(&mut initialized);
        ffi::PMPI_Finalized(&mut finalized);
    }
    initialized != 0 && finalized == 0
}

/// Whether MPI's thread level forbids this thread to call MPI: only the main thread may, and this is another.
///
/// # Safety
/// MPI is running.
pub(crate) unsafe fn thread_level_forbids_this_thread() -> bool {
    let (mut level, mut is_main) = (0, 0);
    // SAFETY: any thread may make these two calls while MPI is running, and the pointers are to locals.
    unsafe {
        ffi::PMPI_Query_thread(&mut level);
        ffi::PMPI_Is_thread_main(&mut is_main);
        is_main == 0 && level < ffi::RSMPI_THREAD_SERIALIZED
    }
}

/// Returns the reason why `comm` cannot be recorded, or `None` if it can.
///
/// # Safety
/// `comm` is a communicator of the loaded MPI, or null.
pub(crate) unsafe fn refusal(comm: MPI_Comm) -> Option<&'static str> {
    if !mpi_is_running() {
        return Some("it was called outside MPI_Init and MPI_Finalize");
    }
    let mut inter = 0;
    // SAFETY: MPI is running, and `comm` is a live communicator once null has been ruled out.
    unsafe {
        if comm == ffi::RSMPI_COMM_NULL {
            return Some("it was given MPI_COMM_NULL");
        }
        ffi::PMPI_Comm_test_inter(comm, &mut inter);
    }
    (inter != 0).then_some("it was given an intercommunicator")
}

/// The copy callback for an MPI attribute that duplicates of its object must not inherit.
///
/// # Safety
/// `copied` points to a writable integer, as it does when MPI makes the call.
pub unsafe extern "C" fn never_copy<Handle>(
    _: Handle,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: this function requires that `copied` is writable.
    unsafe { *copied = 0 };
    0
}
