//! Builds a [`Field`] in one pass, from mesh patches or from the ranks of a Cartesian grid. A field holds
//! them as blocks scaled into the unit cube. A *slot* is a rank's index when ranks are sorted by switch and
//! node.
//!
//! A *patch* is a box of the program's mesh that one rank owns.

use rankscope_analysis::projection::{Origin, PatchValue, Place};
use rankscope_analysis::rank_map::RankMap;
use rankscope_model::application::{GridPosition, Patch};

use super::field::{Block, BlockInfo, Field};

/// Collects blocks, and scales them into the unit cube once the whole domain is known.
pub(crate) struct FieldBuilder<'a> {
    rank_map: &'a RankMap,
    dimensions: usize,
    /// The physical bounds of all blocks so far, along each axis.
    domain: [[f64; 2]; 3],
    /// The origin and the factor of a provisional scale for each axis. Until the domain is known, blocks are
    /// measured from the first block's corner and in units of its size, which keeps their precision in `f32`.
    provisional_scale: Option<[(f64, f64); 3]>,
    blocks: Vec<Block>,
    info: Vec<BlockInfo>,
}

impl<'a> FieldBuilder<'a> {
    /// Creates a builder with room for `count` blocks.
    pub(crate) fn new(rank_map: &'a RankMap, count: usize) -> Self {
        let (blocks, info) = (Vec::with_capacity(count), Vec::with_capacity(count));
        Self {
            rank_map,
            dimensions: 0,
            domain: [[f64::MAX, f64::MIN]; 3],
            provisional_scale: None,
            blocks,
            info,
        }
    }

    #[inline]
    /// Adds a block with these physical bounds, and extends the domain to contain it.
    fn push(&mut self, bounds: [[f64; 2]; 3], value: f32, level: u32, info: BlockInfo) {
        let provisional_scale = self.provisional_scale.get_or_insert_with(|| {
            bounds.map(|[lower, upper]| {
                (lower, Some(1.0 / (upper - lower)).filter(|per| per.is_normal()).unwrap_or(1.0).abs())
            })
        });
        let mut block = Block { lower: [0.0; 3], upper: [0.0; 3], value, level };
        for (axis, ends) in self.domain.iter_mut().enumerate() {
            let ([lower, upper], (zero, per_unit)) = (bounds[axis], provisional_scale[axis]);
            *ends = [
                if lower < ends[0] { lower } else { ends[0] },
                if upper > ends[1] { upper } else { ends[1] },
            ];
            (block.lower[axis], block.upper[axis]) =
                (((lower - zero) * per_unit) as f32, ((upper - zero) * per_unit) as f32);
        }
        self.blocks.push(block);
        self.info.push(info);
    }

    /// Adds a patch as belonging to the rank `holder`, which differs from its owner only in the preview of
    /// the advised load balancing. A patch of an unknown rank is skipped.
    #[inline]
    pub(crate) fn add(&mut self, holder: u32, PatchValue { patch, owner, value, .. }: PatchValue) {
        let &Patch { id, level, cells, ref bounds } = patch;
        // A 1-D patch is drawn as a bar, in a row for its refinement level.
        let mut all = [[0.0, 1.0], [f64::from(level), f64::from(level) + 1.0], [0.0, 1.0]];
        all.iter_mut().zip(bounds.iter()).for_each(|(ends, [lower, upper])| *ends = [lower.0, upper.0]);
        if let Some((slot, former_slot)) = self.rank_map.slot(holder).zip(self.rank_map.slot(owner)) {
            self.dimensions = self.dimensions.max(bounds.len());
            self.push(all, value, level, BlockInfo { id, cells, slot, former_slot });
        }
    }

    /// Finishes the field, or returns `None` if it has no blocks. If `origin` is [`Origin::Owner`], each
    /// block takes its owner's value from `owners`, which is indexed by slot.
    pub(crate) fn into_field(mut self, origin: Origin, owners: &[f64]) -> Option<Field> {
        let provisional_scale = self.provisional_scale?;
        let ends: [[f32; 2]; 3] = std::array::from_fn(|axis| {
            self.domain[axis]
                .map(|end| ((end - provisional_scale[axis].0) * provisional_scale[axis].1) as f32)
        });
        for (block, info) in self.blocks.iter_mut().zip(&self.info) {
            for (axis, [from, to]) in ends.into_iter().enumerate() {
                let extent = (to - from).max(f32::MIN_POSITIVE);
                (block.lower[axis], block.upper[axis]) =
                    ((block.lower[axis] - from) / extent, (block.upper[axis] - from) / extent);
            }
            if origin == Origin::Owner {
                block.value = owners[info.former_slot as usize] as f32;
            }
        }
        // A 3-D domain without any thickness is drawn in two dimensions.
        let dimensions = self.dimensions - usize::from(self.dimensions == 3 && ends[2][0] == ends[2][1]);
        Field::new(dimensions, self.domain, origin, self.blocks, self.info, self.rank_map.locations.len())
    }
}

impl<'a> Extend<PatchValue<'a>> for FieldBuilder<'_> {
    #[inline]
    fn extend<I: IntoIterator<Item = PatchValue<'a>>>(&mut self, patches: I) {
        patches.into_iter().for_each(|patch| self.add(patch.owner, patch));
    }
}

/// The ranks on a grid.
pub(crate) struct RankGrid {
    pub(crate) dims: Vec<u32>,
    /// Each slot's position, if it is on the grid.
    pub(crate) places: Vec<Option<GridPosition>>,
    /// A block for each rank. It spans the first three axes that have more than one rank.
    pub(crate) field: Field,
    /// Whether the grid was inferred from the messages, and is not that of a Cartesian communicator.
    pub(crate) is_inferred: bool,
}

impl RankGrid {
    /// Returns the grid of the program's Cartesian communicator, or else the `inferred` one, coloured by `values`.
    pub(crate) fn new(rank_map: &RankMap, inferred: Vec<GridPosition>, values: &[f64]) -> Option<Self> {
        let declared = rank_map.locations.iter().map(|location| location.grid.as_deref().cloned()).collect();
        grid_of(rank_map, declared, values, false).or_else(|| {
            let mut places = vec![None; rank_map.locations.len()];
            for place in inferred {
                let slot = rank_map.slot(place.rank)?;
                places[slot as usize] = Some(place);
            }
            grid_of(rank_map, places, values, true)
        })
    }

    /// Returns the same grid with other values.
    pub(crate) fn recoloured(self, rank_map: &RankMap, values: &[f64]) -> Option<Self> {
        grid_of(rank_map, self.places, values, self.is_inferred)
    }
}

/// Returns the field of the cells that show where a changing mesh has had its work.
pub(crate) fn places_field(rank_map: &RankMap, places: &[Place]) -> Option<Field> {
    let mut builder = FieldBuilder::new(rank_map, places.len());
    builder.extend(places.iter().map(|it| PatchValue {
        patch: &it.patch,
        owner: it.rank,
        value: it.amount as f32,
        measured: 0.0,
    }));
    builder.into_field(Origin::Patch { estimated: 1.0 }, &[])
}

/// Returns `None` unless the ranks form exactly one grid. Several grids, as on split communicators, would put
/// ranks on top of each other.
fn grid_of(
    rank_map: &RankMap,
    by_slot: Vec<Option<GridPosition>>,
    values: &[f64],
    is_inferred: bool,
) -> Option<RankGrid> {
    let places = || (0..).zip(&by_slot).filter_map(|(slot, place)| Some((slot, place.as_ref()?)));
    let dims = &places().next()?.1.dims;
    let size = dims.iter().try_fold(1_usize, |size, &dim| size.checked_mul(dim as usize))?;
    if size != places().count() || size == 1 {
        return None;
    }
    let axes: Vec<usize> = (0..dims.len()).filter(|&axis| dims[axis] > 1).take(3).collect();
    let along = |values: &[u32], at: usize| f64::from(axes.get(at).map_or(0, |&axis| values[axis]));
    let (mut builder, mut taken) = (FieldBuilder::new(rank_map, size), vec![false; size]);
    for (slot, place) in places() {
        let inside =
            place.coords.len() == dims.len() && place.coords.iter().zip(dims).all(|(at, dim)| at < dim);
        let index =
            || place.coords.iter().zip(dims).fold(0, |index, (&at, &dim)| index * dim as usize + at as usize);
        if place.dims != *dims || !inside || std::mem::replace(&mut taken[index()], true) {
            return None;
        }
        let bounds = [0, 1, 2].map(|at| along(&place.coords, at)).map(|lower| [lower, lower + 1.0]);
        builder.push(bounds, f32::NAN, 0, BlockInfo { id: 0, cells: 0, slot, former_slot: slot });
    }
    builder.dimensions = axes.len();
    Some(RankGrid {
        dims: dims.clone(),
        field: builder.into_field(Origin::Owner, values)?,
        places: by_slot,
        is_inferred,
    })
}
