//! `MPI_Finalize` from a signal handler. The handler may have interrupted a hook, whose locks are then never
//! given back. Such a rank is stranded: it gives up its records, and only lets its neighbours in the tree go.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_channel::bounded;
use mpi::ffi::MPI_Comm;
use mpi::{Rank, ffi};
use rankscope_log::log;
use rankscope_model::record::{Record, Warning};
use rankscope_os::signals::may_be_in_handler;
use rankscope_recorder::guard::catch_panic;
use rankscope_recorder::state;

use crate::spawn::spawn_without_signals;
use crate::transport::tree::{ENDED_CHILDREN, TAG, TreePosition};
use crate::{clock, session};

/// Counted in naps, so that a job that is suspended meanwhile does not run out of it.
const TIMEOUT_POLLS: u32 = 200;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const LOSS_WARNING: &str =
    "a signal handler called MPI_Finalize inside a hook; the end of the recording is lost";

/// What is needed of the tree, kept outside its lock.
struct TreeEndpoints {
    comm: MPI_Comm,
    rank: u32,
    parent: Option<Rank>,
    children: usize,
}

// SAFETY: MPI handles are not tied to a thread, and only the one in `MPI_Finalize` uses this.
unsafe impl Send for TreeEndpoints {}
// SAFETY: as above.
unsafe impl Sync for TreeEndpoints {}

static TREE_ENDPOINTS: OnceLock<TreeEndpoints> = OnceLock::new();

pub(crate) unsafe fn prepare(comm: MPI_Comm, rank: u32, &TreePosition { parent, children }: &TreePosition) {
    TREE_ENDPOINTS.get_or_init(|| TreeEndpoints { comm, rank, parent, children });
}

/// In what may be a handler, has another thread end the recording. If that gets stuck, we are stranded.
pub(crate) fn detect_interrupted_hook() {
    if !state::is_live() || !may_be_in_handler() {
        return;
    }
    let (done, is_done) = bounded(1);
    let finish = move || {
        let now_ns = clock::now_ns();
        catch_panic(|| session::with(now_ns, |session| session.finish(now_ns)));
        // Nobody listens if it took too long.
        let _ = done.send(());
    };
    if spawn_without_signals("rankscope-end", finish).is_ok()
        && (0..TIMEOUT_POLLS).all(|_| is_done.recv_timeout(POLL_INTERVAL).is_err())
    {
        session::abandon();
    }
}

/// Drops what the children still send, as it would follow a gap, and then sends the end mark.
pub(crate) fn end_without_session() {
    let Some(&TreeEndpoints { comm, rank, parent, children }) = TREE_ENDPOINTS.get() else { return };
    // SAFETY: the tree, which owns the communicator, is never dropped on a stranded rank. All pointers are to
    // live locals, and each buffer has the length that goes with it.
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
        let warning_bytes =
            rankscope_format::encode(&Record::Warning(warning), &mut record).map(|()| &record[..]);
        for bytes in warning_bytes.into_iter().chain([&[][..]]) {
            ffi::PMPI_Ssend(bytes.as_ptr().cast(), bytes.len() as _, byte, parent, TAG, comm);
        }
    }
}
