//! Ranks on a grid are shared out in boxes: slabs along the first axis, bars along the next, and so on.

use std::ops::Range;

use crate::graph::Graph;
use crate::lattice::{Halo, Lattice};

/// How many of the shapes that promise most are tried.
const TRIED: usize = 4;
/// What the steps in the walls add, where boxes do not fill the grid evenly.
const RAGGED: f64 = 1.1;

/// Each vertex's node.
pub fn best(graph: &Graph, halo: &Halo, sizes: &[usize]) -> Option<Vec<u32>> {
    let (dims, count, planes) = (&halo.lattice.dims, sizes.len() as u32, plane_weights(graph, halo));
    let promise = |parts: &Vec<u32>| {
        let bars: u32 = parts.iter().product();
        let along = parts.iter().map(|&parts| f64::from(parts)).chain([f64::from(count) / f64::from(bars)]);
        let (mut weight, mut is_even) = (0.0, true);
        for (axis, parts) in along.enumerate() {
            let wraps = halo.periodic[axis] == Some(true) && parts > 1.0;
            weight += planes[axis] * if wraps { parts } else { parts - 1.0 };
            is_even &= f64::from(dims[axis]) % parts == 0.0 && parts.fract() == 0.0;
        }
        let fits = count <= bars.saturating_mul(dims[parts.len()]);
        fits.then_some(if is_even { weight } else { weight * RAGGED })
    };
    let mut shapes = vec![Vec::new()];
    for &dim in &dims[..dims.len() - 1] {
        let longer = |parts: Vec<u32>| {
            (1..=dim.min(count / parts.iter().product::<u32>()))
                .map(move |next| [&parts[..], &[next]].concat())
        };
        shapes = shapes.into_iter().flat_map(longer).collect();
    }
    let mut shapes: Vec<_> = shapes.into_iter().filter_map(|parts| Some((promise(&parts)?, parts))).collect();
    shapes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tiled = shapes.iter().take(TRIED).map(|(_, parts)| {
        let mut order: Vec<u32> = graph.vertices().collect();
        arrange(&halo.lattice, &mut order, (sizes, 0..sizes.len()), parts, 0);
        let seats = (0..).zip(sizes).flat_map(|(node, &size)| std::iter::repeat_n(node, size));
        let mut nodes = vec![0; order.len()];
        order.into_iter().zip(seats).for_each(|(vertex, node)| nodes[vertex as usize] = node);
        nodes
    });
    tiled.min_by_key(|nodes| graph.cut(nodes))
}

/// Orders the vertices so that these nodes can take theirs in turn. Those outside the grid go last.
fn arrange(
    lattice: &Lattice,
    vertices: &mut [u32],
    (sizes, nodes): (&[usize], Range<usize>),
    parts: &[u32],
    axis: usize,
) {
    vertices.sort_by_cached_key(|&vertex| {
        lattice.coordinates(vertex).map_or((u32::MAX, None), |at| (at[axis], Some(at)))
    });
    let Some(&groups) = parts.get(axis) else { return };
    let (mut rest, edge) = (vertices, |group: usize| nodes.start + group * nodes.len() / groups as usize);
    for own in (0..groups as usize).map(|group| edge(group)..edge(group + 1)) {
        let slab;
        (slab, rest) = rest.split_at_mut(sizes[own.clone()].iter().sum());
        arrange(lattice, slab, (sizes, own), parts, axis + 1);
    }
}

/// The mean weight that a plane across each axis cuts.
fn plane_weights(graph: &Graph, halo: &Halo) -> Vec<f64> {
    let places: Vec<_> = graph.vertices().map(|vertex| halo.lattice.coordinates(vertex)).collect();
    let mut sums = vec![0.0; halo.periodic.len()];
    for (own, vertex) in places.iter().zip(0..) {
        for &(peer, weight) in graph.edges(vertex) {
            let Some((own, other)) = own.as_ref().zip(places[peer as usize].as_ref()) else { continue };
            (0..sums.len())
                .filter(|&axis| own[axis] < other[axis])
                .for_each(|axis| sums[axis] += weight as f64);
        }
    }
    let planes = halo
        .lattice
        .dims
        .iter()
        .zip(&halo.periodic)
        .map(|(dim, &wraps)| dim - u32::from(wraps != Some(true)));
    sums.into_iter().zip(planes).map(|(sum, planes)| sum / f64::from(planes)).collect()
}
