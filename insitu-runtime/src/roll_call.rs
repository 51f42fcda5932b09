//! Waits for every rank of the world to reach the start of the recording, and warns if some do not.
//!
//! A rank that does not run under `rankscope run` never will. MPI has no way to ask that without the other rank's
//! help, and a late rank looks the same, so the ranks keep waiting after the warning.

use std::fs::File;
use std::time::{Duration, Instant};

use mpi::ffi;
use rankscope_os::stderr::say;

const WARNING_AFTER: Duration = Duration::from_secs(7);
/// The other ranks leave the warning to rank 0, if it is there.
const OTHERS_DELAY: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// Returns false if the barrier has failed. It is a non-blocking one, because that never matches a blocking
/// collective of a rank that has gone on without us.
///
/// # Safety
/// The application has just initialised MPI on this thread.
pub unsafe fn await_world() -> bool {
    let (started, mut rank, mut is_done) = (Instant::now(), 0, 0);
    // SAFETY: MPI is running, and all pointers are to live locals. The world's error handler is put back.
    unsafe {
        let (world, mut request, mut handler) =
            (ffi::RSMPI_COMM_WORLD, ffi::RSMPI_REQUEST_NULL, std::mem::zeroed());
        ffi::PMPI_Comm_rank(world, &mut rank);
        ffi::PMPI_Comm_get_errhandler(world, &mut handler);
        ffi::PMPI_Comm_set_errhandler(world, ffi::RSMPI_ERRORS_RETURN);
        let delay = WARNING_AFTER + if rank == 0 { Duration::ZERO } else { OTHERS_DELAY };
        let (mut code, mut warning) = (ffi::PMPI_Ibarrier(world, &mut request), None);
        loop {
            if code == 0 {
                code = ffi::PMPI_Test(&mut request, &mut is_done, ffi::RSMPI_STATUS_IGNORE);
            }
            if code != 0 || started.elapsed() > delay {
                warning.get_or_insert_with(|| warn_once_on_this_node(rank));
            }
            if code != 0 || is_done != 0 {
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        ffi::PMPI_Comm_set_errhandler(world, handler);
        ffi::PMPI_Errhandler_free(&mut handler);
        code == 0
    }
}

/// The ranks cannot ask one another who warns, so on each node the one that locks the launcher's folder in `/proc`
/// does. Returns that lock.
fn warn_once_on_this_node(rank: i32) -> Option<File> {
    let launcher = File::open(format!("/proc/{}", std::os::unix::process::parent_id())).ok();
    if launcher
        .as_ref()
        .is_none_or(|folder| !matches!(folder.try_lock(), Err(std::fs::TryLockError::WouldBlock)))
    {
        say(format_args!(
            "warning: rank {rank} is waiting in MPI_Init for ranks that do not seem to run under rankscope, and the job \
             cannot go on without them. Put `rankscope run` before every program of the job, as in `mpirun -n 1 \
             rankscope run -- A : -n 1 rankscope run -- B`, and install it on every node"
        ));
    }
    launcher
}
