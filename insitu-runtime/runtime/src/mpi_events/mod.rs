//! The interface for the MPI wrappers: everything that they report to the recorder or need from it.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for.

use rankscope_model::communication::Members;
use rankscope_model::symbols::SymbolId;
pub use rankscope_recorder::guard::{catch_panic, lock, warn};
use rankscope_recorder::host::Host;
pub use rankscope_recorder::mpi_call::{OpenCall, Traffic};
pub use rankscope_recorder::mpi_function::{BlockedArgs, Caller, FUNCTION_BITS, FunctionIndex, MpiFunction};
pub use rankscope_recorder::state::{is_live, is_off};
use rankscope_recorder::{mpi_call, state, symbols, thread};

pub use crate::api::{is_the_recorder, prepare_init_with};
use crate::host::Process;
pub use crate::install::own_folder;
pub use crate::lifecycle::finalize::around_finalize;
pub use crate::lifecycle::profiling::list_mpi_wrappers_with;
use crate::lifecycle::start::PENDING_SETTINGS;
pub use crate::lifecycle::start::{after_mpi_init, start_with_mpi, starts_with_mpi};
pub use crate::machine::topology::{HwlocLoader, load_hwloc_with};
pub use crate::mpi_state::{is_thread_multiple, never_copy, world_rank, world_size};
use crate::session;
pub use crate::watchdog::{
    note_mpi_threads, set_collective_history_source, set_point_to_point_source, threads_before_mpi_init,
};

/// Returns the ID under which collectives on a communicator with these members are recorded.
pub fn group_id(members: Members) -> SymbolId {
    symbols::group(members)
}

/// Records this rank's coordinates in a new Cartesian communicator. Do not call it inside an [entered](enter) call.
pub fn record_grid(dims: Vec<u32>, coords: Vec<u32>) {
    session::with(Process::now_after_closing_ticks(), |session| session.notes.offer_grid(dims, coords));
}

/// Stops or resumes the recording on this rank.
pub fn set_paused(paused: bool) {
    if state::is_unstarted() {
        lock(&PENDING_SETTINGS).paused = paused;
    } else if state::is_recording() && !thread::current().is_in_mpi() {
        catch_panic(|| {
            let now_ns = Process::now_after_closing_ticks();
            session::with(now_ns, |session| session.record(|cutter| cutter.set_paused(paused, now_ns)));
        });
    }
}

/// An MPI call that has been entered, and has yet to be made.
pub type Entered<const MAY_BE_TRACED: bool> = mpi_call::Entered<Process, MAY_BE_TRACED>;

/// Begins one of the application's MPI calls, which the result must then run.
///
/// Returns `None` if the call is not to be recorded: there is no recording, or this thread is already inside an MPI call.
///
/// # Safety
/// This thread may call MPI, because the recorder may send its own records during the call.
#[inline(always)]
pub unsafe fn enter(function: &'static MpiFunction, caller: Caller) -> Option<Entered<true>> {
    mpi_call::enter(function, caller)
}

/// Wraps the calls of the simulation codes and GPU libraries among the loaded `objects`, unless they are wrapped already.
pub fn wrap_other_libraries(objects: &[rankscope_os::elf::Object<'_>]) {
    crate::simulation_codes::install_in(objects);
    crate::gpu::install_in(objects);
}
