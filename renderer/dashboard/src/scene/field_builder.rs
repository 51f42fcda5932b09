//! Gathers patches, or the ranks of a grid, into a [`Field`], in one pass.

use rankscope_analysis::patches::{Origin, PatchValue};
use rankscope_analysis::rank_map::RankMap;
use rankscope_model::application::Patch;

use super::field::{Block, Facts, Field};

pub(crate) struct Boxes<'a> {
    site: &'a RankMap,
    dimensions: usize,
    domain: [[f64; 2]; 3],
    /// Until the domain is known, blocks are measured from the first one's corner, in about its size.
    measure: Option<[(f64, f64); 3]>,
    blocks: Vec<Block>,
    facts: Vec<Facts>,
}

impl<'a> Boxes<'a> {
    pub(crate) fn new(site: &'a RankMap, count: usize) -> Self {
        let (blocks, facts) = (Vec::with_capacity(count), Vec::with_capacity(count));
        Self { site, dimensions: 0, domain: [[f64::MAX, f64::MIN]; 3], measure: None, blocks, facts }
    }

    #[inline]
    fn push(&mut self, bounds: [[f64; 2]; 3], value: f32, level: u32, facts: Facts) {
        let measure = self.measure.get_or_insert_with(|| {
            bounds.map(|[lower, upper]| {
                (lower, Some(1.0 / (upper - lower)).filter(|per| per.is_normal()).unwrap_or(1.0).abs())
            })
        });
        let mut block = Block { lower: [0.0; 3], upper: [0.0; 3], value, level };
        for (axis, ends) in self.domain.iter_mut().enumerate() {
            let ([lower, upper], (zero, per_unit)) = (bounds[axis], measure[axis]);
            *ends = [
                if lower < ends[0] { lower } else { ends[0] },
                if upper > ends[1] { upper } else { ends[1] },
            ];
            (block.lower[axis], block.upper[axis]) =
                (((lower - zero) * per_unit) as f32, ((upper - zero) * per_unit) as f32);
        }
        self.blocks.push(block);
        self.facts.push(facts);
    }

    /// Shows the patch as `holder`'s.
    #[inline]
    pub(crate) fn add(&mut self, holder: u32, PatchValue { patch, owner, value, .. }: PatchValue) {
        let &Patch { id, level, cells, ref bounds } = patch;
        // A patch with one axis is a bar, in a row for its level.
        let mut all = [[0.0, 1.0], [f64::from(level), f64::from(level) + 1.0], [0.0, 1.0]];
        all.iter_mut().zip(bounds).for_each(|(ends, [lower, upper])| *ends = [lower.0, upper.0]);
        if let Some((slot, former_slot)) = self.site.slot(holder).zip(self.site.slot(owner)) {
            self.dimensions = self.dimensions.max(bounds.len());
            self.push(all, value, level, Facts { id, cells, slot, former_slot });
        }
    }

    /// `owners` are the values by slot, which the blocks take if they have none of their own.
    pub(crate) fn into_field(mut self, origin: Origin, owners: &[f64]) -> Option<Field> {
        let measure = self.measure?;
        let ends: [[f32; 2]; 3] = std::array::from_fn(|axis| {
            self.domain[axis].map(|end| ((end - measure[axis].0) * measure[axis].1) as f32)
        });
        for (block, facts) in self.blocks.iter_mut().zip(&self.facts) {
            for (axis, [from, to]) in ends.into_iter().enumerate() {
                let extent = (to - from).max(f32::MIN_POSITIVE);
                (block.lower[axis], block.upper[axis]) =
                    ((block.lower[axis] - from) / extent, (block.upper[axis] - from) / extent);
            }
            if origin == Origin::Owner {
                block.value = owners[facts.former_slot as usize] as f32;
            }
        }
        // A plane in space is drawn as a plane.
        let dimensions = self.dimensions - usize::from(self.dimensions == 3 && ends[2][0] == ends[2][1]);
        Field::new(dimensions, self.domain, origin, self.blocks, self.facts, self.site.locations.len())
    }
}

impl<'a> Extend<PatchValue<'a>> for Boxes<'_> {
    #[inline]
    fn extend<I: IntoIterator<Item = PatchValue<'a>>>(&mut self, patches: I) {
        patches.into_iter().for_each(|patch| self.add(patch.owner, patch));
    }
}

/// The grid's shape, and its ranks by their first three axes that have more than one place. `None` unless
/// all ranks are in one grid: several, as on split communicators, would put ranks on top of each other.
pub(crate) fn of_grid(site: &RankMap, values: &[f64]) -> Option<(Vec<u32>, Field)> {
    let places = || (0..).zip(&site.locations).filter_map(|(slot, seat)| Some((slot, seat.grid.as_ref()?)));
    let dims = &places().next()?.1.dims;
    let size = dims.iter().try_fold(1_usize, |size, &dim| size.checked_mul(dim as usize))?;
    if size != places().count() || size == 1 {
        return None;
    }
    let axes: Vec<usize> = (0..dims.len()).filter(|&axis| dims[axis] > 1).take(3).collect();
    let along = |values: &[u32], at: usize| f64::from(axes.get(at).map_or(0, |&axis| values[axis]));
    let (mut boxes, mut taken) = (Boxes::new(site, size), vec![false; size]);
    for (slot, place) in places() {
        let inside =
            place.coords.len() == dims.len() && place.coords.iter().zip(dims).all(|(at, dim)| at < dim);
        let index =
            || place.coords.iter().zip(dims).fold(0, |index, (&at, &dim)| index * dim as usize + at as usize);
        if place.dims != *dims || !inside || std::mem::replace(&mut taken[index()], true) {
            return None;
        }
        let bounds = [0, 1, 2].map(|at| along(&place.coords, at)).map(|lower| [lower, lower + 1.0]);
        boxes.push(bounds, f32::NAN, 0, Facts { id: 0, cells: 0, slot, former_slot: slot });
    }
    boxes.dimensions = axes.len();
    Some((dims.clone(), boxes.into_field(Origin::Owner, values)?))
}
