//! The mesh, which says what blocks exist and which rank owns each, and the copying of cells between blocks.
//!
//! Every rank holds the whole mesh, but the cells of only its own blocks. A block is a cube of cells on one level of
//! refinement, with a layer of ghost cells that copy its neighbours'. A `Key` is a block's level and position.

use std::collections::BTreeMap;

use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::block::{Block, CELLS, Cell, Key, LEVELS, ROOT_BLOCKS, cells_in};

pub(crate) type Blocks = BTreeMap<Key, Block>;

/// The owner of each block that exists.
pub(crate) struct Mesh(BTreeMap<Key, Rank>);

/// A box of cells that the block `from` fills in the block `to`. `lower` and `size` count cells on the level of `to`.
struct Transfer {
    from: Key,
    to: Key,
    lower: Cell,
    size: [i32; 3],
}

/// The transfers that this rank sends and receives, by peer.
///
/// Both ends list them in the same order, so a message holds only the values.
pub(crate) struct Plan {
    sends: BTreeMap<Rank, Vec<Transfer>>,
    receives: BTreeMap<Rank, Vec<Transfer>>,
}

impl Mesh {
    /// Gives each rank an equal number of blocks along a Z-order curve.
    ///
    /// This ignores the blocks' cost on purpose, so that the ranks inside the blast make the others wait.
    pub(crate) fn new(mut keys: Vec<Key>, ranks: Rank) -> Self {
        keys.sort_by_key(|key| {
            let finest = key.at.map(|at| at << (LEVELS - 1 - key.level));
            let bits = (0..30).map(|bit| (finest[bit % 3] >> (bit / 3) & 1) << bit);
            (bits.sum::<i32>(), key.level)
        });
        let owner = |index: usize| (index * ranks as usize / keys.len()) as Rank;
        Self(keys.iter().enumerate().map(|(index, &key)| (key, owner(index))).collect())
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = Key> {
        self.0.keys().copied()
    }

    /// Returns the blocks that `rank` owns, with a temperature of zero.
    pub(crate) fn cold_blocks(&self, rank: Rank) -> Blocks {
        self.keys().filter(|key| self.0[key] == rank).map(|key| (key, Block::cold(key))).collect()
    }

    /// Returns the block at `position` if it exists, and otherwise the finest coarser block that contains it.
    fn covering(&self, position: Key) -> Key {
        let mut ancestors = std::iter::successors(Some(position), |key| key.parent());
        ancestors.find(|key| self.0.contains_key(key)).expect("level 0 covers the domain")
    }

    /// Plans the filling of the ghost cells on each face of each block. Those outside the domain stay at zero.
    pub(crate) fn halo(&self, rank: Rank) -> Plan {
        let face = |to: Key, axis: usize, direction: i32| {
            let (mut next, mut lower, mut size) = (to, to.first_cell(), [CELLS; 3]);
            next.at[axis] += direction;
            lower[axis] += if direction < 0 { -1 } else { CELLS };
            size[axis] = 1;
            let is_inside = (0..ROOT_BLOCKS << to.level).contains(&next.at[axis]);
            is_inside.then(|| Transfer { from: self.covering(next), to, lower, size })
        };
        let faces = |to| (0..6).filter_map(move |side| face(to, side / 2, [-1, 1][side % 2]));
        self.plan(self, rank, self.keys().flat_map(faces))
    }

    /// Plans the restriction, which sets each coarse cell to the mean of the finer cells that cover it.
    pub(crate) fn restriction(&self, rank: Rank) -> Plan {
        let to_parent = |from: Key| {
            let lower = from.first_cell().map(|at| at / 2);
            Some(Transfer { from, to: from.parent()?, lower, size: [CELLS / 2; 3] })
        };
        self.plan(self, rank, self.keys().filter_map(to_parent))
    }

    /// Returns this rank's blocks of the `new` mesh, filled from the blocks of this mesh. All ranks must call it.
    pub(crate) fn migrate(&self, world: &SimpleCommunicator, blocks: &Blocks, new: &Self) -> Blocks {
        let fill =
            |to: Key| Transfer { from: self.covering(to), to, lower: to.first_cell(), size: [CELLS; 3] };
        let plan = self.plan(new, world.rank(), new.keys().map(fill));
        let mut moved = new.cold_blocks(world.rank());
        plan.unpack(plan.exchange(world, blocks), &mut moved);
        moved
    }

    /// Picks out the transfers that `rank` takes part in. They go from blocks of this mesh to blocks of `target`.
    fn plan(&self, target: &Self, rank: Rank, transfers: impl Iterator<Item = Transfer>) -> Plan {
        let mut plan = Plan { sends: BTreeMap::new(), receives: BTreeMap::new() };
        for transfer in transfers {
            let (sender, receiver) = (self.0[&transfer.from], target.0[&transfer.to]);
            if sender == rank {
                plan.sends.entry(receiver).or_default().push(Transfer { ..transfer });
            }
            if receiver == rank {
                plan.receives.entry(sender).or_default().push(transfer);
            }
        }
        plan
    }
}

impl Plan {
    /// Carries out the transfers within one mesh. All ranks must call it.
    pub(crate) fn run(&self, world: &SimpleCommunicator, blocks: &mut Blocks) {
        self.unpack(self.exchange(world, blocks), blocks);
    }

    /// Sends one message to each peer, and returns the values received from each, this rank itself included.
    fn exchange(&self, world: &SimpleCommunicator, blocks: &Blocks) -> BTreeMap<Rank, Vec<f64>> {
        let pack = |transfers: &[Transfer]| {
            let mut values = Vec::new();
            for &Transfer { from, to, lower, size } in transfers {
                let block = &blocks[&from];
                cells_in(lower, size).for_each(|cell| values.push(block.sample(to.level, cell)));
            }
            values
        };
        let empty_buffer = |transfers: &[Transfer]| {
            vec![0.0; transfers.iter().map(|transfer| transfer.size.iter().product::<i32>() as usize).sum()]
        };
        let mut sent: BTreeMap<_, _> = self.sends.iter().map(|(&peer, all)| (peer, pack(all))).collect();
        let others = self.receives.iter().filter(|&(&peer, _)| peer != world.rank());
        let mut received: BTreeMap<_, _> = others.map(|(&peer, all)| (peer, empty_buffer(all))).collect();
        let own = sent.remove_entry(&world.rank());
        mpi::request::multiple_scope(sent.len() + received.len(), |scope, requests| {
            for (&peer, buffer) in &mut received {
                requests.add(world.process_at_rank(peer).immediate_receive_into(scope, &mut buffer[..]));
            }
            for (&peer, values) in &sent {
                requests.add(world.process_at_rank(peer).immediate_send(scope, &values[..]));
            }
            requests.wait_all(&mut Vec::new());
        });
        received.extend(own);
        received
    }

    /// Stores received values in the cells that they were sent for.
    fn unpack(&self, received: BTreeMap<Rank, Vec<f64>>, blocks: &mut Blocks) {
        for (peer, values) in received {
            let mut values = values.into_iter();
            for &Transfer { to, lower, size, .. } in &self.receives[&peer] {
                let block = blocks.get_mut(&to).expect("a plan fills this rank's blocks");
                cells_in(lower, size).zip(&mut values).for_each(|(cell, value)| block.set(cell, value));
            }
        }
    }
}
