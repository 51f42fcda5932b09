//! A view of the traffic between pairs of ranks, which copies none of it. Patterns and placement read it.
//!
//! The recorded ranks may have gaps, so they are numbered from 0 in ascending order, and such a number is a
//! *vertex*. A *flow* is what one rank sent to one other from one call site and task. A task is a named,
//! timed region of the application. A slice is a range of steps, with each rank's measurements summed over
//! it.

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::Symbol;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// Checks that would be slow on every rank look at this many. It is prime, so that the sample does not fall
/// into step with the rows of a grid.
const SAMPLE_SIZE: u32 = 509;

/// The flows of all ranks in a range of steps.
pub(crate) struct Flows<'a> {
    /// The rank of each vertex.
    pub ranks: Vec<u32>,
    /// The data of each vertex, or `None` if it has none in these steps.
    rank_data: Vec<Option<&'a FrameData>>,
    /// Whether collective traffic to single ranks counts as flows.
    has_neighbourhood_collectives: bool,
}

/// Returns whether the program calls `MPI_Neighbor_all*` or `MPI_Ineighbor_all*`. These go from rank to rank,
/// while other collectives take routes that the MPI library chooses. The two are not told apart in the data,
/// so in such a program all collective traffic to single ranks counts, even that of a gather.
pub(crate) fn has_neighbourhood_collectives(run: &Run) -> bool {
    run.symbols
        .all()
        .iter()
        .any(|symbol| matches!(symbol, Symbol::Function(name) if name.contains("eighbor_all")))
}

impl<'a> Flows<'a> {
    pub(crate) fn new(run: &Run, slice: &'a Slice) -> Self {
        Self {
            ranks: run.ranks.keys().copied().collect(),
            rank_data: run.ranks.keys().map(|rank| slice.ranks.get(rank).map(AsRef::as_ref)).collect(),
            has_neighbourhood_collectives: has_neighbourhood_collectives(run),
        }
    }

    /// Returns the number of vertices.
    pub(crate) fn count(&self) -> u32 {
        self.ranks.len() as u32
    }

    /// Returns an upper bound on the number of flows.
    pub(crate) fn links(&self) -> usize {
        self.rank_data.iter().flatten().map(|data| data.traffic.len()).sum()
    }

    pub(crate) fn data(&self, vertex: u32) -> Option<&'a FrameData> {
        self.rank_data[vertex as usize]
    }

    /// Returns the vertex of a rank, or `None` if the rank was not recorded.
    pub(crate) fn vertex(&self, rank: u32) -> Option<u32> {
        match self.ranks.get(rank as usize) {
            Some(&same) if same == rank => Some(rank),
            _ => self.ranks.binary_search(&rank).ok().map(|at| at as u32),
        }
    }

    /// Returns what a vertex sent to each other one, or fetched from it with one-sided calls. Each item has
    /// the peer's vertex. The flows of one kind to one peer are adjacent.
    pub(crate) fn from(&self, vertex: u32) -> impl Iterator<Item = (u32, &'a TrafficKey, &'a TrafficStats)> {
        let links = self.data(vertex).into_iter().flat_map(|data| data.traffic.iter());
        links.filter_map(move |(link, stats)| {
            let peer = match (link.kind, link.peer) {
                (TrafficKind::Collective, _) if !self.has_neighbourhood_collectives => return None,
                (_, Peer::To(peer)) | (TrafficKind::OneSided, Peer::From(peer)) => self.vertex(peer)?,
                _ => return None,
            };
            (peer != vertex && stats.messages > 0).then_some((peer, link, stats))
        })
    }

    /// Returns evenly spaced vertices that have data, the first and last included. The middle one comes
    /// first, as it is the least likely to lie on a boundary.
    pub(crate) fn sample(&self) -> Vec<u32> {
        let (last, gaps) =
            (u64::from(self.count().saturating_sub(1)), u64::from(self.count().min(SAMPLE_SIZE)).max(2) - 1);
        let mut sample: Vec<u32> = (0..=gaps).map(|at| (at * last / gaps) as u32).collect();
        sample.dedup();
        sample.retain(|&vertex| vertex < self.count() && self.data(vertex).is_some());
        let half = sample.len() / 2;
        sample.rotate_left(half);
        sample
    }
}
