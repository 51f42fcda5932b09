//! Handles the MPI calls that start, end or pause a recording, or that describe the program's process grid.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_os::launcher::warn_for_job;
use rankscope_os::run_variable;
use rankscope_runtime::mpi_events;

use crate::arguments::SuccessfulCall;
use crate::callbacks::CALLBACKS;
use crate::own_call::own_call;
use crate::spec::Family;

/// Initialises MPI through `real_init`, and then starts recording if the program runs under `rankscope run`.
///
/// # Safety
/// `real_init` makes the application's call of `MPI_Init` or `MPI_Init_thread`, and returns its error code.
pub(crate) unsafe fn init(real_init: impl FnOnce() -> c_int) -> c_int {
    // Fortran's `MPI_INIT`, or another tool's `MPI_Init`, leads to a second wrapper, which only passes the call on.
    static IS_STARTING: AtomicBool = AtomicBool::new(false);
    if IS_STARTING.swap(true, Relaxed) {
        return real_init();
    }
    let is_under_run = mpi_events::starts_with_mpi();
    if is_under_run {
        // SAFETY: `MPI_Init` itself reads and changes the environment, so no other thread may be using it. The
        // variable is inherited from `rankscope run`.
        unsafe { run_variable::mark_as_rank() };
    }
    let threads = mpi_events::threads_before_mpi_init();
    let code = real_init();
    mpi_events::note_mpi_threads(threads);
    IS_STARTING.store(false, Relaxed);
    if code == 0 {
        // SAFETY: the application has just initialised MPI on this thread.
        unsafe { mpi_events::after_mpi_init() };
        if is_under_run && let Some(callbacks) = CALLBACKS.get() {
            mpi_events::catch_panic(callbacks.after_start);
        }
    }
    code
}

/// Ends the recording, and ends MPI through `real_finalize`.
///
/// # Safety
/// This thread may call MPI, and `real_finalize` makes the application's call of `MPI_Finalize`.
pub(crate) unsafe fn finalize(real_finalize: impl FnOnce() -> c_int) -> c_int {
    if let Some(callbacks) = CALLBACKS.get() {
        mpi_events::catch_panic(callbacks.before_finalize);
    }
    // SAFETY: the application is calling `MPI_Finalize` on this thread, so no other thread is inside MPI.
    unsafe { mpi_events::around_finalize(real_finalize) }
}

/// Handles `MPI_Session_finalize`. A recording starts only with `MPI_Init`, so it warns if that was never called.
pub(crate) fn session_finalize() {
    static WARNED: Once = Once::new();
    if mpi_events::starts_with_mpi() {
        WARNED.call_once(|| {
            warn_for_job(
                "nothing was recorded, because the program uses MPI sessions only. Call MPI_Init as well",
            );
        });
    }
}

/// Handles `MPI_Pcontrol`. Level 0 pauses the recording and level 1 resumes it. Other levels are left to other tools.
pub(crate) fn pcontrol(level: Option<c_int>) {
    if let Some(level @ (0 | 1)) = level {
        mpi_events::set_paused(level == 0);
    }
}

/// Records the shape of the grid that `MPI_Cart_create` has made, and this rank's coordinates in it.
pub(crate) fn record_grid(call: SuccessfulCall<'_>) {
    let Some(comm) = call.new_comm().filter(|_| call.spec().family == Family::CartCreate) else { return };
    let mut axes = 0;
    // SAFETY: this thread has just created the communicator, which is Cartesian.
    unsafe { own_call!(PMPI_Cartdim_get(comm, &mut axes)) };
    if axes == 0 {
        return;
    }
    let [mut dims, mut periods, mut coords] = std::array::from_fn(|_| vec![0; axes as usize]);
    // SAFETY: the communicator is Cartesian, and each array has an element for every axis.
    unsafe {
        own_call!(PMPI_Cart_get(comm, axes, dims.as_mut_ptr(), periods.as_mut_ptr(), coords.as_mut_ptr()))
    };
    let [dims, coords] = [dims, coords].map(|values| values.into_iter().map(|value| value as u32).collect());
    mpi_events::record_grid(dims, coords);
}
