//! Finds a grid in a graph, whatever the order of its vertices.
//!
//! Two edges that meet lie along different axes exactly if they are two sides of a square. That gives the
//! axes through one corner, and every other place completes a square.

use std::collections::BTreeSet;

use super::{Lattice, MOST_AXES};
use crate::graph::{Graph, NONE};

/// Corners and stray messages are lighter than faces, so more and more of the light edges are left out.
pub fn lattices(graph: &Graph) -> impl Iterator<Item = Lattice> {
    let weights = graph.vertices().flat_map(|vertex| graph.edges(vertex)).filter(|edge| edge.1 > 0);
    let powers: BTreeSet<u32> = weights.map(|edge| edge.1.ilog2()).collect();
    powers.into_iter().filter_map(|power| {
        let heavy = |vertex| graph.edges(vertex).iter().copied().filter(move |edge| edge.1 >= 1 << power);
        let is_sparse = graph.vertices().all(|vertex| heavy(vertex).count() <= 2 * MOST_AXES);
        is_sparse.then(|| lattice(&Graph::from_rows(graph.vertices().map(heavy))))?
    })
}

fn lattice(graph: &Graph) -> Option<Lattice> {
    let members = || graph.vertices().filter(|&vertex| !graph.edges(vertex).is_empty());
    let (corner, size) = (members().min_by_key(|&vertex| graph.edges(vertex).len())?, members().count());
    let axes = axes(graph, corner)?;
    let product = axes.iter().try_fold(1_usize, |product, line| product.checked_mul(line.len()))?;
    if product != size || 2 * size <= graph.vertices().len() || axes.len() > MOST_AXES {
        return None;
    }
    let strides: Vec<usize> =
        (1..=axes.len()).map(|next| axes[next..].iter().map(Vec::len).product()).collect();
    let (mut vertices, mut places) = (Vec::with_capacity(size), vec![NONE; graph.vertices().len()]);
    for place in 0..size {
        let along = |axis: usize| place / strides[axis] % axes[axis].len();
        let mut begun = (0..axes.len()).filter(|&axis| along(axis) > 0);
        let vertex = match (begun.next(), begun.next()) {
            (Some(a), Some(b)) => {
                let [a, b, both] =
                    [strides[a], strides[b], strides[a] + strides[b]].map(|back| vertices[place - back]);
                fourth(graph, a, both, b)?
            }
            (Some(axis), None) => axes[axis][along(axis)],
            _ => corner,
        };
        if std::mem::replace(&mut places[vertex as usize], place as u32) != NONE {
            return None;
        }
        vertices.push(vertex);
    }
    Some(Lattice { dims: axes.iter().map(|line| line.len() as u32).collect(), places })
}

/// The vertices along each axis, from the corner.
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
            && let Some(next) = straight_on(graph, before, last).filter(|&next| next != corner)
        {
            line.push(next);
            if line.len() > graph.vertices().len() {
                return None;
            }
        }
        axes.push(line);
    }
    // A circle of four is a square, and so looks like two axes of two.
    let wants_circles = any_wraps || axes.len() > 3;
    let (short, mut axes): (Vec<_>, Vec<_>) =
        axes.into_iter().partition(|line| wants_circles && line.len() == 2);
    for two in short.chunks(2) {
        axes.push(match two {
            [a, b] => vec![corner, a[1], fourth(graph, a[1], corner, b[1])?, b[1]],
            _ => two[0].clone(),
        });
    }
    axes.sort_by_key(|line| std::cmp::Reverse(line.len()));
    Some(axes)
}

fn straight_on(graph: &Graph, before: u32, last: u32) -> Option<u32> {
    let mut peers = graph.edges(last).iter().map(|edge| edge.0);
    peers.find(|&next| next != before && fourth(graph, before, last, next).is_none())
}

/// The vertex that makes a square of the path through these three.
fn fourth(graph: &Graph, first: u32, middle: u32, last: u32) -> Option<u32> {
    let mut peers = graph.edges(first).iter().map(|edge| edge.0);
    peers.find(|&peer| peer != middle && graph.edges(last).iter().any(|edge| edge.0 == peer))
}
