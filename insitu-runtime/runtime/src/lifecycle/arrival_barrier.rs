//! Warns if some ranks of the world do not reach the start of the recording.
//!
//! A rank that does not run under `rankscope run` never will. MPI has no way to ask that without the other rank's
//! help, and a late rank looks the same, so the ranks keep waiting after the warning.

use std::fs::{File, TryLockError};
use std::sync::Mutex;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use mpi::ffi;
use rankscope_log::log;
use rankscope_recorder::guard::lock;

use crate::spawn::spawn_without_signals;

const WARNING_AFTER: Duration = Duration::from_secs(7);
/// The other ranks leave the warning to rank 0, if it is there.
const OTHERS_DELAY: Duration = Duration::from_millis(500);

/// Dropping the sender ends the thread that would warn.
static TIMER: Mutex<Option<Sender<()>>> = Mutex::new(None);

/// Starts the timer, and waits for the world in a barrier. Returns false if that fails. The barrier is a
/// non-blocking one, because that never matches a blocking collective of a rank that has gone on without us.
///
/// # Safety
/// The application has just initialised MPI on this thread.
pub(crate) unsafe fn begin() -> bool {
    let mut rank = 0;
    // SAFETY: MPI is running, and all pointers are to live locals. The world's error handler is put back.
    let is_passed = unsafe {
        let (world, mut request, mut handler) =
            (ffi::RSMPI_COMM_WORLD, ffi::RSMPI_REQUEST_NULL, std::mem::zeroed());
        ffi::PMPI_Comm_rank(world, &mut rank);
        start_timer(rank);
        ffi::PMPI_Comm_get_errhandler(world, &mut handler);
        ffi::PMPI_Comm_set_errhandler(world, ffi::RSMPI_ERRORS_RETURN);
        let is_passed = ffi::PMPI_Ibarrier(world, &mut request) == 0
            && ffi::PMPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE) == 0;
        ffi::PMPI_Comm_set_errhandler(world, handler);
        ffi::PMPI_Errhandler_free(&mut handler);
        is_passed
    };
    if !is_passed {
        end();
        // The lock is kept for the life of the process, so that the node's other ranks stay quiet.
        std::mem::forget(warn_once_on_this_node(format_args!("nothing is recorded: rank {rank} has met")));
    }
    is_passed
}

/// For when the ranks have exchanged data of ours. The barrier alone may have matched one of the program's.
pub(crate) fn end() {
    lock(&TIMER).take();
}

fn start_timer(rank: i32) {
    let (running, ended) = bounded(0);
    *lock(&TIMER) = Some(running);
    let delay = WARNING_AFTER + if rank == 0 { Duration::ZERO } else { OTHERS_DELAY };
    // Without room for this thread there is none for the recording's, and the job is warned of that.
    let _ = spawn_without_signals("rankscope-start", move || {
        if ended.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
            let _lock = warn_once_on_this_node(format_args!("rank {rank} is waiting in MPI_Init for"));
            // The channel carries nothing, so this returns when the roll call ends.
            let _ = ended.recv();
        }
    });
}

/// The ranks cannot ask one another who warns, so on each node the one that locks the launcher's folder in `/proc`
/// does. Returns that lock.
fn warn_once_on_this_node(opening: std::fmt::Arguments<'_>) -> Option<File> {
    let launcher = File::open(format!("/proc/{}", std::os::unix::process::parent_id())).ok();
    if launcher.as_ref().is_none_or(|folder| !matches!(folder.try_lock(), Err(TryLockError::WouldBlock))) {
        log(format_args!(
            "warning: {opening} ranks that do not seem to run under rankscope. Put `rankscope run` before every program \
             of the job, as in `mpirun -n 1 rankscope run -- A : -n 1 rankscope run -- B`, and install it on every node"
        ));
    }
    launcher
}
