//! Handles `MPI_Finalize` from a signal handler.
//!
//! The handler may have interrupted a hook, whose locks are then never released. Such a rank abandons its session
//! (the state of its recording) and its unsent records. It only tells the ranks that it exchanges records with, so
//! that they can finalize.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_channel::bounded;
use mpi::ffi::{self, MPI_Comm};
use rankscope_log::{OrLog, log};
use rankscope_os::signals::may_be_in_handler;
use rankscope_recorder::guard::catch_panic;
use rankscope_recorder::state;

use crate::spawn::spawn_without_signals;
use crate::transport::node::Mailbox;
use crate::transport::tree::{DOWN, END_MARK_BYTES, ENDED_CHILDREN, LOSS_WARNING, TreePosition, UP};
use crate::{clock, helper, session, tree_progress};

/// The time-out is counted in polls, so that a job which is suspended meanwhile does not use it up.
const TIMEOUT_POLLS: u32 = 200;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// This rank's neighbours on the way to rank 0, copied so that they can be read without any lock.
struct TreeEndpoints {
    comm: MPI_Comm,
    rank: u32,
    position: TreePosition,
    mailbox: Option<Mailbox>,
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
pub(crate) unsafe fn prepare(comm: MPI_Comm, rank: u32, position: TreePosition, mailbox: Option<Mailbox>) {
    TREE_ENDPOINTS.get_or_init(|| TreeEndpoints { comm, rank, position, mailbox });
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
        // Between them, these take every lock that the end of the job needs.
        catch_panic(|| {
            session::with_unmeasured(now_ns, |session| session.finish(now_ns));
            helper::stand_in();
            tree_progress::comm();
        });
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

/// Tells the node's other ranks, the children and the parent that this rank has abandoned its recording. What the
/// children still send is received and dropped, because it would follow a gap.
pub(crate) fn end_without_session() {
    let Some(&TreeEndpoints { comm, rank, ref position, mailbox }) = TREE_ENDPOINTS.get() else { return };
    mailbox.inspect(Mailbox::abandon);
    if position.nodes > 0 && position.parent.is_none() {
        log(format_args!("warning: {LOSS_WARNING}"));
    }
    // The probe fails only if the tree is broken, and then nothing more can be received. The other codes are not
    // checked: there is no other way to reach a neighbour, and a count that is not written stays 0, which ends the
    // wait for a child.
    // SAFETY: the tree, which owns the communicator, is never dropped once the session is abandoned. All pointers
    // are to live locals or to a constant, and each buffer is passed with its own length.
    unsafe {
        let (byte, mut status) = (ffi::RSMPI_UINT8_T, std::mem::zeroed());
        for &child in &position.children {
            // A child that has ended never receives this, so the send must not be waited for.
            let mut request = ffi::RSMPI_REQUEST_NULL;
            ffi::PMPI_Isend(c"".as_ptr().cast(), 1, byte, child, DOWN, comm, &mut request);
            ffi::PMPI_Request_free(&mut request);
        }
        while ENDED_CHILDREN.load(Relaxed) < position.children.len()
            && ffi::PMPI_Probe(ffi::RSMPI_ANY_SOURCE, UP, comm, &mut status) == 0
        {
            let mut length = 0;
            ffi::PMPI_Get_count(&status, byte, &mut length);
            let (mut bytes, child) = (vec![0_u8; length as usize], status.MPI_SOURCE);
            ffi::PMPI_Recv(bytes.as_mut_ptr().cast(), length, byte, child, UP, comm, &mut status);
            ENDED_CHILDREN.fetch_add(usize::from(bytes.len() <= END_MARK_BYTES), Relaxed);
        }
        if let Some(parent) = position.parent {
            ffi::PMPI_Ssend(rank.to_le_bytes().as_ptr().cast(), END_MARK_BYTES as _, byte, parent, UP, comm);
        }
    }
}
