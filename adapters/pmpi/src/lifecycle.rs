//! The calls that start, pause or describe a recording.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Once;

use mpi::ffi::{self, MPI_Comm};
use rankscope_model::frameworks::{KOKKOS_VARIABLE, names_rankscope};
use rankscope_model::launcher;
use rankscope_model::text::say;
use rankscope_runtime::probe;

use crate::arguments::Arguments;
use crate::constants::IS_OPEN_MPI;
use crate::linker;
use crate::spec::Role;

/// Initialises MPI through `init`, and starts recording if the program runs under `rankscope run`.
pub fn start_up(init: impl FnOnce() -> c_int) -> c_int {
    if has_another_mpi() {
        // Its handles mean nothing to us, so all calls pass through unread.
        probe::never_start();
        return init();
    }
    let threads = probe::threads_before_mpi_init();
    let code = init();
    probe::note_mpi_threads(threads);
    if code == 0 {
        // SAFETY: the application has just initialised MPI on this thread.
        unsafe { probe::after_mpi_init() };
    }
    code
}

/// Says so, once, if the process has the MPI that we are not built for.
fn has_another_mpi() -> bool {
    static SAID: Once = Once::new();
    let (ours, theirs, their_symbol, flag) = match IS_OPEN_MPI {
        0 => ("MPICH", "Open MPI", c"ompi_mpi_comm_world", "openmpi"),
        _ => ("Open MPI", "MPICH", c"MPIR_Dup_fn", "mpich"),
    };
    let found = linker::anywhere(their_symbol).is_some();
    if found && launcher::speaks() {
        SAID.call_once(|| {
            say(format_args!(
                "warning: this librankscope is built for {ours}, but the program uses {theirs}; \
                 nothing is recorded. Use `rankscope run --mpi {flag}`"
            ));
        });
    }
    found
}

/// For the moment of loading. Our own MPI would take over some of the other's symbols and crash the
/// program, so a program that we were preloaded into is started again without us.
pub fn restart_if_another_mpi() {
    if probe::starts_with_mpi() && has_another_mpi() {
        let preload = std::env::var("LD_PRELOAD").unwrap_or_default();
        let others: Vec<_> =
            preload.split([':', ' ']).filter(|entry| !entry.contains("librankscope")).collect();
        let mut arguments = std::env::args_os();
        let mut again = Command::new(std::env::current_exe().unwrap_or_default());
        if std::env::var_os(KOKKOS_VARIABLE).is_some_and(|tools| names_rankscope(&tools)) {
            again.env_remove(KOKKOS_VARIABLE);
        }
        // If that fails, the program may still get by.
        let _ = again
            .arg0(arguments.next().unwrap_or_default())
            .args(arguments)
            .env("LD_PRELOAD", others.join(":"))
            .exec();
    }
}

pub fn end_session() {
    static SAID: Once = Once::new();
    if probe::starts_with_mpi() && launcher::speaks() {
        SAID.call_once(|| {
            say("nothing was recorded: the program uses MPI sessions and has not called MPI_Init")
        });
    }
}

/// `MPI_Pcontrol`: 0 stops profiling and 1 resumes it. Other levels are other tools' business.
pub fn control(level: Option<c_int>) {
    if let Some(level @ (0 | 1)) = level {
        probe::set_paused(level == 0);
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
    probe::grid(dims, coords);
}
