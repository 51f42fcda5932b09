//! Improves a split of a graph in two, by the method of Fiduccia and Mattheyses.
//!
//! In each pass, vertices change sides one at a time, best first and even at a loss. The best state on the
//! way is kept.

use std::collections::BinaryHeap;

use crate::graph::Graph;

/// Later passes gain little, so there are at most this many.
const MAX_PASSES: usize = 8;

/// Changes `sides` to lower the cut, and to bring the sum of `sizes` on the `true` side to `wanted`. That sum
/// is exact if all sizes are 1. Returns the weight of the cut.
pub(super) fn improve(graph: &Graph, sizes: &[u32], sides: &mut [bool], wanted: usize) -> i64 {
    let mut cut = graph.cut(sides);
    for _ in 0..MAX_PASSES {
        if !pass(graph, sizes, sides, wanted, &mut cut) {
            break;
        }
    }
    cut
}

/// Makes one pass, and updates `cut`. Returns whether it changed anything.
fn pass(graph: &Graph, sizes: &[u32], sides: &mut [bool], wanted: usize, cut: &mut i64) -> bool {
    let slack = sizes.iter().max().map_or(0, |&largest| i64::from(largest) - 1);
    let taken = sizes.iter().zip(&*sides).filter(|it| *it.1).map(|it| i64::from(*it.0));
    let mut excess = taken.sum::<i64>() - wanted as i64;
    // A vertex's gain is how much the cut would fall if it changed sides.
    let gain = |vertex: u32| {
        let signed = |&(peer, weight): &(u32, i64)| {
            if sides[peer as usize] == sides[vertex as usize] { -weight } else { weight }
        };
        graph.edges(vertex).iter().map(signed).sum()
    };
    let mut gains: Vec<i64> = graph.vertices().map(gain).collect();
    // Among equal gains, the most recently updated comes first, so that a whole row of a grid changes sides
    // together.
    let mut queues = [false, true].map(|side| {
        let own = graph.vertices().filter(|&vertex| sides[vertex as usize] == side);
        own.map(|vertex| (gains[vertex as usize], 0, vertex)).collect::<BinaryHeap<_>>()
    });
    let (mut moved, mut is_moved) = (Vec::new(), vec![false; sides.len()]);
    // States are compared by their error in size first, and then by their cut.
    let score = |excess: i64, cut: i64| ((excess.abs() - slack).max(0), cut);
    let (mut best, mut kept) = (score(excess, *cut), 0);
    // The pass ends after this many moves without a better state.
    let max_fruitless_moves = (sides.len() / 4).clamp(24, 2000);
    while moved.len() < kept + max_fruitless_moves {
        // Entries are not removed when a gain changes, so stale ones are dropped here.
        for queue in &mut queues {
            while queue
                .peek()
                .is_some_and(|&(gain, _, it)| is_moved[it as usize] || gain != gains[it as usize])
            {
                queue.pop();
            }
        }
        let from = if excess.abs() > slack { excess > 0 } else { queues[1].peek() > queues[0].peek() };
        let Some((gain, _, vertex)) = queues[usize::from(from)].pop() else { break };
        (sides[vertex as usize], is_moved[vertex as usize]) = (!from, true);
        moved.push(vertex);
        *cut -= gain;
        excess += i64::from(sizes[vertex as usize]) * if from { -1 } else { 1 };
        for &(peer, weight) in graph.edges(vertex).iter().filter(|edge| !is_moved[edge.0 as usize]) {
            let (side, gain) = (sides[peer as usize], &mut gains[peer as usize]);
            *gain += if side == from { 2 * weight } else { -2 * weight };
            queues[usize::from(side)].push((*gain, moved.len() as u32, peer));
        }
        if score(excess, *cut) < best {
            (best, kept) = (score(excess, *cut), moved.len());
        }
    }
    moved[kept..].iter().for_each(|&vertex| sides[vertex as usize] ^= true);
    *cut = best.1;
    kept > 0
}
