//! Patches, or the ranks of a grid, as boxes in the unit cube, kept so that a million can be scanned in a frame.

use std::ops::Range;

use rankscope_model::analysis::patches::{Origin, Projection};
use rankscope_model::analysis::site::Site;
use rankscope_model::application::Patch;

/// Blocks are culled this many at a time; those of one owner tend to lie together.
const CHUNK: usize = 64;

#[derive(Clone, Copy)]
pub struct Block {
    pub lower: [f32; 3],
    pub upper: [f32; 3],
    /// NaN if it has none.
    pub value: f32,
    pub level: u32,
}

/// What only a tooltip or a selection needs.
#[derive(Clone, Copy)]
pub struct Facts {
    pub id: u64,
    pub cells: u64,
    pub slot: u32,
}

pub struct Field {
    pub dimensions: usize,
    /// The physical bounds that the unit cube stands for.
    pub domain: [[f64; 2]; 3],
    pub origin: Origin,
    pub blocks: Vec<Block>,
    pub facts: Vec<Facts>,
    /// Each slot's blocks.
    pub owned: Vec<Range<u32>>,
    /// The coarsest and the finest level.
    pub levels: [u32; 2],
    /// The least and the greatest value, and the block that has the greatest.
    pub range: [f64; 2],
    pub highest: usize,
    pub lacks_values: bool,
    /// The box round each chunk of blocks.
    hulls: Vec<Block>,
}

/// A patch with one axis is a bar, in a row for its level.
fn bounds(patch: &Patch) -> [[f64; 2]; 3] {
    let fallback = [[0.0, 1.0], [f64::from(patch.level), f64::from(patch.level) + 1.0], [0.0, 1.0]];
    std::array::from_fn(|axis| patch.bounds.get(axis).map_or(fallback[axis], |ends| ends.map(|end| end.0)))
}

impl Field {
    /// `values` are the owners', by slot.
    pub fn of_patches(site: &Site, projection: &Projection<'_>, values: &[f64]) -> Option<Self> {
        let (mut dimensions, mut domain) = (0, [[f64::MAX, f64::MIN]; 3]);
        for shown in &projection.patches {
            dimensions = dimensions.max(shown.patch.bounds.len().min(3));
            for (ends, [lower, upper]) in domain.iter_mut().zip(bounds(shown.patch)) {
                ends[0] = if lower < ends[0] { lower } else { ends[0] };
                ends[1] = if upper > ends[1] { upper } else { ends[1] };
            }
        }
        // A plane in space is drawn as a plane.
        dimensions -= usize::from(dimensions == 3 && domain[2][0] == domain[2][1]);
        let mut field = Self::empty(site, dimensions, domain, projection.origin, projection.patches.len());
        for shown in &projection.patches {
            let Some(slot) = site.slot(shown.owner) else { continue };
            let value =
                if projection.origin == Origin::Owner { values[slot as usize] as f32 } else { shown.value };
            let &Patch { id, cells, level, .. } = shown.patch;
            field.push(bounds(shown.patch), value, level, Facts { id, cells, slot });
        }
        field.finished()
    }

    /// The grid's shape, and its ranks by their first three axes that have more than one place. `None` unless
    /// all ranks are in one grid: several, as on split communicators, would put ranks on top of each other.
    pub fn of_grid(site: &Site, values: &[f64]) -> Option<(Vec<u32>, Self)> {
        let places = || (0..).zip(&site.seats).filter_map(|(slot, seat)| Some((slot, seat.grid.as_ref()?)));
        let dims = &places().next()?.1.dims;
        let size = dims.iter().try_fold(1_usize, |size, &dim| size.checked_mul(dim as usize))?;
        if size != places().count() || size == 1 {
            return None;
        }
        let axes: Vec<usize> = (0..dims.len()).filter(|&axis| dims[axis] > 1).take(3).collect();
        let along = |values: &[u32], at: usize, default| {
            f64::from(axes.get(at).map_or(default, |&axis| values[axis]))
        };
        let domain = [0, 1, 2].map(|at| [0.0, along(dims, at, 1)]);
        let (mut field, mut taken) =
            (Self::empty(site, axes.len(), domain, Origin::Owner, size), vec![false; size]);
        for (slot, place) in places() {
            let inside =
                place.coords.len() == dims.len() && place.coords.iter().zip(dims).all(|(at, dim)| at < dim);
            let index = || {
                place.coords.iter().zip(dims).fold(0, |index, (&at, &dim)| index * dim as usize + at as usize)
            };
            if place.dims != *dims || !inside || std::mem::replace(&mut taken[index()], true) {
                return None;
            }
            let bounds = [0, 1, 2].map(|at| along(&place.coords, at, 0)).map(|lower| [lower, lower + 1.0]);
            field.push(bounds, values[slot as usize] as f32, 0, Facts { id: 0, cells: 0, slot });
        }
        Some((dims.clone(), field.finished()?))
    }

    fn empty(site: &Site, dimensions: usize, domain: [[f64; 2]; 3], origin: Origin, count: usize) -> Self {
        Self {
            dimensions,
            domain,
            origin,
            blocks: Vec::with_capacity(count),
            facts: Vec::with_capacity(count),
            owned: vec![0..0; if count == 0 { 0 } else { site.seats.len() }],
            levels: [u32::MAX, 0],
            range: [f64::INFINITY, f64::NEG_INFINITY],
            highest: 0,
            lacks_values: false,
            hulls: Vec::new(),
        }
    }

    /// An owner's blocks come one after the other.
    fn push(&mut self, bounds: [[f64; 2]; 3], value: f32, level: u32, facts: Facts) {
        let corner = |end: usize| [0, 1, 2].map(|axis| self.fraction(axis, bounds[axis][end]));
        let (block, index) = (Block { lower: corner(0), upper: corner(1), value, level }, self.blocks.len());
        let owned = &mut self.owned[facts.slot as usize];
        *owned = if owned.end == 0 { index as u32 } else { owned.start }..index as u32 + 1;
        self.levels = [self.levels[0].min(level), self.levels[1].max(level)];
        if f64::from(value) > self.range[1] {
            (self.range[1], self.highest) = (value.into(), index);
        }
        if f64::from(value) < self.range[0] {
            self.range[0] = value.into();
        }
        self.lacks_values |= value.is_nan();
        self.blocks.push(block);
        self.facts.push(facts);
    }

    fn finished(mut self) -> Option<Self> {
        self.hulls = self.blocks.chunks(CHUNK).filter_map(hull).collect();
        (!self.blocks.is_empty()).then_some(self)
    }

    pub fn extent(&self, axis: usize) -> f64 {
        (self.domain[axis][1] - self.domain[axis][0]).clamp(f64::MIN_POSITIVE, f64::MAX)
    }

    /// From a physical coordinate to the unit cube, and back.
    pub fn fraction(&self, axis: usize, coordinate: f64) -> f32 {
        ((coordinate - self.domain[axis][0]) / self.extent(axis)) as f32
    }

    pub fn coordinate(&self, axis: usize, fraction: f64) -> f64 {
        self.domain[axis][0] + fraction * self.extent(axis)
    }

    /// Calls `visit` with every block in the chunks whose hull is `near`.
    pub fn scan(&self, near: impl Fn(&Block) -> bool, mut visit: impl FnMut(u32, &Block)) {
        for (chunk, _) in self.hulls.iter().enumerate().filter(|(_, hull)| near(hull)) {
            let blocks = self.blocks[chunk * CHUNK..].iter().take(CHUNK);
            ((chunk * CHUNK) as u32..).zip(blocks).for_each(|(index, block)| visit(index, block));
        }
    }
}

fn hull(blocks: &[Block]) -> Option<Block> {
    blocks.iter().copied().reduce(|a, b| Block {
        lower: [0, 1, 2]
            .map(|axis| if b.lower[axis] < a.lower[axis] { b.lower[axis] } else { a.lower[axis] }),
        upper: [0, 1, 2]
            .map(|axis| if b.upper[axis] > a.upper[axis] { b.upper[axis] } else { a.upper[axis] }),
        ..a
    })
}
