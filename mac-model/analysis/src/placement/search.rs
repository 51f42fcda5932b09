//! Searches for the partition of the traffic graph into nodes that cuts the fewest bytes.
//!
//! Up to three methods each propose a partition. The promising ones are refined, and the best is kept. A
//! partition gives the node of each vertex, which is a rank's index among the recorded ranks.

use rankscope_store::run::Run;

use super::{bisection, fm_refine, greedy_fill, tiles};
use crate::flows::Flows;
use crate::graph::{Graph, NONE};
use crate::process_grid::Halo;

/// A graph with more vertices and edges than this gets only one method, to save time: tiles if it is a grid,
/// and bisection if not.
const MAX_FOR_ALL_METHODS: usize = 50_000;

/// Returns the best partition found. `sizes` has each node's number of ranks, and `present` is the current
/// partition.
pub(super) fn search(run: &Run, flows: &Flows, sizes: &[usize], present: &[u32]) -> Vec<u32> {
    let graph = Graph::new(flows, &|_| true);
    let halo =
        Halo::find(run, flows, &|_| true).or_else(|| Halo::find_in_any_order(&graph, flows, &|_| true));
    let mut candidates = Vec::from_iter(halo.and_then(|halo| tiles::best(&graph, &halo, sizes)));
    let is_small = graph.size() <= MAX_FOR_ALL_METHODS;
    candidates.extend((is_small || candidates.is_empty()).then(|| bisection::partition(&graph, sizes)));
    candidates.extend(is_small.then(|| greedy_fill::partition(&graph, sizes)));
    candidates.push(present.into());
    let least = candidates.iter().map(|nodes| graph.cut(nodes)).min().unwrap_or(0);
    // Refining is slow, so only the partitions within an eighth of the best cut get it.
    candidates.retain(|nodes| graph.cut(nodes) <= least + least / 8);
    candidates.iter_mut().for_each(|nodes| refine(&graph, nodes, sizes.len()));
    let best = candidates.into_iter().min_by_key(|nodes| graph.cut(nodes)).unwrap_or_else(|| present.into());
    perturb(&graph, best, sizes.len())
}

/// Tries to leave a local optimum by swapping a few pseudo-random ranks and refining again. Only small graphs
/// get attempts: there one poor choice matters most, and there is time. `count` is the number of nodes.
fn perturb(graph: &Graph, mut best: Vec<u32>, count: usize) -> Vec<u32> {
    const SWAPS: usize = 3;
    let mut picks = (1_u64..).map(|index| (index * index).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32);
    for _ in 0..(4000 / graph.size()).min(40) {
        let mut nodes = best.clone();
        for _ in 0..SWAPS {
            let [a, b] = [(); 2].map(|()| picks.next().unwrap_or(0) as usize % best.len());
            nodes.swap(a, b);
        }
        refine(graph, &mut nodes, count);
        if graph.cut(&nodes) < graph.cut(&best) {
            best = nodes;
        }
    }
    best
}

/// Improves a partition into `count` nodes by letting two nodes at a time trade ranks. The pairs with the
/// most traffic go first.
fn refine(graph: &Graph, nodes: &mut [u32], count: usize) {
    /// Each pass tries this many pairs for each node.
    const PAIRS_PER_NODE: usize = 6;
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
        for (_, a, b) in pairs.into_iter().take(PAIRS_PER_NODE * count) {
            let both = [&members[a][..], &members[b]].concat();
            let (pair, size) = (graph.subgraph(&both, &mut scratch), members[a].len());
            let mut sides: Vec<bool> = (0..both.len()).map(|at| at < size).collect();
            if pair.cut(&sides) > fm_refine::improve(&pair, &vec![1; both.len()], &mut sides, size) {
                [members[a], members[b]] = bisection::halves(&both, &sides);
                [a, b]
                    .into_iter()
                    .for_each(|node| members[node].iter().for_each(|&it| nodes[it as usize] = node as u32));
                (changed[a], changed[b]) = (true, true);
            }
        }
    }
}

/// Lists the vertices of each of `count` nodes.
pub(super) fn members(nodes: &[u32], count: usize) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); count];
    (0..).zip(nodes).for_each(|(vertex, &node)| members[node as usize].push(vertex));
    members
}
