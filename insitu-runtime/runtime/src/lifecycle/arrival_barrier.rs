//! Waits for all ranks at the start of the recording, and warns if some do not arrive.
//!
//! A rank that does not run under `rankscope run` never arrives. MPI cannot find that out without the other rank's
//! help, and a late rank looks the same, so the ranks keep waiting after the warning.

use std::fs::{File, TryLockError};
use std::sync::Mutex;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use mpi::ffi;
use rankscope_log::{OrLog, log};
use rankscope_recorder::guard::lock;

use crate::spawn::spawn_without_signals;

const WARNING_AFTER: Duration = Duration::from_secs(7);
/// The other ranks wait this much longer than rank 0, so that rank 0 gives the warning if it is present.
const OTHERS_DELAY: Duration = Duration::from_millis(500);

/// Dropping the sender ends the thread that would warn.
static TIMER: Mutex<Option<Sender<()>>> = Mutex::new(None);

/// Starts the timer, and waits for the world in a barrier. Returns false if that fails. The barrier is a
/// non-blocking one, because that never matches a blocking collective of a rank that has gone on without rankscope.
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

/// Stops the timer. Call it once the ranks have exchanged rankscope's own data, because the barrier alone may have
/// matched one of the program's.
pub(crate) fn end() {
    lock(&TIMER).take();
}

fn start_timer(rank: i32) {
    let (running, ended) = bounded(0);
    *lock(&TIMER) = Some(running);
    let delay = WARNING_AFTER + if rank == 0 { Duration::ZERO } else { OTHERS_DELAY };
    // If this thread cannot start, the recording's threads cannot either, and the job is warned about that.
    spawn_without_signals("rankscope-start", move || {
        if ended.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
            let _lock = warn_once_on_this_node(format_args!("rank {rank} is waiting in MPI_Init for"));
            // The channel carries nothing, so this holds the lock until `end` drops the sender.
            let _ = ended.recv();
        }
    })
    .or_log("start the timer for absent ranks");
}

/// Prints the warning on one rank of each node, and returns the lock that keeps the others quiet. The ranks cannot
/// communicate, so the one that locks the launcher's folder in `/proc` warns.
fn warn_once_on_this_node(opening: std::fmt::Arguments<'_>) -> Option<File> {
    let launcher = File::open(format!("/proc/{}", std::os::unix::process::parent_id()))
        .or_log("open the launcher's folder in /proc");
    if launcher.as_ref().is_none_or(|folder| !matches!(folder.try_lock(), Err(TryLockError::WouldBlock))) {
        log(format_args!(
            "warning: {opening} ranks that do not seem to run under rankscope. Put `rankscope run` before every program \
             of the job, as in `mpirun -n 1 rankscope run -- A : -n 1 rankscope run -- B`, and install it on every node"
        ));
    }
    launcher
}
