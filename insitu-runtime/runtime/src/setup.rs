//! The collective start of a recording. Ranks agree on every failure, so none is left waiting.

use std::ffi::{OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};

use mpi::collective::{CommunicatorCollectives, Root as _, SystemOperation};
use mpi::ffi::{self, MPI_Comm};
use mpi::raw::{AsRaw, FromRaw};
use mpi::topology::{Communicator, SimpleCommunicator};
use rankscope_config::options::Options;
use rankscope_config::overhead::TaskFilter;
use rankscope_format::stall_file::StallFile;
use rankscope_log::log;
use rankscope_model::machine::Placement;
use rankscope_model::record::{Launch, Record};

use crate::affinity::{self, Mask};
use crate::environment::{host_name, mpi_library};
use crate::fault::catch_panic;
use crate::gather::{Place, Tree, Upstream};
use crate::outbox::SendQueue;
use crate::record::counters;
use crate::record::tasks::THRIFT;
use crate::root::{Renderer, Root};
use crate::watchdog::{self, Watchdog};
use crate::{clock, roll_call, session, step_on, thread_limit, topology};

/// What the program has asked for before the start.
#[derive(Default)]
pub struct Wishes {
    pub settings: Vec<(String, String)>,
    pub renderer: Option<Renderer>,
    pub paused: bool,
}

pub struct Parts {
    pub ranks: u32,
    pub tree: Tree,
    pub outbox: SendQueue,
    pub watchdog: Option<Watchdog>,
}

pub fn mpi_is_running() -> bool {
    let (mut initialized, mut finalized) = (0, 0);
    // SAFETY: these two may be called at any time.
    unsafe {
        ffi::PMPI_Initialized(&mut initialized);
        ffi::PMPI_Finalized(&mut finalized);
    }
    initialized != 0 && finalized == 0
}

/// Why `comm` cannot be recorded, if it cannot.
///
/// # Safety
/// `comm` is a communicator of the loaded MPI, or null.
pub unsafe fn refusal(comm: MPI_Comm) -> Option<&'static str> {
    if !mpi_is_running() {
        return Some("it was called outside MPI_Init and MPI_Finalize");
    }
    let mut inter = 0;
    // SAFETY: only a live communicator is asked about.
    unsafe {
        if comm == ffi::RSMPI_COMM_NULL {
            return Some("it was given MPI_COMM_NULL");
        }
        ffi::PMPI_Comm_test_inter(comm, &mut inter);
    }
    (inter != 0).then_some("it was given an intercommunicator")
}

/// Collective over `comm`. `None` on every rank if any is disabled or cannot start.
///
/// # Safety
/// `comm` is a live intracommunicator, and this thread may call MPI.
pub unsafe fn connect(comm: MPI_Comm, wishes: Wishes) -> Option<Parts> {
    // SAFETY: as the caller promises. A split, unlike a duplicate, copies none of the application's
    // attributes, and the new communicator is ours to free.
    let all = unsafe {
        let mut own = ffi::RSMPI_COMM_NULL;
        if ffi::PMPI_Comm_split(comm, 0, 0, &mut own) != 0 {
            return None;
        }
        SimpleCommunicator::from_raw(own)
    };
    let (options, problems) = Options::resolve(&wishes.settings, |name| std::env::var(name).ok());
    // Launchers do not pass every variable to every node, so one rank's word must be enough.
    let is_disabled = any(&all, options.disable);
    roll_call::end();
    if is_disabled {
        return None;
    }

    clock::calibrate();
    let shared = first_ranks_options(&all, &options);
    step_on::start(&shared.step_on);
    THRIFT.get_or_init(|| shared.task_filter);

    let node = all.split_shared(all.rank());
    let place = Place::find(&all, &node);
    let binding = affinity::current();
    let mut node_bindings: Mask = [0; _];
    node.all_reduce_into(&binding[..], &mut node_bindings[..], SystemOperation::bitwise_or());
    let rank = SimpleCommunicator::world().rank() as u32;
    let mut leader = rank;
    node.process_at_rank(0).broadcast_into(&mut leader);

    let host = host_name();
    let placement = Placement { rank, node: leader, host: host.clone(), cpus: affinity::cpus(&binding) };
    let mut greetings = vec![Record::Placement(placement.clone())];
    if rank == leader {
        greetings.extend(catch_panic(|| topology::describe(leader, &host)).unwrap_or_default());
    }

    let mut failed_rank = -1;
    all.all_reduce_into(
        &if end_with_mpi() { -1 } else { rank as i32 },
        &mut failed_rank,
        SystemOperation::max(),
    );
    if failed_rank >= 0 {
        if place.parent.is_none() {
            log(format_args!(
                "warning: rank {failed_rank}: MPI refuses an attribute; the run goes on unrecorded"
            ));
        }
        return None;
    }

    let threads = counters::threads_to_count(&options.counters);
    let ranks = all.size() as u32;
    watchdog::set_world_size(SimpleCommunicator::world().size() as u32);
    let upward = place.parent.map(Upstream::Parent).or_else(|| {
        problems.iter().for_each(|problem| log(format_args!("warning: {problem}; it is ignored")));
        let root = catch_panic(|| {
            thread_limit::check(node.size() as usize)?;
            Root::start(rank, &options, launch(ranks, &options), wishes.renderer, node_bindings)
        })?;
        root.map_err(|error| log(format_args!("warning: {error}; the run goes on unrecorded")))
            .ok()
            .map(Upstream::Root)
    });
    let watchdog = first_ranks_board(&all, upward.as_ref()).map(|board| Watchdog {
        board,
        index: all.rank() as u32,
        placement,
        patience: shared.stall_timeout,
        ranks_cpus: node_bindings,
    });
    // SAFETY: the communicator is live.
    unsafe { ffi::PMPI_Comm_set_errhandler(all.as_raw(), ffi::RSMPI_ERRORS_RETURN) };
    if any(&all, upward.is_none()) {
        return None;
    }
    catch_panic(|| counters::open(&options.counters, &threads));
    crate::stranding::prepare(all.as_raw(), rank, &place);
    Some(Parts {
        ranks,
        tree: Tree::new(all, upward?, place.children),
        outbox: SendQueue::new(rank, greetings),
        watchdog,
    })
}

/// Collective. Every rank records the same tasks, steps and stalls, whichever variables have reached it.
fn first_ranks_options(comm: &SimpleCommunicator, own: &Options) -> Options {
    let names = || TaskFilter::OPTIONS.into_iter().chain(["step-on", "stall-seconds"]);
    let values: Vec<_> = names().map(|name| own.explicit.get(name).map_or("", String::as_str)).collect();
    let bytes = first_ranks_bytes(comm, values.join("\0").into_bytes());
    let mut options = Options::default();
    for (name, value) in names().zip(String::from_utf8_lossy(&bytes).split('\0')) {
        // Only one that was not given is refused, and it keeps its default.
        let _ = options.set(name, value);
    }
    options
}

/// Collective.
fn first_ranks_board(comm: &SimpleCommunicator, upward: Option<&Upstream>) -> Option<StallFile> {
    let own = match upward {
        Some(Upstream::Root(Root { board: Some(StallFile { path, job_id: job }), .. })) => {
            [&job.to_le_bytes(), path.as_os_str().as_bytes()].concat()
        }
        _ => Vec::new(),
    };
    let bytes = first_ranks_bytes(comm, own);
    let (job, path) = bytes.split_first_chunk()?;
    Some(StallFile { path: OsStr::from_bytes(path).into(), job_id: u64::from_le_bytes(*job) })
}

fn first_ranks_bytes(comm: &SimpleCommunicator, mut bytes: Vec<u8>) -> Vec<u8> {
    let mut length = bytes.len() as u64;
    comm.process_at_rank(0).broadcast_into(&mut length);
    bytes.resize(length as usize, 0);
    // An empty vector's address is 1, which Open MPI takes for `MPI_IN_PLACE`.
    if length > 0 {
        comm.process_at_rank(0).broadcast_into(&mut bytes[..]);
    }
    bytes
}

fn any(comm: &SimpleCommunicator, own: bool) -> bool {
    let mut any = 0_i32;
    comm.all_reduce_into(&i32::from(own), &mut any, SystemOperation::max());
    any != 0
}

/// Has the session drain at the start of `MPI_Finalize`, which deletes the attributes of `MPI_COMM_SELF`
/// while MPI still works. That holds whichever language or library makes the call.
///
/// The first attribute is deleted last, so this is done as early as may be: the drain waits for other ranks,
/// which may be waiting for a callback of the application's.
pub fn end_with_mpi() -> bool {
    static ARRANGED: OnceLock<bool> = OnceLock::new();
    unsafe extern "C" fn drain(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        session::drain();
        0
    }
    let mut key = 0;
    // SAFETY: the callbacks have MPI's signatures, and the attribute's value is never read.
    *ARRANGED.get_or_init(|| unsafe {
        ffi::PMPI_Comm_create_keyval(Some(never_copy), Some(drain), &mut key, std::ptr::null_mut()) == 0
            && ffi::PMPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, std::ptr::null_mut()) == 0
    })
}

/// The copy callback of an attribute that duplicates of its object do not get.
///
/// # Safety
/// Only MPI calls it.
pub unsafe extern "C" fn never_copy<Handle>(
    _: Handle,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a place for the answer.
    unsafe { *copied = 0 };
    0
}

fn launch(ranks: u32, options: &Options) -> Launch {
    Launch {
        command: rankscope_model::secrets::mask_command(&crate::outbox::command_line()),
        ranks,
        started_unix_s: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()),
        mpi_library: mpi_library(),
        rankscope_version: env!("CARGO_PKG_VERSION").into(),
        options: options.explicit.clone().into_iter().collect(),
    }
}
