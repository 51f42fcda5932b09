//! What hwloc knows of this node.

use hwlocality::Topology;
use hwlocality::cpu::cpuset::CpuSet;
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::ObjectAttributes;
use hwlocality::object::types::ObjectType;
use hwlocality::topology::builder::BuildFlags;
use rankscope_model::machine::{Cpus, Node, Part, PartKind};

const KINDS: [(ObjectType, PartKind); 6] = [
    (ObjectType::Package, PartKind::Package),
    (ObjectType::NUMANode, PartKind::Numa),
    (ObjectType::L3Cache, PartKind::Cache(3)),
    (ObjectType::L2Cache, PartKind::Cache(2)),
    (ObjectType::L1Cache, PartKind::Cache(1)),
    (ObjectType::Core, PartKind::Core),
];

/// I/O devices stay off, as they are by default, so no X display is probed.
pub fn discover(leader: u32, host: String) -> Result<Node, Box<dyn std::error::Error>> {
    // The loader gives us the application's own hwloc, if it exports one.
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
    let topology = Topology::builder().with_flags(flags)?.build()?;
    let parts = KINDS
        .iter()
        .flat_map(|&(wanted, kind)| topology.objects_with_type(wanted).map(move |object| part(kind, object)));
    Ok(Node {
        leader,
        host,
        cpus: cpus(&topology.cpuset()),
        allowed: cpus(&topology.allowed_cpuset()),
        parts: parts.collect(),
    })
}

fn part(kind: PartKind, object: &TopologyObject) -> Part {
    let bytes = match object.attributes() {
        Some(ObjectAttributes::Cache(cache)) => cache.size().map_or(0, u64::from),
        Some(ObjectAttributes::NUMANode(numa)) => numa.local_memory().map_or(0, u64::from),
        _ => 0,
    };
    let index = object.os_index().unwrap_or(object.logical_index()) as u32;
    Part { kind, index, cpus: object.cpuset().map(|set| cpus(&set)).unwrap_or_default(), bytes }
}

fn cpus(set: &CpuSet) -> Cpus {
    Cpus(set.iter_set().map(|cpu| usize::from(cpu) as u32).collect())
}
