//! A sparse graph of ranks, whose edges weigh what passed between their ends in both directions.

use rankscope_model::communication::TrafficKey;

use crate::flows::Flows;

pub const NONE: u32 = u32::MAX;
/// All edges together stay below two to this power, so that no sum of them overflows.
const WEIGHT_BITS: u32 = 56;

#[derive(Clone)]
pub struct Graph {
    starts: Vec<usize>,
    /// Each vertex's peers in rising order, and the weights.
    edges: Vec<(u32, i64)>,
}

impl Graph {
    /// Weighed by bytes.
    pub fn of(flows: &Flows, is_wanted: &dyn Fn(&TrafficKey) -> bool) -> Self {
        let (mut rows, mut total) = (vec![Vec::new(); flows.ranks.len()], 0_u128);
        for vertex in 0..flows.count() {
            for (peer, _, volume) in flows.from(vertex).filter(|flow| is_wanted(flow.1)) {
                rows[vertex as usize].push((peer, volume.bytes));
                rows[peer as usize].push((vertex, volume.bytes));
                total += u128::from(volume.bytes);
            }
        }
        let shift = (total | 1).ilog2().saturating_sub(WEIGHT_BITS - 1);
        let scaled = |(peer, bytes): (u32, u64)| (peer, (bytes >> shift) as i64);
        Self::from_rows(rows.into_iter().map(|row| row.into_iter().map(scaled)))
    }

    /// Edges to one peer add up.
    pub fn from_rows<Row: Iterator<Item = (u32, i64)>>(rows: impl Iterator<Item = Row>) -> Self {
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

    pub fn vertices(&self) -> std::ops::Range<u32> {
        0..self.starts.len() as u32 - 1
    }

    pub fn edges(&self, vertex: u32) -> &[(u32, i64)] {
        &self.edges[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
    }

    /// Vertices and edges together.
    pub fn size(&self) -> usize {
        self.starts.len() + self.edges.len()
    }

    /// The graph among `members` alone. `scratch` has [`NONE`] for each vertex, before and after.
    pub fn among(&self, members: &[u32], scratch: &mut [u32]) -> Self {
        (0..).zip(members).for_each(|(inner, &vertex)| scratch[vertex as usize] = inner);
        let inner =
            |&(peer, weight): &(u32, i64)| Some((scratch[peer as usize], weight)).filter(|it| it.0 != NONE);
        let graph =
            Self::from_rows(members.iter().map(|&vertex| self.edges(vertex).iter().filter_map(inner)));
        members.iter().for_each(|&vertex| scratch[vertex as usize] = NONE);
        graph
    }

    /// The weight of the edges between different parts.
    pub fn cut<Part: PartialEq>(&self, parts: &[Part]) -> i64 {
        let leaving = |vertex: u32| {
            let apart =
                self.edges(vertex).iter().filter(|edge| parts[edge.0 as usize] != parts[vertex as usize]);
            apart.map(|edge| edge.1).sum::<i64>()
        };
        self.vertices().map(leaving).sum::<i64>() / 2
    }
}
