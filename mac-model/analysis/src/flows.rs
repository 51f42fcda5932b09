//! The traffic between pairs of ranks, read where it lies.
//!
//! Ranks are numbered from 0 in rising order, and such a number is a *vertex*.

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::Symbol;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// How many ranks stand for all, where a look at each would be slow.
const SAMPLE: u32 = 509;

pub struct Flows<'a> {
    /// By vertex.
    pub ranks: Vec<u32>,
    activities: Vec<Option<&'a FrameData>>,

    has_neighbourhoods: bool,
}

/// Other collectives take the ways that the MPI chooses, but these go from pair to pair.
pub fn has_neighbourhoods(run: &Run) -> bool {
    run.symbols
        .all()
        .iter()
        .any(|symbol| matches!(symbol, Symbol::Function(name) if name.contains("eighbor_all")))
}

impl<'a> Flows<'a> {
    pub fn of(run: &Run, slice: &'a Slice) -> Self {
        Self {
            ranks: run.ranks.keys().copied().collect(),
            activities: run.ranks.keys().map(|rank| slice.ranks.get(rank).map(AsRef::as_ref)).collect(),
            has_neighbourhoods: has_neighbourhoods(run),
        }
    }

    pub fn count(&self) -> u32 {
        self.ranks.len() as u32
    }

    /// An upper bound on the number of flows.
    pub fn links(&self) -> usize {
        self.activities.iter().flatten().map(|activity| activity.traffic.len()).sum()
    }

    pub fn activity(&self, vertex: u32) -> Option<&'a FrameData> {
        self.activities[vertex as usize]
    }

    pub fn vertex(&self, rank: u32) -> Option<u32> {
        match self.ranks.get(rank as usize) {
            Some(&same) if same == rank => Some(rank),
            _ => self.ranks.binary_search(&rank).ok().map(|at| at as u32),
        }
    }

    /// What a rank sent to each other one, or fetched from it. A peer's flows of one kind come in a row.
    pub fn from(&self, vertex: u32) -> impl Iterator<Item = (u32, &'a TrafficKey, &'a TrafficStats)> {
        let links = self.activity(vertex).into_iter().flat_map(|activity| activity.traffic.iter());
        links.filter_map(move |(link, volume)| {
            let peer = match (link.kind, link.peer) {
                (TrafficKind::Collective, _) if !self.has_neighbourhoods => return None,
                (_, Peer::To(peer)) | (TrafficKind::OneSided, Peer::From(peer)) => self.vertex(peer)?,
                _ => return None,
            };
            (peer != vertex && volume.messages > 0).then_some((peer, link, volume))
        })
    }

    /// Vertices from all over, with the first and the last. The middle one leads, as the most typical.
    pub fn sample(&self) -> Vec<u32> {
        let (last, gaps) =
            (u64::from(self.count().saturating_sub(1)), u64::from(self.count().min(SAMPLE)).max(2) - 1);
        let mut sample: Vec<u32> = (0..=gaps).map(|at| (at * last / gaps) as u32).collect();
        sample.dedup();
        sample.retain(|&vertex| vertex < self.count() && self.activity(vertex).is_some());
        let half = sample.len() / 2;
        sample.rotate_left(half);
        sample
    }
}
