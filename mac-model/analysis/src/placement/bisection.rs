//! Partitions any graph into parts of exact sizes, by recursive multilevel bisection.
//!
//! Each cut is found in a coarse copy of the graph, in which pairs of vertices are merged, and is refined on
//! the way back to the full graph. On shuffled stencils, this cuts about a tenth more bytes than ideal tiles
//! do.

use std::ops::Range;

use super::fm_refine::improve;
use crate::graph::{Graph, NONE};

/// A graph with at most this many vertices is cut without coarsening it further.
const COARSEST: usize = 24;
/// The cut of the coarsest graph is grown from this many different vertices, and the best is kept.
const SEEDS: usize = 4;

/// Returns how many attempts to make, from 1 to 4. A larger graph gets fewer, to bound the time.
pub(super) fn tries(graph: &Graph) -> usize {
    (400_000 / graph.size()).clamp(1, 4)
}

/// Returns each vertex's part. Part `i` gets `sizes[i]` vertices.
pub(super) fn partition(graph: &Graph, sizes: &[usize]) -> Vec<u32> {
    let mut parts = vec![0; graph.vertices().len()];
    divide(graph, &graph.vertices().collect::<Vec<_>>(), (sizes, 0..sizes.len()), tries(graph), &mut parts);
    parts
}

/// Shares the vertices of a subgraph among the parts in `own`, and writes the result to `parts`. `global_ids`
/// gives each vertex's number in the whole graph.
fn divide(
    graph: &Graph,
    global_ids: &[u32],
    (sizes, own): (&[usize], Range<usize>),
    tries: usize,
    parts: &mut [u32],
) {
    if own.len() < 2 {
        return global_ids.iter().for_each(|&id| parts[id as usize] = own.start as u32);
    }
    // Nine parts are split into three and six rather than four and five, so that the cut of a grid can be
    // straight.
    let factor = [2, 3, 5, 7].into_iter().find(|&factor| own.len().is_multiple_of(factor)).unwrap_or(2);
    let middle = own.start + own.len() * (factor / 2) / factor;
    let (wanted, ones) = (sizes[own.start..middle].iter().sum(), vec![1; global_ids.len()]);
    let Some((_, sides)) = (0..tries).map(|attempt| bisect(graph, &ones, wanted, attempt)).min() else {
        return;
    };
    let mut scratch = vec![NONE; global_ids.len()];
    let halves = halves(&graph.vertices().collect::<Vec<_>>(), &sides);
    for (members, own) in halves.iter().zip([own.start..middle, middle..own.end]) {
        let global_ids: Vec<u32> = members.iter().map(|&vertex| global_ids[vertex as usize]).collect();
        divide(&graph.subgraph(members, &mut scratch), &global_ids, (sizes, own), tries, parts);
    }
}

/// Returns the vertices on the `true` side, and those on the `false` side.
pub(super) fn halves(vertices: &[u32], sides: &[bool]) -> [Vec<u32>; 2] {
    [true, false].map(|side| vertices.iter().zip(sides).filter(|it| *it.1 == side).map(|it| *it.0).collect())
}

/// Splits a graph so that the `sizes` on the `true` side add up to about `wanted`. Returns the weight of the
/// cut, and each vertex's side. Each `attempt` makes different arbitrary choices.
fn bisect(graph: &Graph, sizes: &[u32], wanted: usize, attempt: usize) -> (i64, Vec<bool>) {
    let improved = |mut sides: Vec<bool>| (improve(graph, sizes, &mut sides, wanted), sides);
    let groups = if sizes.len() > COARSEST { match_pairs(graph, sizes, attempt) } else { Vec::new() };
    // Coarsening stops when the graph is small, or would shrink by less than a tenth.
    if groups.is_empty() || groups.len() > sizes.len() * 9 / 10 {
        let seeds = (0..SEEDS).map(|seed| (seed * sizes.len() / SEEDS + attempt) % sizes.len());
        let grown = seeds.map(|seed| improved((0..sizes.len()).map(|vertex| vertex == seed).collect()));
        return grown.min().unwrap_or_default();
    }
    let members = |group: [u32; 2]| group.into_iter().filter(|&vertex| vertex != NONE);
    let mut group_of = vec![0; sizes.len()];
    (0..)
        .zip(&groups)
        .for_each(|(index, &group)| members(group).for_each(|it| group_of[it as usize] = index));
    let group_of = &group_of;
    let row = |(index, &group): (u32, &[u32; 2])| {
        let edges = members(group).flat_map(|vertex| graph.edges(vertex));
        edges.map(|&(peer, weight)| (group_of[peer as usize], weight)).filter(move |edge| edge.0 != index)
    };
    let coarse = Graph::from_rows((0..).zip(&groups).map(row));
    let sums: Vec<u32> =
        groups.iter().map(|&group| members(group).map(|it| sizes[it as usize]).sum()).collect();
    let (_, sides) = bisect(&coarse, &sums, wanted, attempt);
    improved(group_of.iter().map(|&group| sides[group as usize]).collect())
}

/// Matches each vertex with the unmatched peer that has the heaviest edge relative to its size. A vertex that
/// is left over is paired with [`NONE`].
fn match_pairs(graph: &Graph, sizes: &[u32], attempt: usize) -> Vec<[u32; 2]> {
    let mut order: Vec<u32> = graph.vertices().collect();
    let multiplier = 0x9e37_79b1_u32.wrapping_pow(attempt as u32);
    order.sort_unstable_by_key(|&vertex| (sizes[vertex as usize], vertex.wrapping_mul(multiplier)));
    let (mut groups, mut is_taken) = (Vec::new(), vec![false; sizes.len()]);
    for vertex in order {
        if std::mem::replace(&mut is_taken[vertex as usize], true) {
            continue;
        }
        let free = graph.edges(vertex).iter().filter(|edge| !is_taken[edge.0 as usize]);
        let mate = free
            .max_by_key(|&&(peer, weight)| weight * 16 / i64::from(sizes[peer as usize]))
            .map(|edge| edge.0);
        mate.inspect(|&mate| is_taken[mate as usize] = true);
        groups.push([vertex, mate.unwrap_or(NONE)]);
    }
    groups
}
