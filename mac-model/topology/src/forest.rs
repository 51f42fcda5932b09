//! Turns a network in which a switch may have several parents, such as a fat tree, into a forest (a set of trees),
//! by which the dashboard groups nodes.

use std::collections::{BTreeMap, HashSet};

use rankscope_model::network::{Network, Switch};

use crate::hostlist::combined_name;

/// A switch as a topology file describes it.
#[derive(Default)]
pub(crate) struct SwitchVertex {
    pub name: String,
    pub hosts: Vec<String>,
    /// The height above the leaves, which have level 0.
    pub level: usize,
    /// The indices of the switch's parents, which are all on higher levels.
    pub parents: Vec<usize>,
}

/// Builds the forest. From the leaves up, switches of one level that share a child are merged into one. A host that
/// is listed twice stays with the first switch.
pub(crate) fn forest(mut vertices: Vec<SwitchVertex>) -> Network {
    let mut seen = HashSet::new();
    vertices.iter_mut().for_each(|vertex| vertex.hosts.retain(|host| seen.insert(host.to_lowercase())));
    let mut levels: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    vertices.iter().enumerate().for_each(|(at, vertex)| levels.entry(vertex.level).or_default().push(at));

    let mut sets = DisjointSets((0..vertices.len()).collect());
    // Each tier lists the merged switches of one level: their members, and one member of their parent.
    let mut tiers = Vec::new();
    for level in levels.into_values() {
        let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        level.into_iter().for_each(|at| groups.entry(sets.find(at)).or_default().push(at));
        let with_parent = |members: Vec<usize>| {
            let parents = || members.iter().flat_map(|&at| vertices[at].parents.iter().copied());
            let nearest = parents().min_by_key(|&at| vertices[at].level);
            if let Some(nearest) = nearest {
                parents()
                    .filter(|&at| vertices[at].level == vertices[nearest].level)
                    .for_each(|at| sets.join(nearest, at));
            }
            (members, nearest)
        };
        tiers.push(groups.into_values().map(with_parent).collect::<Vec<_>>());
    }

    // Emit the tiers from the top down, so that each parent has its index before its children need it.
    let (mut switches, mut indices) = (Vec::new(), vec![0; vertices.len()]);
    for (members, parent) in tiers.into_iter().rev().flatten() {
        members.iter().for_each(|&at| indices[at] = switches.len() as u32);
        let name = combined_name(&members.iter().map(|&at| &*vertices[at].name).collect::<Vec<_>>());
        let hosts = members.iter().flat_map(|&at| std::mem::take(&mut vertices[at].hosts)).collect();
        switches.push(Switch { name, parent: parent.map(|at| indices[at]), hosts });
    }
    Network { switches }
}

/// A union-find structure, in which each set is represented by its lowest member.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn find(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}
