//! A sparse undirected graph of ranks, in which an edge's weight is the bytes that passed in both directions.
//!
//! Vertices are numbered from 0. Placement advice partitions this graph, and pattern detection looks for a
//! grid in it.

use rankscope_model::communication::TrafficKey;

use crate::flows::Flows;

/// Stands for "no vertex".
pub(crate) const NONE: u32 = u32::MAX;
/// Weights are scaled down until their total fits in this many bits, so that no sum of them overflows.
const WEIGHT_BITS: u32 = 56;

/// A graph in compressed sparse row form. Each edge is stored at both of its ends.
#[derive(Clone)]
pub(crate) struct Graph {
    /// Where each vertex's edges start in `edges`, and last the number of edges.
    starts: Vec<usize>,
    /// Each edge's peer and weight. A vertex's edges are sorted by peer.
    edges: Vec<(u32, i64)>,
}

impl Graph {
    /// Builds the graph of the traffic that `is_wanted` accepts.
    pub(crate) fn new(flows: &Flows, is_wanted: &dyn Fn(&TrafficKey) -> bool) -> Self {
        let (mut rows, mut total) = (vec![Vec::new(); flows.ranks.len()], 0_u128);
        for vertex in 0..flows.count() {
            for (peer, _, stats) in flows.from(vertex).filter(|flow| is_wanted(flow.1)) {
                rows[vertex as usize].push((peer, stats.bytes));
                rows[peer as usize].push((vertex, stats.bytes));
                total += u128::from(stats.bytes);
            }
        }
        let shift = (total | 1).ilog2().saturating_sub(WEIGHT_BITS - 1);
        let scaled = |(peer, bytes): (u32, u64)| (peer, (bytes >> shift) as i64);
        Self::from_rows(rows.into_iter().map(|row| row.into_iter().map(scaled)))
    }

    /// Builds a graph from each vertex's peers and weights. Several edges to one peer are added up.
    pub(crate) fn from_rows<Edges: Iterator<Item = (u32, i64)>>(rows: impl Iterator<Item = Edges>) -> Self {
        let (mut graph, mut own) = (Self { starts: vec![0], edges: Vec::new() }, Vec::new());
        for row in rows {
            own.clear();
            own.extend(row);
            own.sort_unstable_by_key(|edge| edge.0);
            let peers = own.chunk_by(|a, b| a.0 == b.0);
            graph.edges.extend(peers.map(|same| (same[0].0, same.iter().map(|edge| edge.1).sum::<i64>())));
            graph.starts.push(graph.edges.len());
        }
        graph
    }

    pub(crate) fn vertices(&self) -> std::ops::Range<u32> {
        0..self.starts.len() as u32 - 1
    }

    pub(crate) fn edges(&self, vertex: u32) -> &[(u32, i64)] {
        &self.edges[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
    }

    /// Returns the number of vertices plus edges, as a measure of the work that the graph takes.
    pub(crate) fn size(&self) -> usize {
        self.starts.len() + self.edges.len()
    }

    /// Returns the subgraph of `members`, whose vertices are their indices in that list. `scratch` must hold
    /// [`NONE`] for each vertex, and is left so.
    pub(crate) fn subgraph(&self, members: &[u32], scratch: &mut [u32]) -> Self {
        (0..).zip(members).for_each(|(inner, &vertex)| scratch[vertex as usize] = inner);
        let inner =
            |&(peer, weight): &(u32, i64)| Some((scratch[peer as usize], weight)).filter(|it| it.0 != NONE);
        let graph =
            Self::from_rows(members.iter().map(|&vertex| self.edges(vertex).iter().filter_map(inner)));
        members.iter().for_each(|&vertex| scratch[vertex as usize] = NONE);
        graph
    }

    /// Returns the total weight of the edges between different parts. `parts` gives each vertex's part.
    pub(crate) fn cut<P: PartialEq>(&self, parts: &[P]) -> i64 {
        let leaving = |vertex: u32| {
            let crossing =
                self.edges(vertex).iter().filter(|edge| parts[edge.0 as usize] != parts[vertex as usize]);
            crossing.map(|edge| edge.1).sum::<i64>()
        };
        self.vertices().map(leaving).sum::<i64>() / 2
    }
}
