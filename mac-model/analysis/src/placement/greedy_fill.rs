//! Partitions a graph by filling one part after the other, each with the vertices that are most strongly
//! connected to it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::graph::Graph;

/// Returns each vertex's part; part `i` gets `sizes[i]` vertices. A part starts at the vertex with the least
/// weight to unassigned vertices, so that few isolated ones remain at the end.
pub(super) fn partition(graph: &Graph, sizes: &[usize]) -> Vec<u32> {
    let edges = |vertex| graph.edges(vertex).iter().map(|&(peer, weight)| (peer, weight as u64));
    let mut left: Vec<u64> = graph.vertices().map(|vertex| edges(vertex).map(|edge| edge.1).sum()).collect();
    let mut seeds: BinaryHeap<_> = left.iter().copied().zip(0_u32..).map(Reverse).collect();
    let (mut parts, mut taken) = (vec![0; left.len()], vec![false; left.len()]);
    for (part, mut room) in (0..).zip(sizes.iter().copied()) {
        while room > 0
            && let Some(Reverse((_, seed))) = seeds.pop()
        {
            for vertex in fill(seed, room, &mut taken, edges) {
                (parts[vertex as usize], room) = (part, room - 1);
                for (peer, weight) in edges(vertex).filter(|edge| !taken[edge.0 as usize]) {
                    left[peer as usize] -= weight;
                    seeds.push(Reverse((left[peer as usize], peer)));
                }
            }
        }
    }
    parts
}

/// Grows a set of up to `size` vertices from `seed`, marks them in `taken`, and returns them in ascending
/// order. The vertex with the most weight to the set is added next. Among equals the first seen wins, which
/// keeps the set compact.
pub(super) fn fill<Edges: Iterator<Item = (u32, u64)>>(
    seed: u32,
    size: usize,
    taken: &mut [bool],
    edges: impl Fn(u32) -> Edges,
) -> Vec<u32> {
    let mut priorities: FxHashMap<u32, (u64, Reverse<usize>)> = FxHashMap::default();
    let (mut members, mut queue) = (Vec::new(), BinaryHeap::from([((0, Reverse(0)), seed)]));
    while members.len() < size
        && let Some((_, vertex)) = queue.pop()
    {
        if std::mem::replace(&mut taken[vertex as usize], true) {
            continue;
        }
        members.push(vertex);
        for (peer, weight) in edges(vertex).filter(|edge| !taken[edge.0 as usize]) {
            let seen = priorities.len();
            let priority = priorities.entry(peer).or_insert((0, Reverse(seen)));
            priority.0 = priority.0.saturating_add(weight);
            queue.push((*priority, peer));
        }
    }
    members.sort_unstable();
    members
}
