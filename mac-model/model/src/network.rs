//! The switches above the nodes. `docs/machines.md` gives the rules.

use serde::{Deserialize, Serialize};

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
    pub fn path(&self, index: usize) -> Vec<String> {
        let parent = |&at: &usize| self.switches[at].parent.map(|up| up as usize).filter(|&up| up < at);
        let upwards: Vec<usize> = std::iter::successors(Some(index), parent).collect();
        upwards.into_iter().rev().map(|at| self.switches[at].name.clone()).collect()
    }
}
