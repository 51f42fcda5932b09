//! Which ranks should share a node, so that fewer bytes leave the nodes.

mod bisection;
mod estimate;
mod exchange;
mod growth;
mod tiles;

pub use estimate::estimate;
use rankscope_model::table::Merge;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use crate::flows::Flows;
use crate::graph::{Graph, NONE};
use crate::lattice::Halo;
use crate::rank_map::RankMap;

/// A larger graph gets tiles if it is a grid, and is halved if not.
const MOST_FOR_ALL_METHODS: usize = 50_000;

/// Bytes between different ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gain {
    pub all: u64,
    /// Those that pass between nodes, now and with the advice.
    pub present: u64,
    pub predicted: u64,
}

impl Gain {
    /// The share of the off-node bytes that would stay within a node.
    pub fn reduction(&self) -> f64 {
        self.present.saturating_sub(self.predicted) as f64 / self.present.max(1) as f64
    }
}

#[derive(Debug, PartialEq)]
pub struct Advice {
    pub gain: Gain,
    /// In the order of their leaders.
    pub nodes: Vec<NodePlan>,
}

/// Both lists rise, and are of one length.
#[derive(Debug, PartialEq)]
pub struct NodePlan {
    pub leader: u32,
    pub present: Vec<u32>,
    pub advised: Vec<u32>,
}

/// The present placement, unless one with fewer off-node bytes is found.
pub fn advise(run: &Run, slice: &Slice) -> Advice {
    let (flows, site) = (Flows::of(run, slice), RankMap::new(run));
    // Nodes in the site's order, so that halving them tends to keep the traffic under a switch.
    let mut leaders: Vec<u32> = site.locations.iter().filter_map(|seat| run.node_of(seat.rank)).collect();
    leaders.extend(run.ranks.values().map(|history| history.placement.node));
    let mut indices = std::collections::BTreeMap::new();
    for leader in leaders {
        let next = indices.len() as u32;
        indices.entry(leader).or_insert(next);
    }
    let present: Vec<u32> = run.ranks.values().map(|history| indices[&history.placement.node]).collect();
    let before = members(&present, indices.len());
    let sizes: Vec<usize> = before.iter().map(Vec::len).collect();

    let mut gain = gain_of(&flows, &present, &present);
    let mut after = before.clone();
    if gain.present > 0 && sizes.iter().any(|&size| size > 1) {
        let found = search(run, &flows, &sizes, &present);
        let better = gain_of(&flows, &present, &found);
        if better.predicted < gain.present {
            (gain, after) = (better, members(&found, sizes.len()));
            // Rank 0 has the terminal and often the files, so it keeps its node if that costs nothing.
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

/// Each vertex's node.
fn search(run: &Run, flows: &Flows, sizes: &[usize], present: &[u32]) -> Vec<u32> {
    let graph = Graph::of(flows, &|_| true);
    let halo = Halo::find(run, flows, &|_| true).or_else(|| Halo::find_scrambled(&graph, flows, &|_| true));
    let mut starts = Vec::from_iter(halo.and_then(|halo| tiles::best(&graph, &halo, sizes)));
    let is_small = graph.size() <= MOST_FOR_ALL_METHODS;
    starts.extend((is_small || starts.is_empty()).then(|| bisection::partition(&graph, sizes)));
    starts.extend(is_small.then(|| growth::partition(&graph, sizes)));
    starts.push(present.into());
    let least = starts.iter().map(|nodes| graph.cut(nodes)).min().unwrap_or(0);
    starts.retain(|nodes| graph.cut(nodes) <= least + least / 8);
    starts.iter_mut().for_each(|nodes| polish(&graph, nodes, sizes.len()));
    let best = starts.into_iter().min_by_key(|nodes| graph.cut(nodes)).unwrap_or_else(|| present.into());
    shaken(&graph, best, sizes.len())
}

/// Where ranks are few, one poor choice weighs much, and there is time to swap some blindly and polish again.
fn shaken(graph: &Graph, mut best: Vec<u32>, count: usize) -> Vec<u32> {
    const SWAPS: usize = 3;
    let mut picks = (1_u64..).map(|index| (index * index).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32);
    for _ in 0..(4000 / graph.size()).min(40) {
        let mut nodes = best.clone();
        for _ in 0..SWAPS {
            let [a, b] = [(); 2].map(|()| picks.next().unwrap_or(0) as usize % best.len());
            nodes.swap(a, b);
        }
        polish(graph, &mut nodes, count);
        if graph.cut(&nodes) < graph.cut(&best) {
            best = nodes;
        }
    }
    best
}

/// Lets the nodes that talk most trade ranks, two nodes at a time.
fn polish(graph: &Graph, nodes: &mut [u32], count: usize) {
    const PARTNERS: usize = 6;
    let (mut members, mut scratch) = (members(nodes, count), vec![NONE; nodes.len()]);
    let mut changed = vec![true; count];
    for _ in 0..bisection::tries(graph) + 1 {
        let leaving = |own: &Vec<u32>| {
            let edges: Vec<_> = own.iter().flat_map(|&vertex| graph.edges(vertex)).collect();
            edges.into_iter().map(|&(peer, weight)| (nodes[peer as usize], weight))
        };
        let between = Graph::from_rows(members.iter().map(leaving));
        let mut pairs: Vec<_> = (between.vertices())
            .flat_map(|a| between.edges(a).iter().map(move |&(b, weight)| (-weight, a as usize, b as usize)))
            .filter(|&(_, a, b)| a < b && (changed[a] || changed[b]))
            .collect();
        pairs.sort_unstable();
        changed.fill(false);
        for (_, a, b) in pairs.into_iter().take(PARTNERS * count) {
            let both = [&members[a][..], &members[b]].concat();
            let (pair, size) = (graph.among(&both, &mut scratch), members[a].len());
            let mut sides: Vec<bool> = (0..both.len()).map(|at| at < size).collect();
            if pair.cut(&sides) > exchange::improve(&pair, &vec![1; both.len()], &mut sides, size) {
                [members[a], members[b]] = bisection::halves(&both, &sides);
                [a, b]
                    .into_iter()
                    .for_each(|node| members[node].iter().for_each(|&it| nodes[it as usize] = node as u32));
                (changed[a], changed[b]) = (true, true);
            }
        }
    }
}

fn members(nodes: &[u32], count: usize) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); count];
    (0..).zip(nodes).for_each(|(vertex, &node)| members[node as usize].push(vertex));
    members
}

fn gain_of(flows: &Flows, present: &[u32], advised: &[u32]) -> Gain {
    let mut gain = Gain::default();
    for vertex in 0..flows.count() {
        for (peer, _, volume) in flows.from(vertex) {
            let leaving =
                |nodes: &[u32]| if nodes[vertex as usize] == nodes[peer as usize] { 0 } else { volume.bytes };
            gain.all.merge(&volume.bytes);
            gain.present.merge(&leaving(present));
            gain.predicted.merge(&leaving(advised));
        }
    }
    gain
}
