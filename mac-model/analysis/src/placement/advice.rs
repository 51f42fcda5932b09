//! Turns the search for a better placement into advice: the ranks that each node should get.
//!
//! A node is identified by its *leader*, the lowest rank that is on it now. A *vertex* is a rank's index
//! among the recorded ranks. A slice is a range of steps, with each rank's measurements summed over it.

use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::gain::{Gain, count_bytes};
use super::search::{members, search};
use crate::flows::Flows;
use crate::rank_map::RankMap;

/// A placement of the ranks on the nodes of a run.
#[derive(Debug, PartialEq)]
pub struct Advice {
    /// The bytes between nodes, now and with this placement.
    pub gain: Gain,
    /// The ranks of each node, in the order of the leaders.
    pub nodes: Vec<NodePlan>,
}

/// The ranks of one node. Both lists are in ascending order, and have the same length.
#[derive(Debug, PartialEq)]
pub struct NodePlan {
    /// The lowest rank that is on the node now.
    pub leader: u32,
    /// The ranks that are on it now.
    pub present: Vec<u32>,
    /// The ranks that should be on it.
    pub advised: Vec<u32>,
}

/// Searches for a placement with fewer off-node bytes. Returns the current placement if no better one is
/// found.
pub fn advise(run: &Run, slice: &Slice) -> Advice {
    let (flows, rank_map) = (Flows::new(run, slice), RankMap::new(run));
    // Nodes are numbered in switch order, so that halving their list tends to keep traffic under one switch.
    let mut leaders: Vec<u32> =
        rank_map.locations.iter().filter_map(|location| run.node_of(location.rank)).collect();
    leaders.extend(run.ranks.values().map(|history| history.placement.node));
    let mut indices = std::collections::BTreeMap::new();
    for leader in leaders {
        let next = indices.len() as u32;
        indices.entry(leader).or_insert(next);
    }
    let present: Vec<u32> = run.ranks.values().map(|history| indices[&history.placement.node]).collect();
    let before = members(&present, indices.len());
    let sizes: Vec<usize> = before.iter().map(Vec::len).collect();

    let mut gain = count_bytes(&flows, &present, &present);
    let mut after = before.clone();
    if gain.present > 0 && sizes.iter().any(|&size| size > 1) {
        let found = search(run, &flows, &sizes, &present);
        let better = count_bytes(&flows, &present, &found);
        if better.predicted < gain.present {
            (gain, after) = (better, members(&found, sizes.len()));
            // Rank 0 has the terminal and often the files, so it keeps its node if the two nodes have the
            // same size.
            let [home, away] = [present[0], found[0]].map(|node| node as usize);
            if sizes[home] == sizes[away] {
                after.swap(home, away);
            }
        }
    }
    let ranks = |vertices: &[u32]| vertices.iter().map(|&vertex| flows.ranks[vertex as usize]).collect();
    let plan = |(leader, index): (u32, u32)| NodePlan {
        leader,
        present: ranks(&before[index as usize]),
        advised: ranks(&after[index as usize]),
    };
    Advice { gain, nodes: indices.into_iter().map(plan).collect() }
}
