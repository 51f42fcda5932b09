//! Where the ranks are: under which switches, on which hosts, in which NUMA domains.
//!
//! Ranks are put in node order, and a rank's place in that order is its *slot*. Every host and every switch
//! then holds one range of slots, and a metric is a plain list.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rankscope_model::application::GridPosition;
use rankscope_model::limits;
use rankscope_model::machine::{Cpus, Gpu, HardwareKind, Node};
use rankscope_store::history::RankHistory;
use rankscope_store::run::Run;
use rustc_hash::FxHashMap;

use crate::fabric::Fabric;

/// Only the lowest switches of a deeper tree are told apart.
const MOST_SWITCH_LEVELS: usize = 16;
const NO_SLOT: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct RankLocation {
    pub rank: u32,
    pub cpus: Cpus,
    pub grid: Option<GridPosition>,
}

/// What a rank shares with others, as numbers that are unique in the site.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SharedResources {
    /// The first slot in its NUMA domain. Ranks that are not tied to one have none.
    pub numa: Option<u32>,
    pub host: u32,
    pub switch: u32,
}

#[derive(Debug, Default)]
pub struct Host {
    pub name: String,
    pub node: Option<Arc<Node>>,
    pub gpus: Vec<Gpu>,
    pub switch: u32,
    /// Empty if the job has no rank here.
    pub slots: Range<u32>,
}

#[derive(Debug, Default)]
pub struct Switch {
    pub name: String,
    pub parent: u32,
    pub switches: Vec<u32>,
    /// Those that hang directly under it: the job's, then the idle ones.
    pub hosts: Vec<u32>,
    pub slots: Range<u32>,
    /// How many hosts under it the job has, and has not.
    pub used: usize,
    pub idle: usize,
}

#[derive(Debug, Default)]
pub struct RankMap {
    /// The [`Run::site_revision`] that it shows.
    pub revision: u64,
    pub locations: Vec<RankLocation>,
    pub resources: Vec<SharedResources>,
    pub hosts: Vec<Host>,
    /// The first stands above all, and has no name.
    pub switches: Vec<Switch>,
    /// By rank.
    slots: Vec<u32>,
}

impl RankMap {
    pub fn new(run: &Run) -> Self {
        let ranks = || run.ranks.range(..limits::RANKS);
        let mut members: BTreeMap<u32, Vec<(u32, &RankHistory)>> = BTreeMap::new();
        ranks().for_each(|(&rank, own)| members.entry(own.placement.node).or_default().push((rank, own)));
        let mut site = Self {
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
            site.hang(host, fabric.paths.get(leader).map_or(&[], Vec::as_slice), &mut known);
        }
        for (path, names) in &fabric.idle {
            for name in names {
                site.hang(Host { name: name.clone(), ..Host::default() }, path, &mut known);
            }
        }
        site.seat(0, &members.into_values().collect::<Vec<_>>());
        site
    }

    fn hang<'a>(&mut self, host: Host, path: &'a [String], known: &mut FxHashMap<(u32, &'a str), u32>) {
        let mut switch = 0;
        for name in &path[path.len().saturating_sub(MOST_SWITCH_LEVELS)..] {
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

    /// Gives out the slots under a switch. `members` has the ranks of each host that the job has.
    fn seat(&mut self, switch: usize, members: &[Vec<(u32, &RankHistory)>]) {
        let first = self.locations.len() as u32;
        let (mut used, mut idle) = (0, 0);
        for child in self.switches[switch].switches.clone() {
            self.seat(child as usize, members);
            used += self.switches[child as usize].used;
            idle += self.switches[child as usize].idle;
        }
        for host in self.switches[switch].hosts.clone() {
            match members.get(host as usize) {
                Some(ranks) => (used, ()) = (used + 1, self.seat_on(host, ranks)),
                None => idle += 1,
            }
        }
        let branch = &mut self.switches[switch];
        (branch.slots, branch.used, branch.idle) = (first..self.locations.len() as u32, used, idle);
    }

    fn seat_on(&mut self, index: u32, ranks: &[(u32, &RankHistory)]) {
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

    pub fn all(&self) -> Range<u32> {
        0..self.locations.len() as u32
    }

    pub fn slot(&self, rank: u32) -> Option<u32> {
        self.slots.get(rank as usize).copied().filter(|&slot| slot != NO_SLOT)
    }

    pub fn rank(&self, slot: u32) -> u32 {
        self.locations[slot as usize].rank
    }

    pub fn host(&self, slot: u32) -> &Host {
        &self.hosts[self.resources[slot as usize].host as usize]
    }

    pub fn slots_by_rank(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.slots.iter().copied().filter(|&slot| slot != NO_SLOT)
    }

    pub fn has_switches(&self) -> bool {
        self.switches[0].switches.iter().any(|&switch| self.switches[switch as usize].used > 0)
    }

    /// Values by rank as a list by slot, with NaN for none.
    pub fn by_slot(&self, values: impl IntoIterator<Item = (u32, f64)>) -> Vec<f64> {
        let mut list = vec![f64::NAN; self.locations.len()];
        for (slot, value) in values.into_iter().filter_map(|(rank, value)| Some((self.slot(rank)?, value))) {
            list[slot as usize] = value;
        }
        list
    }
}
