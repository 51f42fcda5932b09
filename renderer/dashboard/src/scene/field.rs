//! A *field* holds the program's mesh patches, or the ranks of a Cartesian grid, as blocks scaled into the
//! unit cube.
//!
//! It is laid out so that a million blocks can be scanned in one drawing: the data that a scan reads,
//! [`Block`], is stored apart from the rest, [`BlockInfo`], and groups of blocks can be skipped by their
//! bounding box. A *slot* is a rank's index when ranks are sorted by switch and node. A *patch* is a box of
//! the program's mesh that one rank owns.

use std::ops::Range;
use std::sync::OnceLock;

use rankscope_analysis::projection::Origin;

/// The most blocks in a [`BlockGroup`].
const MAX_GROUP_BLOCKS: usize = 16;

/// A box in the unit cube, with its value of the chosen metric and its refinement level.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub(crate) lower: [f32; 3],
    pub(crate) upper: [f32; 3],
    /// NaN if the block has no value.
    pub(crate) value: f32,
    pub(crate) level: u32,
}

impl Block {
    /// An integer that sorts as the value does, and is never 0. A block without a value sorts lowest.
    pub(crate) fn sort_key(&self) -> u32 {
        let bits = if self.value.is_nan() { f32::MIN } else { self.value }.to_bits();
        if bits >> 31 == 1 { !bits } else { bits | 1 << 31 }
    }
}

/// The data of a block that only a tooltip or a selection needs.
#[derive(Clone, Copy)]
pub(crate) struct BlockInfo {
    /// The patch's ID, as the program gave it.
    pub(crate) id: u64,
    /// The number of mesh cells in the patch.
    pub(crate) cells: u64,
    /// The slot of the rank that the block is shown to belong to.
    pub(crate) slot: u32,
    /// The slot of the real owner. It differs from `slot` only for a patch that the preview of the advised
    /// load balancing has moved.
    pub(crate) former_slot: u32,
}

/// Consecutive blocks of one refinement level. They mostly have one owner, and so tend to lie close together.
#[derive(Clone)]
pub(crate) struct BlockGroup {
    /// The bounding box of the blocks, with the highest value among them.
    pub(crate) hull: Block,
    pub(crate) blocks: Range<u32>,
    /// The index of the block with the highest value.
    pub(crate) highest: u32,
}

/// All blocks of one scene.
pub(crate) struct Field {
    pub(crate) dimensions: usize,
    /// The physical bounds that the unit cube stands for, along each axis.
    pub(crate) domain: [[f64; 2]; 3],
    /// Whether the blocks' values are their own, or copies of their owners'.
    pub(crate) origin: Origin,
    pub(crate) blocks: Vec<Block>,
    /// The rest of each block's data, in the order of `blocks`.
    pub(crate) info: Vec<BlockInfo>,
    /// For each slot, the indices of its blocks.
    pub(crate) owned: Vec<Range<u32>>,
    /// The coarsest and the finest refinement level.
    pub(crate) levels: [u32; 2],
    /// The least and the greatest value.
    pub(crate) range: [f64; 2],
    /// The index of the block with the greatest value on the finest level.
    pub(crate) highest: usize,
    /// Whether any block has no value.
    pub(crate) lacks_values: bool,
    pub(crate) groups: Vec<BlockGroup>,
    /// A copy of the groups, sorted by descending value when it is first needed.
    groups_by_value: OnceLock<Vec<BlockGroup>>,
}

impl Field {
    /// Indexes `blocks`, which lie in the unit cube, with each owner's blocks consecutive. Returns `None` if
    /// there are none.
    pub(super) fn new(
        dimensions: usize,
        domain: [[f64; 2]; 3],
        origin: Origin,
        blocks: Vec<Block>,
        info: Vec<BlockInfo>,
        slots: usize,
    ) -> Option<Self> {
        let mut field = Self {
            dimensions,
            domain,
            origin,
            levels: [blocks.first()?.level; 2],
            blocks,
            info,
            owned: vec![0..0; slots],
            range: [f64::INFINITY, f64::NEG_INFINITY],
            highest: 0,
            lacks_values: false,
            groups: Vec::new(),
            groups_by_value: OnceLock::new(),
        };
        (0..field.blocks.len()).for_each(|index| field.index_block(index));
        Some(field)
    }

    /// Adds the block with this index to its owner's range, the field's extremes and a group.
    fn index_block(&mut self, index: usize) {
        let (block, owned) = (self.blocks[index], &mut self.owned[self.info[index].slot as usize]);
        let has_new_owner = owned.end == 0;
        *owned = if has_new_owner { index as u32 } else { owned.start }..index as u32 + 1;
        self.levels = [self.levels[0].min(block.level), self.levels[1].max(block.level)];
        let highest = self.blocks[self.highest];
        if (block.level, block.sort_key()) > (highest.level, highest.sort_key()) {
            self.highest = index;
        }
        if f64::from(block.value) > self.range[1] {
            self.range[1] = block.value.into();
        }
        if f64::from(block.value) < self.range[0] {
            self.range[0] = block.value.into();
        }
        self.lacks_values |= block.value.is_nan();
        self.group(&block, index as u32, has_new_owner);
    }

    /// Adds the next block to the last group, or begins a new one.
    fn group(&mut self, block: &Block, index: u32, has_new_owner: bool) {
        // Owners with very few blocks share a group, or there would be as many groups as blocks.
        let most = if has_new_owner { MAX_GROUP_BLOCKS / 4 } else { MAX_GROUP_BLOCKS };
        match self.groups.last_mut().filter(|last| last.blocks.len() < most && last.hull.level == block.level)
        {
            Some(BlockGroup { hull, blocks, highest }) => {
                for axis in 0..3 {
                    hull.lower[axis] = if block.lower[axis] < hull.lower[axis] {
                        block.lower[axis]
                    } else {
                        hull.lower[axis]
                    };
                    hull.upper[axis] = if block.upper[axis] > hull.upper[axis] {
                        block.upper[axis]
                    } else {
                        hull.upper[axis]
                    };
                }
                if block.value > hull.value || hull.value.is_nan() {
                    (hull.value, *highest) = (block.value, index);
                }
                blocks.end += 1;
            }
            None => self.groups.push(BlockGroup { hull: *block, blocks: index..index + 1, highest: index }),
        }
    }

    /// The domain's physical length along `axis`, which is always positive and finite.
    pub(crate) fn extent(&self, axis: usize) -> f64 {
        (self.domain[axis][1] - self.domain[axis][0]).clamp(f64::MIN_POSITIVE, f64::MAX)
    }

    /// Converts a physical coordinate to one in the unit cube.
    pub(crate) fn fraction(&self, axis: usize, coordinate: f64) -> f32 {
        ((coordinate - self.domain[axis][0]) / self.extent(axis)) as f32
    }

    /// Converts a coordinate in the unit cube to a physical one.
    pub(crate) fn coordinate(&self, axis: usize, fraction: f64) -> f64 {
        self.domain[axis][0] + fraction * self.extent(axis)
    }

    /// The groups, sorted so that the highest values come first.
    pub(crate) fn groups_by_value(&self) -> &[BlockGroup] {
        self.groups_by_value.get_or_init(|| {
            let mut groups = self.groups.clone();
            groups.sort_unstable_by_key(|group| std::cmp::Reverse(group.hull.sort_key()));
            groups
        })
    }

    /// The blocks of a group, each with its index.
    pub(crate) fn blocks_of(&self, group: &BlockGroup) -> impl Iterator<Item = (u32, &Block)> {
        group.blocks.clone().zip(&self.blocks[group.blocks.start as usize..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_that_a_cut_goes_through_is_the_highest_on_the_finest_level() {
        let blocks = [(0, 9.0), (1, 2.0), (1, 3.0), (0, 8.0), (1, f32::NAN)].map(|(level, value)| Block {
            lower: [0.0; 3],
            upper: [1.0; 3],
            value,
            level,
        });
        let info = vec![BlockInfo { id: 0, cells: 1, slot: 0, former_slot: 0 }; blocks.len()];
        assert_eq!(Field::new(3, [[0.0, 1.0]; 3], Origin::Owner, blocks.into(), info, 1).unwrap().highest, 2);
    }
}
