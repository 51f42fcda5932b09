//! The calls that start, end, pause or describe a recording.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Comm};
use rankscope_os::launcher::warn_for_job;
use rankscope_os::run_variable;
use rankscope_runtime::mpi_events;

use crate::arguments::Arguments;
use crate::attach;
use crate::spec::Role;

/// Initialises MPI through `init`, and starts recording if the program runs under `rankscope run`.
pub fn start_up(init: impl FnOnce() -> c_int) -> c_int {
    // Fortran's MPI_INIT, or another tool's MPI_Init, calls a second wrapper.
    static IS_STARTING: AtomicBool = AtomicBool::new(false);
    if IS_STARTING.swap(true, Relaxed) {
        return init();
    }
    let is_under_run = mpi_events::starts_with_mpi();
    if is_under_run {
        // SAFETY: `MPI_Init` itself reads and changes the environment, so no other thread may be using it.
        unsafe { run_variable::mark_as_rank() };
    }
    let threads = mpi_events::threads_before_mpi_init();
    let code = init();
    mpi_events::note_mpi_threads(threads);
    IS_STARTING.store(false, Relaxed);
    if code == 0 {
        // SAFETY: the application has just initialised MPI on this thread.
        unsafe { mpi_events::after_mpi_init() };
        if is_under_run {
            mpi_events::catch_panic(attach::after_start);
        }
    }
    code
}

/// Ends the recording, and MPI through `finalize`.
pub fn shut_down(finalize: impl FnOnce() -> c_int) -> c_int {
    mpi_events::catch_panic(attach::warn_of_unseen_calls);
    mpi_events::around_finalize(finalize)
}

pub fn end_session() {
    static WARNED: Once = Once::new();
    if mpi_events::starts_with_mpi() {
        WARNED.call_once(|| {
            warn_for_job(
                "nothing was recorded, because the program uses MPI sessions only. Call MPI_Init as well",
            );
        });
    }
}

/// `MPI_Pcontrol`: 0 stops profiling and 1 resumes it. Other levels are other tools' business.
pub fn control(level: Option<c_int>) {
    if let Some(level @ (0 | 1)) = level {
        mpi_events::set_paused(level == 0);
    }
}

/// After a successful `MPI_Cart_create`.
pub fn note_grid(arguments: &Arguments<'_>) {
    let Some(comm) = arguments.handle_at::<MPI_Comm>(Role::NewComm, 0) else { return };
    let mut axes = 0;
    // SAFETY: a communicator that is not null is Cartesian, and each array has a place for every axis.
    let [dims, _, coords] = unsafe {
        if comm == ffi::RSMPI_COMM_NULL || ffi::PMPI_Cartdim_get(comm, &mut axes) != 0 || axes == 0 {
            return;
        }
        let [mut dims, mut periods, mut coords] = std::array::from_fn(|_| vec![0; axes as usize]);
        ffi::PMPI_Cart_get(comm, axes, dims.as_mut_ptr(), periods.as_mut_ptr(), coords.as_mut_ptr());
        [dims, periods, coords].map(|values| values.into_iter().map(|value| value as u32).collect())
    };
    mpi_events::record_grid(dims, coords);
}
