//! The switches above the nodes.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::run::Run;

/// A cluster's switches as a forest, with all of its hosts, whether the job has them or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub switches: Vec<Switch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    pub name: String,
    /// An index into [`Network::switches`], lower than this switch's own.
    pub parent: Option<u32>,
    pub hosts: Vec<String>,
}

impl Network {
    /// The names from the root down to the switch at `index`.
    fn path(&self, index: usize) -> Vec<String> {
        let parent = |&at: &usize| self.switches[at].parent.map(|up| up as usize).filter(|&up| up < at);
        let upwards: Vec<usize> = std::iter::successors(Some(index), parent).collect();
        upwards.into_iter().rev().map(|at| self.switches[at].name.clone()).collect()
    }
}

/// Where a run's nodes, and the cluster's others, hang. A path names switches from the root down.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fabric {
    /// By leader. A node whose switches are unknown is absent.
    pub paths: BTreeMap<u32, Vec<String>>,
    /// The hosts that the job does not have, by path.
    pub idle: BTreeMap<Vec<String>, Vec<String>>,
}

impl Fabric {
    /// A topology file wins over what the nodes said of themselves.
    pub fn of(run: &Run) -> Self {
        let told = run.surroundings.values().filter(|node| !node.switches.is_empty());
        let paths = told.map(|node| (node.leader, node.switches.clone())).collect();
        let mut fabric = Self { paths, idle: BTreeMap::new() };
        let mut leaders: HashMap<&str, Vec<u32>> = HashMap::new();
        for placement in run.ranks.values().map(|history| &history.placement) {
            if placement.rank == placement.node {
                leaders.entry(&placement.host).or_default().push(placement.node);
            }
        }
        for (index, switch) in run.network.switches.iter().enumerate() {
            let path = run.network.path(index);
            for host in &switch.hosts {
                match leaders.get(host.as_str()) {
                    Some(nodes) => fabric.paths.extend(nodes.iter().map(|&node| (node, path.clone()))),
                    None => fabric.idle.entry(path.clone()).or_default().push(host.clone()),
                }
            }
        }
        fabric
    }
}
