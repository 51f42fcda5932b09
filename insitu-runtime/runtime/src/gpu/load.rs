//! The collector of each GPU's load. It runs on a node's leader, which is its first rank, if the node has NVML.
//!
//! A thread of its own reads NVML once a second, and nothing ever waits for that thread, because a driver can hang. The
//! helper thread records the latest reading at each of its turns, so that the means are weighted by time.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use mpi::collective::Root as _;
use mpi::topology::{Communicator, SimpleCommunicator};
use rankscope_config::frameworks::Framework;
use rankscope_log::OrLog;
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::gpu_load::{GpuGauges, load_schema, users_schema};
use rankscope_model::machine::{Gpu, NodeDevices};
use rankscope_model::record::Record;
use rankscope_model::schema::Value;
use rankscope_model::table::Merge;
use rankscope_recorder::collectors::background_cpu::{self, Worker};
use rankscope_recorder::collectors::{self, Collector, CollectorTable, Schedule};
use rankscope_recorder::guard::{catch_panic, lock, warn};

use super::nvml::{self, Devices, Identity};
use super::users::{self, RankProcess};
use crate::machine::affinity::{self, Mask};
use crate::machine::topology::Description;
use crate::session;
use crate::spawn::spawn_without_signals;

const PERIOD: Duration = Duration::from_secs(1);
/// A reading that is older than this is no longer recorded.
const STALE: Duration = Duration::from_secs(3);
/// A longer silence gets a warning. Without persistence mode, NVML can take seconds to start.
const HUNG: Duration = Duration::from_secs(20);
/// What each rank sends to its leader has this size, which has room for the UUIDs of 48 devices.
const INTRODUCTION_BYTES: usize = 2048;
/// The inode of the host's own PID namespace, `PROC_PID_INIT_INO`.
const HOST_PID_NAMESPACE: u64 = 0xefff_fffc;

/// What the reading thread starts with.
struct Node {
    ranks: Vec<RankProcess>,
    description: Description,
    ranks_cpus: Mask,
}

static PREPARED: Mutex<Option<Node>> = Mutex::new(None);

/// Registers the collector on the leader, if NVML is `wanted` and installed there. It is collective over the ranks of a
/// `node`, of which the leader has its `description`. `ranks_cpus` are the CPUs that they are bound to.
pub(crate) fn prepare(
    node: &SimpleCommunicator,
    rank: u32,
    wanted: &BTreeSet<Framework>,
    description: Option<Description>,
    ranks_cpus: Mask,
) {
    let (leader, description) =
        (node.process_at_rank(0), description.filter(|_| wanted.contains(&Framework::Nvml)));
    let description = description.filter(|_| nvml::is_installed());
    let mut is_read = u8::from(description.is_some());
    leader.broadcast_into(&mut is_read);
    match description {
        Some(description) => {
            let mut all = vec![0_u8; INTRODUCTION_BYTES * node.size() as usize];
            leader.gather_into_root(&introduce(rank)[..], &mut all[..]);
            let ranks = all.chunks(INTRODUCTION_BYTES).filter_map(read_introduction).collect();
            *lock(&PREPARED) = Some(Node { ranks, description, ranks_cpus });
            collectors::register(start);
        }
        None if is_read != 0 => leader.gather_into(&introduce(rank)[..]),
        None => {}
    }
}

/// Returns this process's rank, its ID, whether its GPUs are in PCI order, and its `CUDA_VISIBLE_DEVICES` if that is set.
fn introduce(rank: u32) -> Vec<u8> {
    let has_pci_order = std::env::var("CUDA_DEVICE_ORDER").is_ok_and(|order| order == "PCI_BUS_ID");
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").map_or(String::new(), |list| format!(" {list}"));
    let mut bytes = format!("{rank} {} {has_pci_order}{visible}", std::process::id()).into_bytes();
    bytes.resize(INTRODUCTION_BYTES, 0);
    bytes
}

fn read_introduction(bytes: &[u8]) -> Option<RankProcess> {
    let text = String::from_utf8_lossy(bytes);
    let mut words = text.trim_end_matches('\0').splitn(4, ' ');
    Some(RankProcess {
        rank: words.next()?.parse().ok()?,
        id: words.next()?.parse().ok()?,
        has_pci_order: words.next()?.parse().ok()?,
        visible: words.next().map(String::from),
    })
}

/// A reading of one GPU.
struct Row {
    /// The GPU's position among those that are recorded for the node.
    gpu: u64,
    gauges: GpuGauges,
    ranks: Vec<u32>,
}

/// What the reading thread hands over.
struct Latest {
    at: Instant,
    rows: Vec<Row>,
    /// The node's devices as NVML has completed them, until they have been recorded.
    devices: Option<NodeDevices>,
    has_ended: bool,
}

struct Load {
    latest: Arc<Mutex<Latest>>,
    /// The tables of the load and of the users, once there is a row.
    tables: Option<[CollectorTable; 2]>,
    /// The rows of the last turn with its time, and those of earlier turns, until frames take them.
    newest: (u64, FrameData),
    earlier: FrameData,
}

fn start() -> Option<Box<dyn Collector>> {
    let node = lock(&PREPARED).take()?;
    let latest = Arc::new(Mutex::new(Latest {
        at: Instant::now(),
        rows: Vec::new(),
        devices: None,
        has_ended: false,
    }));
    let shared = Arc::downgrade(&latest);
    let read = move || {
        catch_panic(|| read_until_dropped(node, &shared));
        shared.upgrade().inspect(|latest| lock(latest).has_ended = true);
    };
    spawn_without_signals("rankscope-gpu", read).or_log("start the thread that reads NVML")?;
    Some(Box::new(Load { latest, tables: None, newest: Default::default(), earlier: FrameData::default() }))
}

/// Reads the GPUs once in each period, for as long as the collector exists.
fn read_until_dropped(
    Node { ranks, description, ranks_cpus }: Node,
    latest: &Weak<Mutex<Latest>>,
) -> Option<()> {
    affinity::move_away_from(&ranks_cpus);
    let devices = Devices::open()?;
    let (recorded, positions) = complete(description, &devices.identities);
    lock(&*latest.upgrade()?).devices = Some(recorded);
    let has_own_ids = std::fs::metadata("/proc/self/ns/pid").is_ok_and(|it| it.ino() != HOST_PID_NAMESPACE);
    let mut of_job =
        BTreeSet::from_iter(ranks.iter().flat_map(|rank| rank.visible_devices(&devices.identities)));
    let mut cpu_ns = 0;
    // A reading describes the time before it, so the first is not taken at once.
    std::thread::sleep(PERIOD / 2);
    while latest.strong_count() > 0 {
        let readings = Vec::from_iter((0..positions.len()).map(|at| devices.read(at)));
        let processes = Vec::from_iter(readings.iter().map(|it| it.processes.as_deref().unwrap_or_default()));
        let users = users::find(&ranks, &devices.identities, &processes, has_own_ids);
        // A program may choose its GPU by changing the variable after it has started MPI.
        of_job.extend((0..users.len()).filter(|&at| !users[at].ranks.is_empty()));
        let row = |&at: &usize| {
            let other_processes = readings[at].processes.as_ref().map(|_| users[at].others as f64);
            let gauges = GpuGauges { other_processes, ..readings[at].gauges };
            Row { gpu: positions[at] as u64, gauges, ranks: users[at].ranks.clone() }
        };
        let rows = of_job.iter().map(row).collect();
        latest.upgrade().inspect(|latest| {
            let mut latest = lock(latest);
            (latest.at, latest.rows) = (Instant::now(), rows);
        });
        background_cpu::sample_clock(Worker::Helper, libc::CLOCK_THREAD_CPUTIME_ID, &mut cpu_ns);
        std::thread::sleep(PERIOD);
    }
    None
}

/// Gives hwloc's GPUs their models, and appends the MIG instances and any GPU that hwloc has not seen. Returns the
/// result, and the position in it of each of NVML's devices.
fn complete(
    Description { mut devices, gpu_addresses, .. }: Description,
    found: &[Identity],
) -> (NodeDevices, Vec<usize>) {
    let (gpus, mut positions) = (&mut devices.gpus, Vec::<usize>::new());
    for Identity { address, model, instance_of } in found {
        let position = gpu_addresses.iter().position(|known| known.is_same(address)).unwrap_or_else(|| {
            gpus.push(match instance_of.map(|(gpu, number)| (&gpus[positions[gpu]], number)) {
                Some((gpu, number)) => Gpu { name: format!("{} MIG {number}", gpu.name), ..gpu.clone() },
                None => Gpu { name: format!("gpu{}", gpus.len()), ..Gpu::default() },
            });
            gpus.len() - 1
        });
        if !model.is_empty() {
            gpus[position].model = model.clone();
        }
        positions.push(position);
    }
    (devices, positions)
}

impl Collector for Load {
    fn poll(&mut self, now_ns: u64) {
        self.earlier.merge(&std::mem::replace(&mut self.newest, (now_ns, FrameData::default())).1);
        let mut latest = lock(&self.latest);
        if let Some(devices) = latest.devices.take() {
            session::with_unmeasured(0, |session| session.notes.add_once(Record::NodeDevices(devices)));
        }
        if latest.at.elapsed() > HUNG && !latest.has_ended {
            warn("NVML", || {
                format!("NVML has not answered for {} s; the GPUs' load is missing meanwhile", HUNG.as_secs())
            });
        }
        if latest.at.elapsed() > STALE || latest.rows.is_empty() {
            return;
        }
        let [load, users] =
            self.tables.get_or_insert_with(|| [load_schema(), users_schema()].map(CollectorTable::new));
        let sample = |value: Option<f64>| {
            Value::Gauge(value.map(|it| Gauge::from_sample(it, now_ns)).unwrap_or_default())
        };
        load.add(
            latest.rows.iter().map(|row| ([row.gpu], row.gauges.into_array().map(sample))),
            &mut self.newest.1,
        );
        let pairs = latest.rows.iter().flat_map(|row| row.ranks.iter().map(|&rank| [row.gpu, rank.into()]));
        users.add(pairs.map(|keys| (keys, [Value::Integer(now_ns)])), &mut self.newest.1);
    }

    fn collect(&mut self, until_ns: u64, into: &mut FrameData) {
        into.merge(&std::mem::take(&mut self.earlier));
        if self.newest.0 <= until_ns {
            into.merge(&std::mem::take(&mut self.newest.1));
        }
    }

    fn schedule(&self) -> Schedule {
        Schedule::Dated
    }
}
