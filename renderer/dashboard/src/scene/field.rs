//! Patches, or the ranks of a grid, as boxes in the unit cube, kept so that a million can be scanned in a frame.

use std::ops::Range;
use std::sync::OnceLock;

use rankscope_analysis::patches::Origin;

/// The most blocks in a [`Group`].
const GROUP: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub(crate) lower: [f32; 3],
    pub(crate) upper: [f32; 3],
    /// NaN if it has none.
    pub(crate) value: f32,
    pub(crate) level: u32,
}

impl Block {
    /// Rises with its value, and is never 0. A block without a value is the lowest.
    pub(crate) fn height(&self) -> u32 {
        let bits = if self.value.is_nan() { f32::MIN } else { self.value }.to_bits();
        if bits >> 31 == 1 { !bits } else { bits | 1 << 31 }
    }
}

/// What only a tooltip or a selection needs.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub(crate) id: u64,
    pub(crate) cells: u64,
    pub(crate) slot: u32,
    /// Differs from `slot` for a patch that a preview has moved.
    pub(crate) former_slot: u32,
}

/// Blocks of one level that come in a row, as those of one owner do, and so tend to lie together.
#[derive(Clone)]
pub(crate) struct Group {
    /// Round them all, with the value of the highest.
    pub(crate) hull: Block,
    pub(crate) blocks: Range<u32>,
    pub(crate) highest: u32,
}

pub(crate) struct Field {
    pub(crate) dimensions: usize,
    /// The physical bounds that the unit cube stands for.
    pub(crate) domain: [[f64; 2]; 3],
    pub(crate) origin: Origin,
    pub(crate) blocks: Vec<Block>,
    pub(crate) facts: Vec<Facts>,
    /// Each slot's blocks.
    pub(crate) owned: Vec<Range<u32>>,
    /// The coarsest and the finest level.
    pub(crate) levels: [u32; 2],
    /// The least and the greatest value, and the block that has the greatest.
    pub(crate) range: [f64; 2],
    pub(crate) highest: usize,
    pub(crate) lacks_values: bool,
    pub(crate) groups: Vec<Group>,
    /// The groups again, highest first.
    falling: OnceLock<Vec<Group>>,
}

impl Field {
    /// `blocks` lie in the unit cube, with each owner's in a row. `None` if there are none.
    pub(super) fn new(
        dimensions: usize,
        domain: [[f64; 2]; 3],
        origin: Origin,
        blocks: Vec<Block>,
        facts: Vec<Facts>,
        slots: usize,
    ) -> Option<Self> {
        let mut field = Self {
            dimensions,
            domain,
            origin,
            levels: [blocks.first()?.level; 2],
            blocks,
            facts,
            owned: vec![0..0; slots],
            range: [f64::INFINITY, f64::NEG_INFINITY],
            highest: 0,
            lacks_values: false,
            groups: Vec::new(),
            falling: OnceLock::new(),
        };
        (0..field.blocks.len()).for_each(|index| field.take_in(index));
        Some(field)
    }

    fn take_in(&mut self, index: usize) {
        let (block, owned) = (self.blocks[index], &mut self.owned[self.facts[index].slot as usize]);
        let has_new_owner = owned.end == 0;
        *owned = if has_new_owner { index as u32 } else { owned.start }..index as u32 + 1;
        self.levels = [self.levels[0].min(block.level), self.levels[1].max(block.level)];
        if f64::from(block.value) > self.range[1] {
            (self.range[1], self.highest) = (block.value.into(), index);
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
        let most = if has_new_owner { GROUP / 4 } else { GROUP };
        match self.groups.last_mut().filter(|last| last.blocks.len() < most && last.hull.level == block.level)
        {
            Some(Group { hull, blocks, highest }) => {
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
            None => self.groups.push(Group { hull: *block, blocks: index..index + 1, highest: index }),
        }
    }

    pub(crate) fn extent(&self, axis: usize) -> f64 {
        (self.domain[axis][1] - self.domain[axis][0]).clamp(f64::MIN_POSITIVE, f64::MAX)
    }

    /// From a physical coordinate to the unit cube, and back.
    pub(crate) fn fraction(&self, axis: usize, coordinate: f64) -> f32 {
        ((coordinate - self.domain[axis][0]) / self.extent(axis)) as f32
    }

    pub(crate) fn coordinate(&self, axis: usize, fraction: f64) -> f64 {
        self.domain[axis][0] + fraction * self.extent(axis)
    }

    pub(crate) fn groups_falling(&self) -> &[Group] {
        self.falling.get_or_init(|| {
            let mut groups = self.groups.clone();
            groups.sort_unstable_by_key(|group| std::cmp::Reverse(group.hull.height()));
            groups
        })
    }

    pub(crate) fn blocks_of(&self, group: &Group) -> impl Iterator<Item = (u32, &Block)> {
        group.blocks.clone().zip(&self.blocks[group.blocks.start as usize..])
    }
}
