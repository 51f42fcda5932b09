//! Moves patches between ranks, so that each has about the same work.

use mpi::Rank;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::halo::Layout;
use crate::patch::{PATCHES, Patch};

/// Collective. Cuts a curve through the patches into pieces of equal cost, one for each rank.
pub fn rebalance(world: &SimpleCommunicator, layout: &mut Layout, patches: &mut Vec<Patch>) {
    let (mut own, mut costs) = ([0; PATCHES * PATCHES], [0; PATCHES * PATCHES]);
    patches.iter().for_each(|patch| own[patch.id as usize] = patch.cost());
    world.all_reduce_into(&own[..], &mut costs[..], SystemOperation::sum());

    let mut curve: Vec<usize> = (0..costs.len()).collect();
    curve.sort_by_key(|id| z_order(id % PATCHES, id / PATCHES));
    let (total, mut before) = (costs.iter().sum::<u64>(), 0);
    let mut owners = vec![0; costs.len()];
    for id in curve {
        owners[id] = ((before + costs[id] / 2) * world.size() as u64 / total) as Rank;
        before += costs[id];
    }

    // All ranks go through the moves in one order, so blocking calls cannot deadlock.
    for (id, (&from, &to)) in
        (0..).zip(layout.owners.iter().zip(&owners)).filter(|(_, (from, to))| from != to)
    {
        let at = patches.partition_point(|patch| patch.id < id);
        if from == world.rank() {
            world.process_at_rank(to).send(patches.remove(at).cells());
        } else if to == world.rank() {
            patches.insert(at, Patch::ignited(id));
            world.process_at_rank(from).receive_into(patches[at].cells());
        }
    }
    layout.owners = owners;
}

/// Interleaves the bits, so that patches near each other on the curve are near in space.
fn z_order(column: usize, row: usize) -> usize {
    (0..PATCHES.ilog2()).map(|bit| ((column >> bit & 1) | (row >> bit & 1) << 1) << (2 * bit)).sum()
}
