//! Starts this rank's recording: with `MPI_Init` under `rankscope run`, or else at the init hook.
//!
//! The *init hook* is the call with which a program starts a recording itself. Starting creates the *session*, which
//! is the state of the rank's recording, the *helper thread*, which builds and sends its frames, and the *watchdog*,
//! the thread that reports a stalled rank.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Comm};
use rankscope_os::launcher::warn_for_job;
use rankscope_recorder::frames;
use rankscope_recorder::guard::{catch_panic, has_failed, lock};
use rankscope_recorder::{state, thread};

use super::setup::{self, Connection, PendingSettings};
use super::{arrival_barrier, finalize};
use crate::host::Process;
use crate::trace::plan;
use crate::transport::send_queue::SendQueue;
use crate::watchdog::Watchdog;
use crate::{clock, helper, mpi_state, session, tree_progress};

/// What the program has set before the recording starts.
pub(crate) static PENDING_SETTINGS: Mutex<PendingSettings> =
    Mutex::new(PendingSettings { settings: Vec::new(), renderer: None, paused: false });
/// Metadata that frameworks have set before the recording starts.
pub(crate) static EARLY_METADATA: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
static IS_UNDER_RUN: AtomicBool = AtomicBool::new(false);

/// Makes the recording start with `MPI_Init`, as it does under `rankscope run`.
pub fn start_with_mpi() {
    IS_UNDER_RUN.store(true, Relaxed);
}

/// Whether the recording should start with MPI: the program runs under `rankscope run`, and has not begun.
pub fn starts_with_mpi() -> bool {
    state::is_unstarted() && IS_UNDER_RUN.load(Relaxed)
}

/// Prepares for `MPI_Finalize` and, under `rankscope run`, starts recording `MPI_COMM_WORLD`.
///
/// # Safety
/// The application has just initialised MPI on this thread.
pub unsafe fn after_mpi_init() {
    catch_panic(|| {
        rankscope_log::init();
        // Another tool's `MPI_Init` may have returned without starting it.
        if !mpi_state::mpi_is_running() {
            return;
        }
        finalize::register_finalize_callback();
        // SAFETY: MPI is running, and this thread may call it.
        unsafe {
            // A spawned job inherits the preloaded library, but the user did not ask to record it.
            let mut parent = ffi::RSMPI_COMM_NULL;
            ffi::PMPI_Comm_get_parent(&mut parent);
            if parent == ffi::RSMPI_COMM_NULL && starts_with_mpi() && arrival_barrier::begin() {
                start(ffi::RSMPI_COMM_WORLD);
                arrival_barrier::end();
            }
        }
    });
}

/// Starts the recording, unless that has been tried before. Collective over `comm` if it does.
///
/// # Safety
/// `comm` is a communicator of the loaded MPI, or null, and this thread may call MPI.
pub(crate) unsafe fn start(comm: MPI_Comm) {
    if !state::is_unstarted() {
        return;
    }
    rankscope_log::init();
    // SAFETY: this function requires that `comm` is a communicator or null.
    if let Some(reason) = unsafe { mpi_state::refusal(comm) } {
        return warn_for_job(format_args!("the init hook does nothing, because {reason}"));
    }
    // The phase stays off if set-up fails, so that it is never tried again.
    state::turn_off();
    let pending = std::mem::take(&mut *lock(&PENDING_SETTINGS));
    let paused = pending.paused;
    // SAFETY: `refusal` has found that MPI is running and that `comm` is an intracommunicator.
    let Some(connection) = (unsafe { setup::connect(comm, pending) }) else { return };
    let Connection { ranks, tree, route, mut notes, ranks_cpus, watchdog } = connection;
    for (key, value) in std::mem::take(&mut *lock(&EARLY_METADATA)) {
        notes.set_metadata(&key, &value);
    }
    // SAFETY: MPI is running.
    tree_progress::install(tree, unsafe { mpi_state::query_thread_level() });
    clock::start();
    let (cutter, builder) = catch_panic(|| frames::start(ranks, clock::read_cost_ns())).unzip();
    session::install(cutter, notes, helper::stand_in);
    thread::make_main::<Process>();
    plan::start();
    state::disable_in_forked_children();
    session::with_unmeasured(0, |session| session.record(|cutter| cutter.set_paused(paused, 0)));
    helper::start(builder, SendQueue::new(mpi_state::world_rank()), route, ranks_cpus);
    watchdog.into_iter().for_each(Watchdog::start);
    state::start_recording(has_failed());
}
