//! Arranges the ranks in space by their messages, for a program that gives no geometry: on the grid of its halo
//! exchange, or else as a graph of neighbours.
//!
//! A *vertex* is a rank's index among the recorded ranks.

use std::collections::VecDeque;

use rankscope_model::application::GridPosition;

use crate::flows::Flows;
use crate::graph::Graph;
use crate::process_grid::ProcessGrid;

/// A graph of more ranks, or of more neighbours for the mean rank, could not be read.
const MAX_GRAPH_RANKS: u32 = 256;
const MAX_MEAN_NEIGHBOURS: usize = 16;
/// Ranks are neighbours if they exchange this share of the bytes that either exchanges with its busiest peer.
const MIN_EDGE_SHARE: f64 = 0.01;
const ITERATIONS: usize = 60;

/// Where the ranks lie, as far as their messages show.
#[derive(Clone, Debug)]
pub enum Arrangement {
    /// Each rank's place on a grid.
    Grid(Vec<GridPosition>),
    /// A graph in the plane.
    Graph(NeighbourGraph),
}

/// The ranks in the plane, with neighbours close together.
#[derive(Clone, Debug)]
pub struct NeighbourGraph {
    /// Each rank with its position. Neighbours are about 1 apart.
    pub ranks: Vec<(u32, [f32; 2])>,
    /// The pairs of neighbours, as indices into `ranks`.
    pub edges: Vec<[usize; 2]>,
}

pub(super) fn on_grid(grid: &ProcessGrid, flows: &Flows) -> Arrangement {
    let place = |(vertex, &rank)| {
        let coords = grid.coordinates(vertex)?[..grid.dims.len()].into();
        Some(GridPosition { rank, dims: grid.dims.clone(), coords })
    };
    Arrangement::Grid((0..).zip(&flows.ranks).filter_map(place).collect())
}

/// Returns `None` if the graph would have too many ranks or edges, or no edges.
pub(super) fn as_graph(flows: &Flows) -> Option<Arrangement> {
    let graph = (3..=MAX_GRAPH_RANKS).contains(&flows.count()).then(|| Graph::new(flows, &|_| true))?;
    let heaviest = Vec::from_iter(
        graph.vertices().map(|it| graph.edges(it).iter().map(|edge| edge.1).max().unwrap_or(0)),
    );
    let neighbours = Vec::from_iter(graph.vertices().map(|vertex| {
        let least =
            |peer: u32| MIN_EDGE_SHARE * heaviest[vertex as usize].min(heaviest[peer as usize]) as f64;
        Vec::from_iter(
            graph
                .edges(vertex)
                .iter()
                .filter(|edge| edge.1 as f64 >= least(edge.0))
                .map(|edge| edge.0 as usize),
        )
    }));
    let pairs =
        neighbours.iter().enumerate().flat_map(|(own, peers)| peers.iter().map(move |&peer| [own, peer]));
    let edges = Vec::from_iter(pairs.filter(|[own, peer]| own < peer));
    (1..=MAX_MEAN_NEIGHBOURS * neighbours.len() / 2).contains(&edges.len()).then(|| {
        let ranks = flows.ranks.iter().copied().zip(positions(&hops(&neighbours))).collect();
        Arrangement::Graph(NeighbourGraph { ranks, edges })
    })
}

/// Returns the number of edges between each two vertices. Those without a path are one more apart than any others.
fn hops(neighbours: &[Vec<usize>]) -> Vec<Vec<f32>> {
    let from = |first: usize| {
        let (mut hops, mut open) = (vec![None; neighbours.len()], VecDeque::from([(first, 0_u16)]));
        while let Some((vertex, count)) = open.pop_front() {
            if hops[vertex].is_none() {
                hops[vertex] = Some(count);
                open.extend(neighbours[vertex].iter().map(|&next| (next, count + 1)));
            }
        }
        hops
    };
    let all = Vec::from_iter((0..neighbours.len()).map(from));
    let apart = all.iter().flatten().flatten().max().map_or(1, |most| most + 1);
    all.iter().map(|row| row.iter().map(|hops| hops.unwrap_or(apart).into()).collect()).collect()
}

/// Places the vertices so that their distances come close to `hops`, by stress majorisation.
fn positions(hops: &[Vec<f32>]) -> Vec<[f32; 2]> {
    let count = hops.len();
    let farthest = |distance: &dyn Fn(usize) -> f32| {
        (0..count).max_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    };
    // The first guess is the distance from the ends of two long paths. A small turn keeps like vertices apart.
    let west = farthest(&|at| hops[0][at]);
    let east = farthest(&|at| hops[west][at]);
    let north = farthest(&|at| hops[west][at].min(hops[east][at]));
    let guess = |at: usize| {
        let (sine, cosine) = (2.4 * at as f32).sin_cos();
        [(hops[west][at] - hops[east][at]) / 2.0 + 0.3 * cosine, hops[north][at] + 0.3 * sine]
    };
    let mut places = Vec::from_iter((0..count).map(guess));
    for own in (0..ITERATIONS).flat_map(|_| 0..count) {
        let (mut sum, mut weights) = ([0.0; 2], 0.0);
        for (place, &wanted) in places.iter().zip(&hops[own]).filter(|it| *it.1 > 0.0) {
            let (offset, weight) = ([0, 1].map(|axis| places[own][axis] - place[axis]), wanted.powi(-2));
            let stretch = wanted / (offset[0].powi(2) + offset[1].powi(2)).sqrt().max(1e-3);
            (sum, weights) = (
                [0, 1].map(|axis| sum[axis] + weight * (place[axis] + stretch * offset[axis])),
                weights + weight,
            );
        }
        places[own] = sum.map(|sum| sum / weights);
    }
    places
}
