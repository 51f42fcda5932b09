//! The collective part of starting a recording: the ranks agree on options, set up the route that carries their
//! records to rank 0, and start rank 0's writer.
//!
//! They also agree on every failure, so that no rank is left waiting.
//!
//! The *session* is the state of this rank's recording. The *watchdog* is the thread that reports what a stalled
//! rank waits for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use mpi::collective::{CommunicatorCollectives, Root as _, SystemOperation};
use mpi::ffi;
use mpi::ffi::MPI_Comm;
use mpi::raw::{AsRaw, FromRaw};
use mpi::topology::{Communicator, SimpleCommunicator};
use rankscope_config::options::Options;
use rankscope_config::overhead::TaskFilter;
use rankscope_format::relay_file::RelayFile;
use rankscope_format::stall_file::StallFile;
use rankscope_log::{OrLog, log};
use rankscope_model::call_order::is_reference;
use rankscope_model::machine::Placement;
use rankscope_model::record::{Launch, Record};
use rankscope_recorder::collectors::perf_counters;
use rankscope_recorder::guard::{catch_panic, lock};

use super::finalize;
use crate::lifecycle::{arrival_barrier, profiling, signal_finalize, thread_limit};
use crate::machine::affinity::Mask;
use crate::machine::environment::{host_name, mpi_library};
use crate::machine::{affinity, topology};
use crate::notes::Notes;
use crate::outbox::Outbox;
use crate::trace::plan;
use crate::transport::node::Mailbox;
use crate::transport::route::Route;
use crate::transport::tree::{Tree, TreePosition};
use crate::watchdog::Watchdog;
use crate::writer::{Renderer, Root};
use crate::{auto_step, clock, gpu, mpi_state, secrets, simulation_codes, steering};

/// What the program has set before the recording starts.
#[derive(Default)]
pub(crate) struct PendingSettings {
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) renderer: Option<Renderer>,
    pub(crate) paused: bool,
}

/// What set-up has made for this rank's session.
pub(crate) struct Connection {
    pub(crate) ranks: u32,
    pub(crate) tree: Tree,
    pub(crate) route: Route,
    pub(crate) notes: Notes,
    /// The CPUs that this node's ranks are bound to.
    pub(crate) ranks_cpus: Mask,
    pub(crate) watchdog: Option<Watchdog>,
}

/// Sets the recording up, collectively over `comm`. It returns `None` on every rank if any rank is disabled or
/// cannot start.
///
/// # Safety
/// `comm` is a live intracommunicator, and this thread may call MPI.
pub(crate) unsafe fn connect(comm: MPI_Comm, pending: PendingSettings) -> Option<Connection> {
    // SAFETY: `comm` is live, as this function requires, and the new communicator is ours to free. A split, unlike
    // a duplicate, copies none of the application's attributes.
    let all = unsafe {
        let mut own = ffi::RSMPI_COMM_NULL;
        let code = ffi::PMPI_Comm_split(comm, 0, 0, &mut own);
        if code != 0 {
            rankscope_log::debug(format_args!("cannot split the communicator: MPI error {code}"));
            return None;
        }
        SimpleCommunicator::from_raw(own)
    };
    let (options, problems) = Options::resolve(&pending.settings, |name| std::env::var(name).ok());
    // Launchers do not pass every variable to every node, so one rank's option disables all ranks.
    let is_disabled = any(&all, options.disable);
    arrival_barrier::end();
    if is_disabled {
        return None;
    }

    clock::calibrate();
    let shared = broadcast_options(&all, &options);
    auto_step::start(&shared.step_on, is_reference(all.rank() as u32, all.size() as u32));
    rankscope_recorder::task::set_filter(shared.task_filter.clone());

    let node = all.split_shared(all.rank());
    let rank = SimpleCommunicator::world().rank() as u32;
    let mailbox = Mailbox::connect(&node, rank);
    let member = mailbox.filter(Mailbox::is_member);
    let position = TreePosition::find(&all, member.is_none());
    let binding = affinity::current();
    let mut node_bindings: Mask = [0; _];
    node.all_reduce_into(&binding[..], &mut node_bindings[..], SystemOperation::bitwise_or());
    let mut leader = rank;
    node.process_at_rank(0).broadcast_into(&mut leader);

    let host = host_name();
    let placement = Placement { rank, node: leader, host: host.clone(), cpus: affinity::cpus(&binding) };
    let mut initial_records = vec![Record::Placement(placement.clone())];
    let mut description =
        (rank == leader).then(|| catch_panic(|| topology::describe(leader, &host))).flatten();
    initial_records.extend(description.iter_mut().flat_map(|it| std::mem::take(&mut it.records)));
    gpu::load::prepare(&node, rank, &shared.frameworks, description, node_bindings);

    let mut failed_rank = -1;
    all.all_reduce_into(
        &if finalize::register_finalize_callback() { -1 } else { rank as i32 },
        &mut failed_rank,
        SystemOperation::max(),
    );
    if failed_rank >= 0 {
        if all.rank() == 0 {
            log(format_args!(
                "warning: rank {failed_rank}: MPI refuses an attribute; the run goes on unrecorded"
            ));
        }
        return None;
    }

    let threads = perf_counters::threads_to_count(&options.counters);
    let ranks = all.size() as u32;
    mpi_state::set_world(rank, SimpleCommunicator::world().size() as u32);
    let start_root = || {
        problems.iter().for_each(|problem| log(format_args!("warning: {problem}; it is ignored")));
        let root = catch_panic(|| {
            thread_limit::check(node.size() as usize)?;
            Root::start(
                rank,
                &options,
                launch(ranks, &options),
                position.nodes,
                pending.renderer,
                node_bindings,
            )
        })?;
        root.map_err(|error| log(format_args!("warning: {error}; the run goes on unrecorded"))).ok()
    };
    let mut root = (all.rank() == 0).then(start_root).flatten();
    let (relay_path, stall_file) = broadcast_files(&all, root.as_ref())?;
    let watchdog = stall_file.map(|stall_file| Watchdog {
        stall_file,
        index: all.rank() as u32,
        placement,
        stall_time: shared.stall_timeout,
        ranks_cpus: node_bindings,
    });
    // SAFETY: `all` owns a live communicator.
    unsafe { ffi::PMPI_Comm_set_errhandler(all.as_raw(), ffi::RSMPI_ERRORS_RETURN) };
    catch_panic(|| perf_counters::open(&options.counters, &threads));
    catch_panic(|| profiling::start(&shared, ranks));
    catch_panic(|| simulation_codes::start(&shared.frameworks));
    catch_panic(|| gpu::start(&shared.frameworks));
    plan::prepare(&shared, ranks);
    // A program may overwrite its arguments once it has parsed them.
    LazyLock::force(&secrets::SECRETS);
    // The ranks' clocks start as they leave this.
    all.barrier();

    *lock(&steering::INBOX) = root.as_mut().and_then(|root| root.inbox.take());
    let mut notes = Notes::new(rank, root.is_some(), initial_records);
    gpu::ranges::note_other_tool(&mut notes);
    let outbox = Arc::new(Mutex::new(Outbox::new(position.node)));
    let relay_file = RelayFile { path: relay_path, nodes: position.nodes };
    let route =
        member.map_or_else(|| Route::leader(mailbox, outbox.clone(), root, relay_file), Route::member);
    // SAFETY: the tree takes `all`, and frees it only in a normal drain, which `end_without_session` replaces.
    unsafe { signal_finalize::prepare(all.as_raw(), rank, position.clone(), mailbox) };
    // SAFETY: `tree_progress` uses the tree only inside the application's MPI calls, in the steer hook, and in other
    // hooks after it has checked the thread level.
    let tree = unsafe { Tree::new(all, &position, outbox) };
    Some(Connection { ranks, tree, route, notes, ranks_cpus: node_bindings, watchdog })
}

/// Gives every rank the options of rank 0 for tasks, steps, stalls, sampling and tracing, whichever variables have reached it.
fn broadcast_options(comm: &SimpleCommunicator, own: &Options) -> Options {
    let names = || {
        TaskFilter::OPTIONS
            .into_iter()
            .chain(["step-on", "frameworks", "stall-seconds"])
            .chain(profiling::OPTIONS)
            .chain(plan::OPTIONS)
    };
    let values: Vec<_> = names().map(|name| own.explicit.get(name).map_or("", String::as_str)).collect();
    let bytes = broadcast_bytes(comm, values.join("\0").into_bytes());
    let mut options = Options::default();
    // An option that was not given keeps its default.
    for (name, value) in
        names().zip(String::from_utf8_lossy(&bytes).split('\0')).filter(|it| !it.1.is_empty())
    {
        options.set(name, value).or_log(format_args!("apply rank 0's option {name}"));
    }
    options
}

/// Gives every rank the path of the relay file, and the stall file unless stalls are not watched for. Returns `None`
/// on every rank if rank 0 has no writer.
fn broadcast_files(comm: &SimpleCommunicator, root: Option<&Root>) -> Option<(PathBuf, Option<StallFile>)> {
    let own = root.map(|Root { relay_path, stall_file, .. }| {
        let (job_id, path) =
            stall_file.as_ref().map_or((0, &[][..]), |it| (it.job_id, it.path.as_os_str().as_bytes()));
        [&job_id.to_le_bytes(), path, &[0], relay_path.as_os_str().as_bytes()].concat()
    });
    let bytes = broadcast_bytes(comm, own.unwrap_or_default());
    let (job_id, paths) = bytes.split_first_chunk()?;
    let mut paths = paths.split(|&byte| byte == 0).map(|path| PathBuf::from(OsStr::from_bytes(path)));
    let stall_path = paths.next().filter(|path| !path.as_os_str().is_empty());
    Some((paths.next()?, stall_path.map(|path| StallFile { path, job_id: u64::from_le_bytes(*job_id) })))
}

/// Returns rank 0's `bytes` on every rank.
fn broadcast_bytes(comm: &SimpleCommunicator, mut bytes: Vec<u8>) -> Vec<u8> {
    let mut length = bytes.len() as u64;
    comm.process_at_rank(0).broadcast_into(&mut length);
    bytes.resize(length as usize, 0);
    // An empty vector's address is 1, which Open MPI takes for `MPI_IN_PLACE`.
    if length > 0 {
        comm.process_at_rank(0).broadcast_into(&mut bytes[..]);
    }
    bytes
}

/// Returns whether `own` is true on any rank. It is collective.
fn any(comm: &SimpleCommunicator, own: bool) -> bool {
    let mut any = 0_i32;
    comm.all_reduce_into(&i32::from(own), &mut any, SystemOperation::max());
    any != 0
}

/// Describes this job for the first record of the recording.
fn launch(ranks: u32, options: &Options) -> Launch {
    Launch {
        command: rankscope_model::secrets::mask_command(&secrets::command_line()),
        ranks,
        started_unix_s: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()),
        mpi_library: mpi_library(),
        rankscope_version: env!("CARGO_PKG_VERSION").into(),
        options: options.explicit.clone().into_iter().collect(),
    }
}
