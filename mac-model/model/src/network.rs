//! The network switches above a cluster's nodes, as read from a topology file and stored in the recording.
//!
//! The dashboard groups nodes by switch. `docs/machines.md` describes the files that are accepted.

use serde::{Deserialize, Serialize};

/// A cluster's switches as a forest of trees. It lists all of the cluster's hosts, not only those of the job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// The switches, with each parent before its children.
    pub switches: Vec<Switch>,
}

/// One network switch, or several redundant switches that were merged into one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    /// The name in the topology file, or a combined name such as `spine[1-4]`.
    pub name: String,
    /// The parent's index in [`Network::switches`], which is lower than this switch's own. A root has none.
    pub parent: Option<u32>,
    /// The names of the hosts that are attached directly to this switch.
    pub hosts: Vec<String>,
}

impl Network {
    /// Returns the names of the switches from the root down to the one at `index`.
    pub fn path(&self, index: usize) -> Vec<String> {
        let parent = |&at: &usize| self.switches[at].parent.map(|up| up as usize).filter(|&up| up < at);
        let upwards: Vec<usize> = std::iter::successors(Some(index), parent).collect();
        upwards.into_iter().rev().map(|at| self.switches[at].name.clone()).collect()
    }
}
