//! Builds one placement for all launches (starts) of a restarted job, in which each rank is on the node where it
//! last ran.
//!
//! A node is identified by its leader, its first rank. Leaders differ between launches, so they are renumbered.

use std::collections::{BTreeMap, HashMap};

use rankscope_model::machine::Placement;

use super::launch_header::LaunchHeader;

#[derive(Default)]
pub(super) struct LatestPlacement {
    /// For each rank, the number of its last launch and its placement in the joined run.
    pub ranks: BTreeMap<u32, (u32, Placement)>,
    /// Maps a launch's number and a node's leader in that launch to the node's leader in the joined run.
    pub leaders: HashMap<(u32, u32), u32>,
}

impl LatestPlacement {
    pub(super) fn new<'a>(newest_first: impl Iterator<Item = &'a LaunchHeader>) -> Self {
        let mut latest = Self::default();
        // A host that a later launch also used is the same node.
        let mut later_hosts: HashMap<&str, u32> = HashMap::new();
        for header in newest_first {
            let mut hosts = Vec::new();
            for (&rank, placement) in &header.placements {
                latest.ranks.entry(rank).or_insert_with(|| {
                    let node = later_hosts.get(&*placement.host).copied().unwrap_or_else(|| {
                        *latest.leaders.entry((header.number, placement.node)).or_insert(rank)
                    });
                    hosts.push((&*placement.host, node));
                    (header.number, Placement { node, ..placement.clone() })
                });
            }
            later_hosts.extend(hosts);
        }
        latest
    }

    /// Returns the number of the last launch that had this rank.
    pub(super) fn last_launch(&self, rank: u32) -> Option<u32> {
        self.ranks.get(&rank).map(|&(launch, _)| launch)
    }
}
