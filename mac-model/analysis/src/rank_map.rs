//! Where the ranks run: under which switches, on which hosts, and in which NUMA domains.
//!
//! Ranks are sorted by switch and host, and a rank's position in that order is its *slot*. Every host and
//! every switch then covers one range of slots, and a metric over the ranks is a plain list.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rankscope_model::application::GridPosition;
use rankscope_model::limits;
use rankscope_model::machine::{Cpus, Gpu, HardwareKind, Node};
use rankscope_store::RankHistory;
use rankscope_store::run::Run;
use rustc_hash::FxHashMap;

use crate::fabric::Fabric;

/// Only this many of the lowest switch levels are kept, which bounds the recursion over the tree.
const MAX_SWITCH_LEVELS: usize = 16;
const NO_SLOT: u32 = u32::MAX;

/// One rank, with its CPU binding and its position in the process grid.
#[derive(Clone, Debug)]
pub struct RankLocation {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The CPUs that it is bound to.
    pub cpus: Cpus,
    /// Its coordinates in a Cartesian communicator, if it is in one.
    pub grid: Option<Box<GridPosition>>,
}

/// The hardware that a rank shares with others. Two ranks share a resource if their numbers for it are equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SharedResources {
    /// The first slot in its NUMA domain, or `None` if the rank is not bound to one domain.
    pub numa: Option<u32>,
    /// Its host's index in [`RankMap::hosts`].
    pub host: u32,
    /// The index in [`RankMap::switches`] of the switch directly above that host.
    pub switch: u32,
}

/// A node of the cluster, which may or may not be part of the job.
#[derive(Debug, Default)]
pub struct Host {
    /// The host name.
    pub name: String,
    /// Its hardware topology, if that was recorded.
    pub node: Option<Arc<Node>>,
    /// Its GPUs.
    pub gpus: Vec<Gpu>,
    /// The index in [`RankMap::switches`] of the switch directly above it.
    pub switch: u32,
    /// The slots of its ranks. The range is empty if the job has no rank here.
    pub slots: Range<u32>,
}

/// A network switch, with what is connected below it.
#[derive(Debug, Default)]
pub struct Switch {
    /// The name from the topology.
    pub name: String,
    /// The index of the switch above it.
    pub parent: u32,
    /// The indices of the switches directly below it.
    pub switches: Vec<u32>,
    /// The indices of the hosts directly below it: first the job's, then the others.
    pub hosts: Vec<u32>,
    /// The slots of all ranks below it.
    pub slots: Range<u32>,
    /// The number of hosts below it, at any depth, that are part of the job.
    pub used: usize,
    /// The number of hosts below it that are not part of the job.
    pub idle: usize,
}

/// The tree of switches and hosts, with the ranks on them.
#[derive(Debug, Default)]
pub struct RankMap {
    /// The revision of the run's placement data that this map was built from. The map must be rebuilt when
    /// the run's revision differs.
    pub revision: u64,
    /// Each slot's rank.
    pub locations: Vec<RankLocation>,
    /// Each slot's NUMA domain, host and switch.
    pub resources: Vec<SharedResources>,
    /// The job's hosts, followed by the cluster's other hosts.
    pub hosts: Vec<Host>,
    /// The switches. The first is an unnamed root above all others.
    pub switches: Vec<Switch>,
    /// Each rank's slot, or [`NO_SLOT`] if the rank was not recorded.
    slots: Vec<u32>,
}

impl RankMap {
    /// Builds the map of a run.
    pub fn new(run: &Run) -> Self {
        let ranks = || run.ranks.range(..limits::RANKS);
        let mut members: BTreeMap<u32, Vec<(u32, &RankHistory)>> = BTreeMap::new();
        ranks().for_each(|(&rank, own)| members.entry(own.placement.node).or_default().push((rank, own)));
        let mut map = Self {
            revision: run.layout_revision,
            switches: vec![Switch::default()],
            slots: vec![NO_SLOT; ranks().next_back().map_or(0, |(&rank, _)| rank as usize + 1)],
            ..Self::default()
        };
        let fabric = Fabric::new(run);
        let mut known = FxHashMap::default();
        for (leader, ranks) in &members {
            let host = Host {
                name: ranks[0].1.placement.host.clone(),
                node: run.nodes.get(leader).cloned(),
                gpus: run.node_devices.get(leader).map(|node| node.gpus.clone()).unwrap_or_default(),
                ..Host::default()
            };
            map.add_host(host, fabric.paths.get(leader).map_or(&[], Vec::as_slice), &mut known);
        }
        for (path, names) in &fabric.idle {
            for name in names {
                map.add_host(Host { name: name.clone(), ..Host::default() }, path, &mut known);
            }
        }
        map.assign_slots(0, &members.into_values().collect::<Vec<_>>());
        map
    }

    /// Adds a host below the switches in `path`, and creates those that are new. `known` maps a parent and a
    /// name to a switch.
    fn add_host<'a>(&mut self, host: Host, path: &'a [String], known: &mut FxHashMap<(u32, &'a str), u32>) {
        let mut switch = 0;
        for name in &path[path.len().saturating_sub(MAX_SWITCH_LEVELS)..] {
            let parent = switch;
            switch = *known.entry((parent, name)).or_insert_with(|| {
                let new = self.switches.len() as u32;
                self.switches.push(Switch { name: name.clone(), parent, ..Switch::default() });
                self.switches[parent as usize].switches.push(new);
                new
            });
        }
        self.switches[switch as usize].hosts.push(self.hosts.len() as u32);
        self.hosts.push(Host { switch, ..host });
    }

    /// Assigns the slots below a switch. `members` lists the ranks of each of the job's hosts, by host index.
    fn assign_slots(&mut self, switch: usize, members: &[Vec<(u32, &RankHistory)>]) {
        let first = self.locations.len() as u32;
        let (mut used, mut idle) = (0, 0);
        for child in self.switches[switch].switches.clone() {
            self.assign_slots(child as usize, members);
            used += self.switches[child as usize].used;
            idle += self.switches[child as usize].idle;
        }
        for host in self.switches[switch].hosts.clone() {
            match members.get(host as usize) {
                Some(ranks) => {
                    self.assign_host_slots(host, ranks);
                    used += 1;
                }
                None => idle += 1,
            }
        }
        let own = &mut self.switches[switch];
        (own.slots, own.used, own.idle) = (first..self.locations.len() as u32, used, idle);
    }

    /// Assigns the next slots to the ranks of the host with this index.
    fn assign_host_slots(&mut self, index: u32, ranks: &[(u32, &RankHistory)]) {
        let host = &mut self.hosts[index as usize];
        let first = self.locations.len() as u32;
        host.slots = first..first + ranks.len() as u32;
        let domains = host.node.iter().flat_map(|node| node.objects_of_kind(HardwareKind::Numa));
        let mut domains: Vec<(&Cpus, Option<u32>)> = domains.map(|part| (&part.cpus, None)).collect();
        for (slot, &(rank, RankHistory { placement, grid, .. })) in (first..).zip(ranks) {
            let cpus = &placement.cpus;
            let domain = domains.iter_mut().find(|domain| !cpus.0.is_empty() && cpus.is_within(domain.0));
            let numa = domain.map(|(_, first)| *first.get_or_insert(slot));
            self.resources.push(SharedResources { numa, host: index, switch: host.switch });
            self.locations.push(RankLocation { rank, cpus: cpus.clone(), grid: grid.clone() });
            self.slots[rank as usize] = slot;
        }
    }

    /// Returns all slots.
    pub fn all(&self) -> Range<u32> {
        0..self.locations.len() as u32
    }

    /// Returns a rank's slot, or `None` if the rank was not recorded.
    pub fn slot(&self, rank: u32) -> Option<u32> {
        self.slots.get(rank as usize).copied().filter(|&slot| slot != NO_SLOT)
    }

    /// Returns the rank in a slot.
    pub fn rank(&self, slot: u32) -> u32 {
        self.locations[slot as usize].rank
    }

    /// Returns the host of the rank in a slot.
    pub fn host(&self, slot: u32) -> &Host {
        &self.hosts[self.resources[slot as usize].host as usize]
    }

    /// Returns all slots, in the order of their ranks.
    pub fn slots_by_rank(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.slots.iter().copied().filter(|&slot| slot != NO_SLOT)
    }

    /// Returns whether the switch of any of the job's hosts is known.
    pub fn has_switches(&self) -> bool {
        // Switch 0 is the unnamed root. `used` counts the job's hosts below a switch.
        self.switches[0].switches.iter().any(|&switch| self.switches[switch as usize].used > 0)
    }

    /// Turns values that are keyed by rank into a list by slot, with NaN where a rank has none.
    pub fn by_slot(&self, values: impl IntoIterator<Item = (u32, f64)>) -> Vec<f64> {
        let mut list = vec![f64::NAN; self.locations.len()];
        for (slot, value) in values.into_iter().filter_map(|(rank, value)| Some((self.slot(rank)?, value))) {
            list[slot as usize] = value;
        }
        list
    }
}
