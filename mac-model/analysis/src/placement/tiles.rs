//! Partitions ranks on a grid into boxes, one for each node: slabs along the first axis, bars along the next,
//! and so on.
//!
//! A *shape* lists the number of pieces along each axis but the last, which takes the remaining factor. A
//! *vertex* is a rank's index among the recorded ranks.

use std::ops::Range;

use crate::graph::Graph;
use crate::process_grid::{Halo, ProcessGrid};

/// This many shapes, those with the least estimated cut, are built and measured.
const SHAPES_TRIED: usize = 4;
/// The estimated cut grows by this factor if the boxes do not divide the grid evenly, as the boundaries
/// between them are then not flat.
const UNEVEN_PENALTY: f64 = 1.1;

/// Returns each vertex's node under the best shape, or `None` if no shape fits. `sizes` has each node's
/// number of ranks.
pub(super) fn best(graph: &Graph, halo: &Halo, sizes: &[usize]) -> Option<Vec<u32>> {
    let (dims, count, planes) = (&halo.grid.dims, sizes.len() as u32, plane_weights(graph, halo));
    let estimated_cut = |parts: &Vec<u32>| {
        let bars: u32 = parts.iter().product();
        let along = parts.iter().map(|&parts| f64::from(parts)).chain([f64::from(count) / f64::from(bars)]);
        let (mut weight, mut is_even) = (0.0, true);
        for (axis, parts) in along.enumerate() {
            let wraps = halo.periodic[axis] == Some(true) && parts > 1.0;
            weight += planes[axis] * if wraps { parts } else { parts - 1.0 };
            is_even &= f64::from(dims[axis]) % parts == 0.0 && parts.fract() == 0.0;
        }
        let fits = count <= bars.saturating_mul(dims[parts.len()]);
        fits.then_some(if is_even { weight } else { weight * UNEVEN_PENALTY })
    };
    let mut shapes = vec![Vec::new()];
    for &dim in &dims[..dims.len() - 1] {
        let longer = |parts: Vec<u32>| {
            (1..=dim.min(count / parts.iter().product::<u32>()))
                .map(move |next| [&parts[..], &[next]].concat())
        };
        shapes = shapes.into_iter().flat_map(longer).collect();
    }
    let mut shapes: Vec<_> =
        shapes.into_iter().filter_map(|parts| Some((estimated_cut(&parts)?, parts))).collect();
    shapes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tiled = shapes.iter().take(SHAPES_TRIED).map(|(_, parts)| {
        let mut order: Vec<u32> = graph.vertices().collect();
        arrange(&halo.grid, &mut order, (sizes, 0..sizes.len()), parts, 0);
        let node_of_slot = (0..).zip(sizes).flat_map(|(node, &size)| std::iter::repeat_n(node, size));
        let mut nodes = vec![0; order.len()];
        order.into_iter().zip(node_of_slot).for_each(|(vertex, node)| nodes[vertex as usize] = node);
        nodes
    });
    tiled.min_by_key(|nodes| graph.cut(nodes))
}

/// Sorts the vertices so that the nodes in `nodes` can take consecutive ranges of them. Vertices outside the
/// grid go last.
fn arrange(
    grid: &ProcessGrid,
    vertices: &mut [u32],
    (sizes, nodes): (&[usize], Range<usize>),
    parts: &[u32],
    axis: usize,
) {
    vertices.sort_by_cached_key(|&vertex| {
        grid.coordinates(vertex).map_or((u32::MAX, None), |at| (at[axis], Some(at)))
    });
    let Some(&groups) = parts.get(axis) else { return };
    let (mut rest, edge) = (vertices, |group: usize| nodes.start + group * nodes.len() / groups as usize);
    for own in (0..groups as usize).map(|group| edge(group)..edge(group + 1)) {
        let slab;
        (slab, rest) = rest.split_at_mut(sizes[own.clone()].iter().sum());
        arrange(grid, slab, (sizes, own), parts, axis + 1);
    }
}

/// Returns for each axis the mean weight of the edges that a plane across it cuts.
fn plane_weights(graph: &Graph, halo: &Halo) -> Vec<f64> {
    let positions: Vec<_> = graph.vertices().map(|vertex| halo.grid.coordinates(vertex)).collect();
    let mut sums = vec![0.0; halo.periodic.len()];
    for (own, vertex) in positions.iter().zip(0..) {
        for &(peer, weight) in graph.edges(vertex) {
            let Some((own, other)) = own.as_ref().zip(positions[peer as usize].as_ref()) else { continue };
            (0..sums.len())
                .filter(|&axis| own[axis] < other[axis])
                .for_each(|axis| sums[axis] += weight as f64);
        }
    }
    let planes =
        halo.grid.dims.iter().zip(&halo.periodic).map(|(dim, &wraps)| dim - u32::from(wraps != Some(true)));
    sums.into_iter().zip(planes).map(|(sum, planes)| sum / f64::from(planes)).collect()
}
