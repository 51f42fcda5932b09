//! One machine for all launches: each rank is shown where it last ran.

use std::collections::{BTreeMap, HashMap};

use rankscope_model::machine::Placement;

use super::opening::Opening;

#[derive(Default)]
pub struct Homes {
    /// By rank, with the number of its last launch.
    pub ranks: BTreeMap<u32, (u32, Placement)>,
    /// The leader in the joined run of each node that is shown, by its launch and its leader there.
    pub leaders: HashMap<(u32, u32), u32>,
}

impl Homes {
    pub fn new<'a>(newest_first: impl Iterator<Item = &'a Opening>) -> Self {
        let mut homes = Self::default();
        let mut later_hosts: HashMap<&str, u32> = HashMap::new();
        for opening in newest_first {
            let mut hosts = Vec::new();
            for (&rank, placement) in &opening.placements {
                homes.ranks.entry(rank).or_insert_with(|| {
                    let node = later_hosts.get(&*placement.host).copied().unwrap_or_else(|| {
                        *homes.leaders.entry((opening.number, placement.node)).or_insert(rank)
                    });
                    hosts.push((&*placement.host, node));
                    (opening.number, Placement { node, ..placement.clone() })
                });
            }
            later_hosts.extend(hosts);
        }
        homes
    }

    pub fn last_launch(&self, rank: u32) -> Option<u32> {
        self.ranks.get(&rank).map(|&(launch, _)| launch)
    }
}
