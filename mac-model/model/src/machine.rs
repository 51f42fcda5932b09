//! The Machine domain: nodes as hwloc sees them, and where each rank runs.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Hardware threads by the operating system's numbers, in ascending order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cpus(pub Vec<u32>);

impl Cpus {
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|&cpu| other.contains(cpu))
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|&cpu| other.contains(cpu))
    }
}

/// The list form that `taskset` takes: `0-3,8`.
impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::ranges(&self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HardwareKind {
    Package,
    Numa,
    /// A data or unified cache of this level.
    Cache(u8),
    Core,
}

/// One piece of a node. Parts nest by the inclusion of their CPUs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HardwareObject {
    pub kind: HardwareKind,
    /// The operating system's number where it has one, else hwloc's logical one.
    pub index: u32,
    pub cpus: Cpus,
    /// Of a cache or a NUMA domain.
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The node's first rank. It names the node, since host names need not differ.
    pub leader: u32,
    pub host: String,
    /// All that are online.
    pub cpus: Cpus,
    /// Those that the job may use.
    pub allowed: Cpus,
    /// In hwloc's logical order within each kind.
    pub objects: Vec<HardwareObject>,
}

impl Node {
    pub fn objects_of_kind(&self, kind: HardwareKind) -> impl Iterator<Item = &HardwareObject> {
        self.objects.iter().filter(move |part| part.kind == kind)
    }

    /// The first part of this kind that holds all of `cpus`.
    pub fn object_containing(&self, kind: HardwareKind, cpus: &Cpus) -> Option<&HardwareObject> {
        self.objects_of_kind(kind).find(|part| !cpus.0.is_empty() && cpus.is_within(&part.cpus))
    }

    /// The CPUs of each core. A CPU that hwloc puts in no core stands for one.
    pub fn cores(&self) -> Vec<Cpus> {
        let mut cores: Vec<Cpus> =
            self.objects_of_kind(HardwareKind::Core).map(|core| core.cpus.clone()).collect();
        let loose: Vec<u32> =
            self.cpus.0.iter().copied().filter(|&cpu| !cores.iter().any(|core| core.contains(cpu))).collect();
        cores.extend(loose.into_iter().map(|cpu| Cpus(vec![cpu])));
        cores
    }

    pub fn memory_bytes(&self) -> u64 {
        self.objects_of_kind(HardwareKind::Numa).fold(0, |sum, numa| sum.saturating_add(numa.bytes))
    }
}

/// What a node has besides its cores: its GPUs, and the switches that it says it hangs under.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeDevices {
    pub leader: u32,
    /// From the root down.
    pub switches: Vec<String>,
    pub gpus: Vec<Gpu>,
}

/// What Slurm calls a node. That need not be its host name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SlurmName {
    pub leader: u32,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    /// Short, as in `cuda0`.
    pub name: String,
    /// Empty if it is unknown.
    pub model: String,
    /// The CPUs that are near it.
    pub cpus: Cpus,
}

/// The machine metrics that every rank samples.
pub mod metrics {
    use crate::symbols::{Domain, MergeRule, Symbol, SymbolId, Symbols};

    pub fn counter(symbols: &Symbols, name: &str) -> Option<SymbolId> {
        find(symbols, name, MergeRule::Counter)
    }

    pub fn gauge(symbols: &Symbols, name: &str) -> Option<SymbolId> {
        find(symbols, name, MergeRule::Gauge)
    }

    fn find(symbols: &Symbols, name: &str, merging: MergeRule) -> Option<SymbolId> {
        let is_it = |symbol: &Symbol| matches!(symbol, Symbol::Metric(it) if it.domain == Domain::Machine && it.merge_rule == merging && it.name == name);
        symbols.all().iter().position(is_it).map(|place| SymbolId(place as u32))
    }

    pub const CPU_TIME: &str = "CPU time";
    /// Of the thread that started the recording, while it could have run.
    pub const CPU_WAIT: &str = "time waiting for a CPU";
    /// The part of that outside MPI.
    pub const CPU_WAIT_COMPUTING: &str = "compute time without a CPU";
    pub const RESIDENT_MEMORY: &str = "resident memory";
    pub const INVOLUNTARY_SWITCHES: &str = "involuntary context switches";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub rank: u32,
    /// The [`Node::leader`] of its node.
    pub node: u32,
    pub host: String,
    /// The binding of the thread that started the recording.
    pub cpus: Cpus,
}
