//! Which rank owns which patch, and the halo exchange between patches.
//!
//! A patch is a square of the grid. Around its own cells it has a ring of ghost cells, which the exchange fills with
//! the edges of the neighbouring patches. It sends one message to each neighbouring rank.

use std::collections::BTreeMap;

use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::patch::{CELLS, Edge, PATCHES, Patch, Side};

pub(crate) struct Layout {
    /// The rank that owns each patch, indexed by the patch's ID.
    pub owners: Vec<Rank>,
}

impl Layout {
    /// Gives each rank a rectangle of patches, as nearly square as the number of ranks allows.
    pub(crate) fn new(ranks: Rank) -> Self {
        let ranks = ranks as usize;
        let rows = (1..=ranks.isqrt()).rfind(|&rows| ranks.is_multiple_of(rows)).unwrap_or(1);
        let columns = ranks / rows;
        let owner =
            |id: usize| (id / PATCHES * rows / PATCHES * columns + id % PATCHES * columns / PATCHES) as Rank;
        Self { owners: (0..PATCHES * PATCHES).map(owner).collect() }
    }

    pub(crate) fn owned_by(&self, rank: Rank) -> impl Iterator<Item = u64> {
        (0..).zip(&self.owners).filter(move |&(_, &owner)| owner == rank).map(|(id, _)| id)
    }

    /// Fills the ghost cells of `patches`, which are this rank's, in order of ID. All ranks must call it.
    pub(crate) fn exchange(&self, world: &SimpleCommunicator, patches: &mut [Patch]) {
        // For each peer, these hold the edges to send and the ghost cells to fill. Both are ordered by the patch and
        // side that receives, so the two ranks agree on the layout of a message.
        let mut outgoing: BTreeMap<Rank, BTreeMap<(u64, usize), Edge>> = BTreeMap::new();
        let mut ghosts: BTreeMap<Rank, Vec<(usize, Side)>> = BTreeMap::new();
        for index in 0..patches.len() {
            for side in Side::ALL {
                let Some(next) = neighbour(patches[index].id, side) else {
                    // At the domain's boundary the ghost cells mirror the edge, so nothing flows through it.
                    let edge = patches[index].edge(side);
                    patches[index].set_ghosts(side, &edge);
                    continue;
                };
                if let Ok(local) = patches.binary_search_by_key(&next, |patch| patch.id) {
                    let edge = patches[local].edge(side.opposite());
                    patches[index].set_ghosts(side, &edge);
                } else {
                    let peer = self.owners[next as usize];
                    outgoing
                        .entry(peer)
                        .or_default()
                        .insert((next, side.opposite() as usize), patches[index].edge(side));
                    ghosts.entry(peer).or_default().push((index, side));
                }
            }
        }

        let sent: Vec<Vec<f64>> =
            outgoing.values().map(|edges| edges.values().flatten().copied().collect()).collect();
        // A peer sends as many edges as it receives, so the buffers have the same sizes.
        let mut received = sent.clone();
        mpi::request::multiple_scope(2 * sent.len(), |scope, requests| {
            for ((&peer, inbox), outbox) in ghosts.keys().zip(&mut received).zip(&sent) {
                requests.add(world.process_at_rank(peer).immediate_receive_into(scope, &mut inbox[..]));
                requests.add(world.process_at_rank(peer).immediate_send(scope, &outbox[..]));
            }
            requests.wait_all(&mut Vec::new());
        });
        for (targets, values) in ghosts.values().zip(&received) {
            for (&(index, side), edge) in targets.iter().zip(values.as_chunks::<CELLS>().0) {
                patches[index].set_ghosts(side, edge);
            }
        }
    }
}

/// Returns the ID of the patch on one side of another, or `None` at the domain's boundary.
fn neighbour(id: u64, side: Side) -> Option<u64> {
    let last = PATCHES as u64 - 1;
    let (column, row) = (id % PATCHES as u64, id / PATCHES as u64);
    match side {
        Side::West => (column > 0).then(|| id - 1),
        Side::East => (column < last).then(|| id + 1),
        Side::South => (row > 0).then(|| id - PATCHES as u64),
        Side::North => (row < last).then(|| id + PATCHES as u64),
    }
}
