//! Moves patches, the squares that the grid is made of, between ranks so that each has about the same work.

use mpi::Rank;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::halo::Layout;
use crate::patch::{PATCHES, Patch};

/// Orders the patches along a Z-order curve, cuts it into one piece of equal cost for each rank, and sends each patch
/// to its new owner. All ranks must call it. `patches` are this rank's, and stay in order of ID.
pub(crate) fn rebalance(world: &SimpleCommunicator, layout: &mut Layout, patches: &mut Vec<Patch>) {
    let (mut own_costs, mut costs) = ([0; PATCHES * PATCHES], [0; PATCHES * PATCHES]);
    patches.iter().for_each(|patch| own_costs[patch.id as usize] = patch.cost());
    world.all_reduce_into(&own_costs[..], &mut costs[..], SystemOperation::sum());

    let mut curve: Vec<usize> = (0..costs.len()).collect();
    curve.sort_by_key(|id| z_order(id % PATCHES, id / PATCHES));
    let (total, mut cost_before) = (costs.iter().sum::<u64>(), 0);
    let mut owners = vec![0; costs.len()];
    for id in curve {
        owners[id] = ((cost_before + costs[id] / 2) * world.size() as u64 / total) as Rank;
        cost_before += costs[id];
    }

    // All ranks go through the moves in one order, so blocking calls cannot deadlock.
    for (id, (&from, &to)) in
        (0..).zip(layout.owners.iter().zip(&owners)).filter(|(_, (from, to))| from != to)
    {
        let index = patches.partition_point(|patch| patch.id < id);
        if from == world.rank() {
            world.process_at_rank(to).send(patches.remove(index).cells());
        } else if to == world.rank() {
            patches.insert(index, Patch::ignited(id));
            world.process_at_rank(from).receive_into(patches[index].cells());
        }
    }
    layout.owners = owners;
}

/// Returns a patch's position on the curve. Interleaving the bits keeps neighbours on the curve close in space.
fn z_order(column: usize, row: usize) -> usize {
    (0..PATCHES.ilog2()).map(|bit| ((column >> bit & 1) | (row >> bit & 1) << 1) << (2 * bit)).sum()
}
