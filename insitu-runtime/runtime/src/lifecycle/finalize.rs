//! Ends the recording in `MPI_Finalize`: each rank closes its last frame (its counts for a range of steps or of
//! time), and passes all remaining records on towards rank 0. That is called *draining*.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use mpi::ffi::{self, MPI_Comm};
use rankscope_recorder::guard::{catch_panic, lock};
use rankscope_recorder::state;

use super::signal_finalize;
use crate::helper::Pipeline;
use crate::mpi_state::never_copy;
use crate::transport::tree::Tree;
use crate::writer::Root;
use crate::{clock, helper, session, steering, tree_progress, watchdog};

const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Set when a wrapper surrounds `MPI_Finalize`, and so can wait for the last image after MPI has ended.
static FINALIZE_IS_WRAPPED: AtomicBool = AtomicBool::new(false);

/// On rank 0, the writer that has been given its last record, and has yet to be waited for.
static CLOSED_ROOT: Mutex<Option<Root>> = Mutex::new(None);

/// Arranges for [`drain`] to run at the start of `MPI_Finalize`, and returns whether that worked. MPI deletes the
/// attributes of `MPI_COMM_SELF` while it still works, whichever language or library finalizes it.
///
/// The first attribute is deleted last, so call this as early as possible: the drain waits for other ranks, which
/// may be waiting for one of the application's own callbacks.
pub(crate) fn register_finalize_callback() -> bool {
    static ARRANGED: OnceLock<bool> = OnceLock::new();
    unsafe extern "C" fn on_delete(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        // SAFETY: MPI runs this callback on the thread that is in `MPI_Finalize`, while MPI still works.
        unsafe { drain() };
        0
    }
    let mut key = 0;
    // SAFETY: the callbacks have MPI's signatures, and the attribute's value is never read.
    *ARRANGED.get_or_init(|| unsafe {
        ffi::PMPI_Comm_create_keyval(Some(never_copy), Some(on_delete), &mut key, std::ptr::null_mut()) == 0
            && ffi::PMPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, std::ptr::null_mut()) == 0
    })
}

/// Sends this rank's last records, and waits until those that it relays have passed through it. It runs on every
/// rank of the recording.
///
/// # Safety
/// This thread may call MPI.
unsafe fn drain() {
    if state::is_forked_child() {
        return;
    }
    watchdog::note_finalize();
    signal_finalize::detect_interrupted_hook();
    catch_panic(steering::leave);
    if session::is_abandoned() {
        return signal_finalize::end_without_session();
    }
    let (Some(pipeline), Some(tree)) = (helper::take_pipeline(), tree_progress::take()) else { return };
    let now_ns = clock::now_ns();
    session::with_unmeasured(now_ns, |session| session.finish(now_ns));
    state::turn_off();
    if let Some(Some(mut root)) = catch_panic(|| deliver(pipeline, tree)) {
        root.close();
        *lock(&CLOSED_ROOT) = Some(root);
    }
    if !FINALIZE_IS_WRAPPED.load(Relaxed) {
        wait_for_root();
    }
}

/// Does the helper thread's and the tree's work until no records are left here. Rank 0 gets its writer back.
fn deliver(mut pipeline: Pipeline, mut tree: Tree) -> Option<Root> {
    loop {
        pipeline.route.writer().into_iter().for_each(Root::note_finalize);
        pipeline.turn();
        tree.progress();
        if pipeline.has_sent_last && pipeline.route.try_end(tree.have_children_ended()) && tree.try_end() {
            return pipeline.route.into_writer();
        }
        tree.let_mpi_progress();
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Runs the real `MPI_Finalize`, and then waits for the recording and the last image.
///
/// # Safety
/// This thread may call MPI, and `finalize` makes the application's call of `MPI_Finalize`.
pub unsafe fn around_finalize(finalize: impl FnOnce() -> c_int) -> c_int {
    FINALIZE_IS_WRAPPED.store(true, Relaxed);
    let result = finalize();
    // While an MPI session is open, MPICH keeps running and puts off the callbacks of `MPI_COMM_SELF`.
    if state::is_live() && result == 0 {
        // SAFETY: this thread has just called MPI. The callback has not ended the recording, so MPI still runs.
        unsafe { drain() };
    }
    wait_for_root();
    result
}

fn wait_for_root() {
    if let Some(root) = lock(&CLOSED_ROOT).take() {
        root.wait();
    }
}
