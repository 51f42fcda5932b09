//! Handles `MPI_Finalize` from a signal handler.
//!
//! The handler may have interrupted a hook, whose locks are then never released. Such a rank abandons its session
//! (the state of its recording) and its unsent records. It only completes the protocol of the tree that carries
//! records to rank 0, so that its parent and its children can finalize.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_channel::bounded;
use mpi::ffi::MPI_Comm;
use mpi::{Rank, ffi};
use rankscope_log::{OrLog, log};
use rankscope_model::record::{Record, Warning};
use rankscope_os::signals::may_be_in_handler;
use rankscope_recorder::guard::catch_panic;
use rankscope_recorder::state;

use crate::spawn::spawn_without_signals;
use crate::transport::tree::{ENDED_CHILDREN, TAG, TreePosition};
use crate::{clock, session};

/// The time-out is counted in polls, so that a job which is suspended meanwhile does not use it up.
const TIMEOUT_POLLS: u32 = 200;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const LOSS_WARNING: &str =
    "a signal handler called MPI_Finalize inside a hook; the end of the recording is lost";

/// This rank's neighbours in the tree, copied so that they can be read without the session's lock.
struct TreeEndpoints {
    comm: MPI_Comm,
    rank: u32,
    parent: Option<Rank>,
    children: usize,
}

// SAFETY: an MPI handle is not tied to a thread, and only the thread in `MPI_Finalize` uses this one.
unsafe impl Send for TreeEndpoints {}
// SAFETY: the fields never change, and only the thread in `MPI_Finalize` passes the handle to MPI.
unsafe impl Sync for TreeEndpoints {}

static TREE_ENDPOINTS: OnceLock<TreeEndpoints> = OnceLock::new();

/// Keeps what [`end_without_session`] needs.
///
/// # Safety
/// `comm` is the tree's communicator, which stays live for as long as the session is not drained.
pub(crate) unsafe fn prepare(comm: MPI_Comm, rank: u32, &TreePosition { parent, children }: &TreePosition) {
    TREE_ENDPOINTS.get_or_init(|| TreeEndpoints { comm, rank, parent, children });
}

/// If this thread may be in a signal handler, has another thread end the recording. If that thread gets stuck on a
/// lock, the session is abandoned.
pub(crate) fn detect_interrupted_hook() {
    if !state::is_live() || !may_be_in_handler() {
        return;
    }
    let (done, is_done) = bounded(1);
    let finish = move || {
        let now_ns = clock::now_ns();
        catch_panic(|| session::with(now_ns, |session| session.finish(now_ns)));
        // The receiver is gone if this took too long.
        let _ = done.send(());
    };
    if spawn_without_signals("rankscope-end", finish)
        .or_log("start the thread that ends the recording")
        .is_some()
        && (0..TIMEOUT_POLLS).all(|_| is_done.recv_timeout(POLL_INTERVAL).is_err())
    {
        session::abandon();
    }
}

/// Receives and drops what the children still send, because it would follow a gap. Then it sends the parent a
/// warning and the end mark, which is an empty message.
pub(crate) fn end_without_session() {
    let Some(&TreeEndpoints { comm, rank, parent, children }) = TREE_ENDPOINTS.get() else { return };
    // The probe fails only if the tree is broken, and then nothing more can be received. The other codes are not
    // checked: the bytes are dropped anyway, and a count that is not written stays 0, which ends the wait for a child.
    // SAFETY: the tree, which owns the communicator, is never dropped once the session is abandoned. All pointers
    // are to live locals, and each buffer is passed with its own length.
    unsafe {
        let (byte, mut status) = (ffi::RSMPI_UINT8_T, std::mem::zeroed());
        while ENDED_CHILDREN.load(Relaxed) < children
            && ffi::PMPI_Probe(ffi::RSMPI_ANY_SOURCE, TAG, comm, &mut status) == 0
        {
            let mut length = 0;
            ffi::PMPI_Get_count(&status, byte, &mut length);
            let mut bytes = vec![0_u8; length as usize];
            ffi::PMPI_Recv(
                bytes.as_mut_ptr().cast(),
                length,
                byte,
                status.MPI_SOURCE,
                TAG,
                comm,
                &mut status,
            );
            ENDED_CHILDREN.fetch_add(usize::from(length == 0), Relaxed);
        }
        let Some(parent) = parent else { return log(format_args!("warning: {LOSS_WARNING}")) };
        let (warning, mut record) =
            (Warning { rank, cause: "stranded".into(), text: LOSS_WARNING.into() }, Vec::new());
        let warning_bytes = rankscope_format::encode(&Record::Warning(warning), &mut record)
            .or_log("encode the warning")
            .map(|()| &record[..]);
        for bytes in warning_bytes.into_iter().chain([&[][..]]) {
            // If this fails, there is no other way to reach the parent.
            ffi::PMPI_Ssend(bytes.as_ptr().cast(), bytes.len() as _, byte, parent, TAG, comm);
        }
    }
}
