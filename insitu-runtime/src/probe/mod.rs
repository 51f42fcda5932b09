//! What the MPI wrappers tell the recorder.

mod timing;

use mpi::ffi;
use rankscope_model::communication::Members;
use rankscope_model::symbols::Id;

pub use self::timing::{Timing, Traffic, record};
pub use crate::fault::{contain, lock};
pub use crate::latch::{Guard, Latch};
pub use crate::loader::is_own_code;
pub use crate::record::functions::Function;
pub use crate::record::links::scatter;
pub use crate::record::sites::Caller;
use crate::record::{names, thread};
pub use crate::session::{around_finalize, never_start};
pub use crate::setup::never_copy;
pub use crate::watchdog::{
    Clues, note_mpi_threads, offer_pasts, offer_point_to_point, threads_before_mpi_init, world_rank,
    world_size,
};
use crate::{loader, session, setup};

/// Whether the recording should start with MPI: the program runs under `rankscope run`, and has not begun.
pub fn starts_with_mpi() -> bool {
    session::is_unstarted() && loader::is_preloaded()
}

/// Prepares for the end of MPI, and starts recording the world if that is wanted.
///
/// # Safety
/// The application has just initialised MPI on this thread.
pub unsafe fn after_mpi_init() {
    contain(|| {
        // It is not if the program has serial stubs in place of MPI.
        if !setup::mpi_is_running() {
            return;
        }
        setup::end_with_mpi();
        // SAFETY: MPI is running, and this thread may call it.
        unsafe {
            // A spawned job inherits the preload, but is no launch of the user's.
            let mut parent = ffi::RSMPI_COMM_NULL;
            ffi::PMPI_Comm_get_parent(&mut parent);
            if parent == ffi::RSMPI_COMM_NULL && starts_with_mpi() {
                session::start(ffi::RSMPI_COMM_WORLD);
            }
        }
    });
}

/// From inside [`record`], before a call that can block.
#[inline(always)]
pub fn leave_clues(clues: [Option<u64>; 3]) {
    thread::own().leave_clues(clues);
}

/// The id that collectives on a communicator of these members are stored under.
pub fn group(members: Members) -> Id {
    names::group(members)
}

/// Tells of this rank's place in a new Cartesian communicator. Not from inside [`record`].
pub fn grid(dims: Vec<u32>, coords: Vec<u32>) {
    session::with(session::settled_now_ns(), |session| session.outbox.offer_grid(dims, coords));
}

/// Stops or resumes the recording on this rank.
pub fn set_paused(paused: bool) {
    if session::is_unstarted() {
        lock(&session::WISHES).paused = paused;
    } else if session::is_recording() && !thread::own().is_in_mpi() {
        contain(|| {
            let now_ns = session::settled_now_ns();
            session::with(now_ns, |session| session.record(|recorder| recorder.set_paused(paused, now_ns)));
        });
    }
}
