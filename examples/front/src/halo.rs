//! Who owns which patch, and the exchange of ghost cells: one message for each neighbouring rank.

use std::collections::BTreeMap;

use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::patch::{CELLS, Edge, PATCHES, Patch, Side};

pub struct Layout {
    /// By patch id.
    pub owners: Vec<Rank>,
}

impl Layout {
    /// Blocks, as nearly square as the number of ranks allows.
    pub fn new(ranks: Rank) -> Self {
        let ranks = ranks as usize;
        let rows = (1..=ranks.isqrt()).rfind(|&rows| ranks.is_multiple_of(rows)).unwrap_or(1);
        let columns = ranks / rows;
        let owner =
            |id: usize| (id / PATCHES * rows / PATCHES * columns + id % PATCHES * columns / PATCHES) as Rank;
        Self { owners: (0..PATCHES * PATCHES).map(owner).collect() }
    }

    pub fn owned_by(&self, rank: Rank) -> impl Iterator<Item = u64> {
        (0..).zip(&self.owners).filter(move |&(_, &owner)| owner == rank).map(|(id, _)| id)
    }

    /// `patches` are this rank's, in order of id.
    pub fn exchange(&self, world: &SimpleCommunicator, patches: &mut [Patch]) {
        // For each peer, the edges that go there and the ghosts that come back, both in the order of the
        // patch and side that receives them.
        let mut outgoing: BTreeMap<Rank, BTreeMap<(u64, usize), Edge>> = BTreeMap::new();
        let mut ghosts: BTreeMap<Rank, Vec<(usize, Side)>> = BTreeMap::new();
        for at in 0..patches.len() {
            for side in Side::ALL {
                let Some(next) = neighbour(patches[at].id, side) else {
                    // Nothing flows through the wall.
                    let edge = patches[at].edge(side);
                    patches[at].set_ghosts(side, &edge);
                    continue;
                };
                if let Ok(own) = patches.binary_search_by_key(&next, |patch| patch.id) {
                    let edge = patches[own].edge(side.opposite());
                    patches[at].set_ghosts(side, &edge);
                } else {
                    let peer = self.owners[next as usize];
                    outgoing
                        .entry(peer)
                        .or_default()
                        .insert((next, side.opposite() as usize), patches[at].edge(side));
                    ghosts.entry(peer).or_default().push((at, side));
                }
            }
        }

        let sent: Vec<Vec<f64>> =
            outgoing.values().map(|edges| edges.values().flatten().copied().collect()).collect();
        let mut received = sent.clone();
        mpi::request::multiple_scope(2 * sent.len(), |scope, requests| {
            for ((&peer, inbox), outbox) in ghosts.keys().zip(&mut received).zip(&sent) {
                requests.add(world.process_at_rank(peer).immediate_receive_into(scope, &mut inbox[..]));
                requests.add(world.process_at_rank(peer).immediate_send(scope, &outbox[..]));
            }
            requests.wait_all(&mut Vec::new());
        });
        for (places, values) in ghosts.values().zip(&received) {
            for (&(at, side), edge) in places.iter().zip(values.as_chunks::<CELLS>().0) {
                patches[at].set_ghosts(side, edge);
            }
        }
    }
}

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
