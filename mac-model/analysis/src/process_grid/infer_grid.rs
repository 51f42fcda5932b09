//! Finds a grid in a graph of traffic between ranks, whatever the order of the ranks.
//!
//! Two edges that meet lie along different axes exactly if they are two sides of a square. That gives the
//! lines along each axis through one corner. Every other vertex is then found by completing a square.

use std::collections::BTreeSet;

use super::grid::{MAX_AXES, ProcessGrid};
use crate::graph::{Graph, NONE};

/// Returns candidate grids. Corner exchanges and stray messages are lighter than face exchanges, so each
/// candidate leaves out more of the light edges.
pub(super) fn candidates(graph: &Graph) -> impl Iterator<Item = ProcessGrid> {
    let weights = graph.vertices().flat_map(|vertex| graph.edges(vertex)).filter(|edge| edge.1 > 0);
    let powers: BTreeSet<u32> = weights.map(|edge| edge.1.ilog2()).collect();
    powers.into_iter().filter_map(|power| {
        let heavy = |vertex| graph.edges(vertex).iter().copied().filter(move |edge| edge.1 >= 1 << power);
        let is_sparse = graph.vertices().all(|vertex| heavy(vertex).count() <= 2 * MAX_AXES);
        is_sparse.then(|| grid_from_edges(&Graph::from_rows(graph.vertices().map(heavy))))?
    })
}

/// Returns the grid that the edges form, if it holds all connected vertices and those are more than half of
/// all.
fn grid_from_edges(graph: &Graph) -> Option<ProcessGrid> {
    let members = || graph.vertices().filter(|&vertex| !graph.edges(vertex).is_empty());
    let (corner, size) = (members().min_by_key(|&vertex| graph.edges(vertex).len())?, members().count());
    let axes = axes(graph, corner)?;
    let product = axes.iter().try_fold(1_usize, |product, line| product.checked_mul(line.len()))?;
    if product != size || 2 * size <= graph.vertices().len() || axes.len() > MAX_AXES {
        return None;
    }
    let strides: Vec<usize> =
        (1..=axes.len()).map(|next| axes[next..].iter().map(Vec::len).product()).collect();
    let (mut vertices, mut positions) = (Vec::with_capacity(size), vec![NONE; graph.vertices().len()]);
    for position in 0..size {
        let along = |axis: usize| position / strides[axis] % axes[axis].len();
        // A position off the axes completes a square with three earlier positions.
        let mut nonzero_axes = (0..axes.len()).filter(|&axis| along(axis) > 0);
        let vertex = match (nonzero_axes.next(), nonzero_axes.next()) {
            (Some(a), Some(b)) => {
                let [a, b, both] =
                    [strides[a], strides[b], strides[a] + strides[b]].map(|back| vertices[position - back]);
                fourth_corner(graph, a, both, b)?
            }
            (Some(axis), None) => axes[axis][along(axis)],
            _ => corner,
        };
        if std::mem::replace(&mut positions[vertex as usize], position as u32) != NONE {
            return None;
        }
        vertices.push(vertex);
    }
    Some(ProcessGrid { dims: axes.iter().map(|line| line.len() as u32).collect(), positions })
}

/// Returns the vertices along each axis, starting at `corner`, with the longest axis first.
fn axes(graph: &Graph, corner: u32) -> Option<Vec<Vec<u32>>> {
    let mut firsts = graph.edges(corner).to_vec();
    firsts.sort_by_key(|edge| edge.1);
    let (mut axes, mut any_wraps): (Vec<Vec<u32>>, _) = (Vec::new(), false);
    for (first, _) in firsts {
        if axes.iter().any(|line| line.last() == Some(&first)) {
            any_wraps = true;
            continue;
        }
        let mut line = vec![corner, first];
        while let [.., before, last] = line[..]
            && let Some(next) = next_in_line(graph, before, last).filter(|&next| next != corner)
        {
            line.push(next);
            if line.len() > graph.vertices().len() {
                return None;
            }
        }
        axes.push(line);
    }
    // A periodic axis of four is a square, and so looks like two axes of two. Such pairs are joined if
    // another axis is periodic, or if there would be more than three axes.
    let joins_short_axes = any_wraps || axes.len() > 3;
    let (short, mut axes): (Vec<_>, Vec<_>) =
        axes.into_iter().partition(|line| joins_short_axes && line.len() == 2);
    for two in short.chunks(2) {
        axes.push(match two {
            [a, b] => vec![corner, a[1], fourth_corner(graph, a[1], corner, b[1])?, b[1]],
            _ => two[0].clone(),
        });
    }
    axes.sort_by_key(|line| std::cmp::Reverse(line.len()));
    Some(axes)
}

/// Returns the vertex that continues the line from `before` through `last`.
fn next_in_line(graph: &Graph, before: u32, last: u32) -> Option<u32> {
    let mut peers = graph.edges(last).iter().map(|edge| edge.0);
    peers.find(|&next| next != before && fourth_corner(graph, before, last, next).is_none())
}

/// Returns the vertex that closes the path through these three into a square.
fn fourth_corner(graph: &Graph, first: u32, middle: u32, last: u32) -> Option<u32> {
    let mut peers = graph.edges(first).iter().map(|edge| edge.0);
    peers.find(|&peer| peer != middle && graph.edges(last).iter().any(|edge| edge.0 == peer))
}
