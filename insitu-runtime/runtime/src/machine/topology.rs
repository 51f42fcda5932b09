//! Describes this node for the recording: its packages, caches, cores and GPUs from hwloc, and its switches from
//! Slurm.

use std::sync::OnceLock;

use hwlocality::Topology;
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::ObjectAttributes;
use hwlocality::object::types::ObjectType;
use hwlocality::topology::builder::{BuildFlags, TypeFilter};
use rankscope_model::machine::{Gpu, HardwareKind, HardwareObject, Node, NodeDevices, SlurmName};
use rankscope_model::record::Record;
use rankscope_recorder::guard::warn;
use rankscope_topology::SlurmAddress;

use crate::machine::cpu_set::cpus;
use crate::machine::gpus::{self, GpuAddress};

const KINDS: [(ObjectType, HardwareKind); 6] = [
    (ObjectType::Package, HardwareKind::Package),
    (ObjectType::NUMANode, HardwareKind::Numa),
    (ObjectType::L3Cache, HardwareKind::Cache(3)),
    (ObjectType::L2Cache, HardwareKind::Cache(2)),
    (ObjectType::L1Cache, HardwareKind::Cache(1)),
    (ObjectType::Core, HardwareKind::Core),
];

type Discovery = Result<(Node, Vec<(Gpu, GpuAddress)>), Box<dyn std::error::Error>>;

/// What is known of this node.
#[derive(Default)]
pub(crate) struct Description {
    pub(crate) records: Vec<Record>,
    /// The contents of the last record, and the address of each GPU in it.
    pub(crate) devices: NodeDevices,
    pub(crate) gpu_addresses: Vec<GpuAddress>,
}

/// Describes this node. Only its `leader`, the node's first rank, calls this.
pub(crate) fn describe(leader: u32, host: &str) -> Description {
    let mut gpu_addresses = Vec::new();
    let (mut records, mut devices) = (Vec::new(), NodeDevices { leader, ..NodeDevices::default() });
    match discover(leader, host.into()) {
        Ok((node, gpus)) => {
            records.push(Record::Node(node));
            (devices.gpus, gpu_addresses) = gpus.into_iter().unzip();
        }
        Err(error) => warn("hwloc", || format!("hwloc cannot read this node ({error}); no cores are drawn")),
    }
    if let Some(SlurmAddress { switches, node }) =
        SlurmAddress::from_variables(host, |name| std::env::var(name).ok())
    {
        records.push(Record::SlurmName(SlurmName { leader, name: node }));
        devices.switches = switches;
    }
    records.push(Record::NodeDevices(devices.clone()));
    Description { records, devices, gpu_addresses }
}

/// A function that runs its argument while hwloc can be called, or returns why it cannot be.
pub type HwlocLoader = fn(&mut dyn FnMut()) -> Result<(), String>;

static HWLOC_LOADER: OnceLock<HwlocLoader> = OnceLock::new();

/// Sets how hwloc is loaded, for a library that is not linked to it.
pub fn load_hwloc_with(loader: HwlocLoader) {
    HWLOC_LOADER.get_or_init(|| loader);
}

/// Reads this node's hardware and GPUs through hwloc.
pub(crate) fn discover(leader: u32, host: String) -> Discovery {
    let Some(with_hwloc) = HWLOC_LOADER.get() else { return read_node(leader, host) };
    let mut node = Err("hwloc was not loaded".into());
    with_hwloc(&mut || node = read_node(leader, host.clone()))?;
    node
}

fn read_node(leader: u32, host: String) -> Discovery {
    // A Rust program with the recorder built in has one hwloc, which may be the one that its MPI brings.
    let version = hwlocality::hwloc_api_version();
    if !(0x2_08_00..0x3_00_00).contains(&version) {
        return Err(format!(
            "the program brings hwloc {}.{}, and 2.8 or a later 2.x is needed",
            version >> 16,
            version >> 8 & 0xff
        )
        .into());
    }
    let flags = BuildFlags::INCLUDE_DISALLOWED | BuildFlags::DONT_CHANGE_BINDING;
    // The I/O phase is where hwloc probes X displays and starts CUDA, OpenCL and ROCm. PCI has a phase of its own.
    let mut builder = Topology::builder().with_flags(flags)?.without_component("all:io")?;
    // Linux lists PCI devices without libpciaccess, whose state is global. An hwloc may lack this component.
    if Topology::builder().without_component("pci").is_ok() {
        builder = builder.without_component("pci")?;
    }
    for kind in [ObjectType::PCIDevice, ObjectType::OSDevice] {
        builder = builder.with_type_filter(kind, TypeFilter::KeepImportant)?;
    }
    let topology = builder.build()?;
    let parts = KINDS
        .iter()
        .flat_map(|&(wanted, kind)| topology.objects_with_type(wanted).map(move |object| part(kind, object)));
    let node = Node {
        leader,
        host,
        cpus: cpus(&topology.cpuset()),
        allowed: cpus(&topology.allowed_cpuset()),
        objects: parts.collect(),
    };
    Ok((node, gpus::find(&topology)))
}

fn part(kind: HardwareKind, object: &TopologyObject) -> HardwareObject {
    let bytes = match object.attributes() {
        Some(ObjectAttributes::Cache(cache)) => cache.size().map_or(0, u64::from),
        Some(ObjectAttributes::NUMANode(numa)) => numa.local_memory().map_or(0, u64::from),
        _ => 0,
    };
    let index = object.os_index().unwrap_or(object.logical_index()) as u32;
    HardwareObject { kind, index, cpus: object.cpuset().map(|set| cpus(&set)).unwrap_or_default(), bytes }
}
