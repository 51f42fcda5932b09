//! What the MPI wrappers tell the recorder.

mod timing;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi;
use rankscope_model::communication::Members;
use rankscope_model::symbols::SymbolId;
pub use timing::{Timing, Traffic, record};

pub use crate::api::prepare_init_with;
pub use crate::fault::{catch_panic, lock, warn};
pub use crate::latch::{SpinLock, SpinLockGuard};
pub use crate::loader::{is_the_recorder, own_folder};
pub use crate::record::functions::MpiFunction;
pub use crate::record::links::hash_index;
pub use crate::record::sites::Caller;
use crate::record::{names, thread};
pub use crate::session::{around_finalize, is_live, is_off};
pub use crate::setup::never_copy;
pub use crate::topology::load_hwloc_with;
pub use crate::watchdog::{
    BlockedArgs, note_mpi_threads, set_collective_history_source, set_point_to_point_source,
    threads_before_mpi_init, world_rank, world_size,
};
use crate::{roll_call, session, setup};

static IS_UNDER_RUN: AtomicBool = AtomicBool::new(false);

/// Has the recording start with MPI, as it does under `rankscope run`.
pub fn start_with_mpi() {
    IS_UNDER_RUN.store(true, Relaxed);
}

/// Whether the recording should start with MPI: the program runs under `rankscope run`, and has not begun.
pub fn starts_with_mpi() -> bool {
    session::is_unstarted() && IS_UNDER_RUN.load(Relaxed)
}

/// Prepares for the end of MPI, and starts recording the world if that is wanted.
///
/// # Safety
/// The application has just initialised MPI on this thread.
pub unsafe fn after_mpi_init() {
    catch_panic(|| {
        // Another tool's `MPI_Init` may have returned without starting it.
        if !setup::mpi_is_running() {
            return;
        }
        setup::end_with_mpi();
        // SAFETY: MPI is running, and this thread may call it.
        unsafe {
            // A spawned job inherits the preload, but is no launch of the user's.
            let mut parent = ffi::RSMPI_COMM_NULL;
            ffi::PMPI_Comm_get_parent(&mut parent);
            if parent == ffi::RSMPI_COMM_NULL && starts_with_mpi() && roll_call::begin() {
                session::start(ffi::RSMPI_COMM_WORLD);
                roll_call::end();
            }
        }
    });
}

/// From inside [`record`], before a call that can block.
#[inline(always)]
pub fn save_blocked_args(clues: [Option<u64>; 3]) {
    thread::own().save_blocked_args(clues);
}

/// The id that collectives on a communicator of these members are stored under.
pub fn group_id(members: Members) -> SymbolId {
    names::group(members)
}

/// Tells of this rank's place in a new Cartesian communicator. Not from inside [`record`].
pub fn record_grid(dims: Vec<u32>, coords: Vec<u32>) {
    session::with(session::settled_now_ns(), |session| session.outbox.offer_grid(dims, coords));
}

/// Stops or resumes the recording on this rank.
pub fn set_paused(paused: bool) {
    if session::is_unstarted() {
        lock(&session::WISHES).paused = paused;
    } else if session::is_recording() && !thread::own().is_in_mpi() {
        catch_panic(|| {
            let now_ns = session::settled_now_ns();
            session::with(now_ns, |session| session.record(|recorder| recorder.set_paused(paused, now_ns)));
        });
    }
}
