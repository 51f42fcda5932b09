//! The Machine domain: the hardware of each node as hwloc reports it, and where each rank runs.
//!
//! These facts are recorded once, at the start of a job. A node is identified by its leader, the first world rank
//! on it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A set of hardware threads. The field lists the operating system's numbers for them, in ascending order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cpus(pub Vec<u32>);

impl Cpus {
    /// Returns whether `cpu` is in the set.
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }

    /// Returns whether the two sets have a CPU in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|&cpu| other.contains(cpu))
    }

    /// Returns whether this set is a subset of `other`.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|&cpu| other.contains(cpu))
    }
}

/// Prints the list form that `taskset` takes, as in `0-3,8`.
impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::ranges(&self.0))
    }
}

/// The types of hwloc object that are recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HardwareKind {
    /// A processor socket.
    Package,
    /// A NUMA domain.
    Numa,
    /// A data or unified cache of this level.
    Cache(u8),
    /// A physical core, with one or more hardware threads.
    Core,
}

/// A package, NUMA domain, cache or core. An object is inside another if its CPUs are a subset of the other's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HardwareObject {
    /// The type of the object.
    pub kind: HardwareKind,
    /// The operating system's number for the object if there is one, else hwloc's logical index.
    pub index: u32,
    /// The hardware threads that belong to the object.
    pub cpus: Cpus,
    /// The size of a cache, or the memory of a NUMA domain.
    pub bytes: u64,
}

/// The processors and memory of one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The node's first rank. It identifies the node, because two nodes may have the same host name.
    pub leader: u32,
    /// The host name.
    pub host: String,
    /// All CPUs that are online.
    pub cpus: Cpus,
    /// The CPUs that the job may use.
    pub allowed: Cpus,
    /// The node's packages, NUMA domains, caches and cores, in hwloc's logical order within each kind.
    pub objects: Vec<HardwareObject>,
}

impl Node {
    /// Returns the objects of one kind, in logical order.
    pub fn objects_of_kind(&self, kind: HardwareKind) -> impl Iterator<Item = &HardwareObject> {
        self.objects.iter().filter(move |object| object.kind == kind)
    }

    /// Returns the first object of this kind that contains all of `cpus`. An empty set is in none.
    pub fn object_containing(&self, kind: HardwareKind, cpus: &Cpus) -> Option<&HardwareObject> {
        self.objects_of_kind(kind).find(|object| !cpus.0.is_empty() && cpus.is_within(&object.cpus))
    }

    /// Returns the CPUs of each core. A CPU that hwloc puts in no core counts as a core of its own.
    pub fn cores(&self) -> Vec<Cpus> {
        let mut cores: Vec<Cpus> =
            self.objects_of_kind(HardwareKind::Core).map(|core| core.cpus.clone()).collect();
        let without_core: Vec<u32> =
            self.cpus.0.iter().copied().filter(|&cpu| !cores.iter().any(|core| core.contains(cpu))).collect();
        cores.extend(without_core.into_iter().map(|cpu| Cpus(vec![cpu])));
        cores
    }

    /// Returns the memory of all NUMA domains together.
    pub fn memory_bytes(&self) -> u64 {
        self.objects_of_kind(HardwareKind::Numa).fold(0, |sum, numa| sum.saturating_add(numa.bytes))
    }
}

/// A node's GPUs, and the network switches above it according to Slurm's variables on that node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeDevices {
    /// The [`Node::leader`] of the node.
    pub leader: u32,
    /// The names of the switches, from the root down.
    pub switches: Vec<String>,
    /// The node's GPUs.
    pub gpus: Vec<Gpu>,
}

/// The name that Slurm uses for a node, which may differ from its host name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SlurmName {
    /// The [`Node::leader`] of the node.
    pub leader: u32,
    /// Slurm's name for the node.
    pub name: String,
}

/// A GPU of a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    /// The short device name, such as `cuda0`.
    pub name: String,
    /// The product name. It is empty if it is unknown.
    pub model: String,
    /// The CPUs that are closest to the GPU.
    pub cpus: Cpus,
}

/// The names of the machine metrics that every rank samples, and functions to look them up.
pub mod metrics {
    use crate::symbols::{Domain, MergeRule, Symbol, SymbolId, Symbols};

    /// Returns the ID of the machine counter with this name, if the run recorded it.
    pub fn counter(symbols: &Symbols, name: &str) -> Option<SymbolId> {
        find(symbols, name, MergeRule::Counter)
    }

    /// Returns the ID of the machine gauge with this name, if the run recorded it.
    pub fn gauge(symbols: &Symbols, name: &str) -> Option<SymbolId> {
        find(symbols, name, MergeRule::Gauge)
    }

    fn find(symbols: &Symbols, name: &str, merge_rule: MergeRule) -> Option<SymbolId> {
        let is_wanted = |symbol: &Symbol| matches!(symbol, Symbol::Metric(it) if it.domain == Domain::Machine && it.merge_rule == merge_rule && it.name == name);
        symbols.all().iter().position(is_wanted).map(|index| SymbolId(index as u32))
    }

    /// The CPU time that the rank's process used.
    pub const CPU_TIME: &str = "CPU time";
    /// The time for which the thread that started the recording was runnable but had no CPU.
    pub const CPU_WAIT: &str = "time waiting for a CPU";
    /// The part of [`CPU_WAIT`] that fell outside MPI calls.
    pub const CPU_WAIT_COMPUTING: &str = "compute time without a CPU";
    /// The resident set size of the rank's process.
    pub const RESIDENT_MEMORY: &str = "resident memory";
    /// How often the kernel preempted the rank.
    pub const INVOLUNTARY_SWITCHES: &str = "involuntary context switches";
}

/// Where one rank runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The [`Node::leader`] of the rank's node.
    pub node: u32,
    /// The host name.
    pub host: String,
    /// The CPU binding of the thread that started the recording.
    pub cpus: Cpus,
}
