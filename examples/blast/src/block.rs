//! One cube of cells, and the physics on it.

/// Cells along an edge of a block, and blocks along an edge of level 0.
pub const CELLS: i32 = 8;
pub const ROOT_BLOCKS: i32 = 4;
pub const LEVELS: u32 = 3;
pub const TIME_STEP: f64 = 0.001;

/// D dt / dx² on the finest level, which must stay below 1/6.
const DIFFUSION: f64 = 0.12;
/// What a step adds at the heart of the blast, and the rates at which heat leaks and radiates away.
const POWER: f64 = 0.05;
const LEAK: f64 = 0.006;
const RADIATION: f64 = 0.004;
const BLAST_RADIUS: f64 = 0.11;
const STEPS_PER_LAP: f64 = 1500.0;
/// Above this temperature, radiation is integrated in substeps.
const GLOWING: f64 = 0.3;
const SUBSTEPS: u32 = 24;
/// Along an edge, with a ghost at each end.
const PADDED: usize = CELLS as usize + 2;

/// Counted from the corner of the domain, on some level.
pub type Cell = [i32; 3];

pub fn cells_in(lower: Cell, size: [i32; 3]) -> impl Iterator<Item = Cell> {
    let along = move |axis: usize| lower[axis]..lower[axis] + size[axis];
    along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
}

/// A place for a block. Each level halves the cells of the one below, which it covers in part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub level: u32,
    pub at: [i32; 3],
}

impl Key {
    /// Every place, in order of id.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..LEVELS)
            .flat_map(|level| cells_in([0; 3], [ROOT_BLOCKS << level; 3]).map(move |at| Self { level, at }))
    }

    pub fn id(self) -> u64 {
        let below: i32 = (0..self.level).map(|level| (ROOT_BLOCKS << level).pow(3)).sum();
        (below + self.at.iter().rev().fold(0, |index, at| index * (ROOT_BLOCKS << self.level) + at)) as u64
    }

    pub fn parent(self) -> Option<Self> {
        Some(Self { level: self.level.checked_sub(1)?, at: self.at.map(|at| at >> 1) })
    }

    pub fn first_cell(self) -> Cell {
        self.at.map(|at| at * CELLS)
    }

    pub fn cells(self) -> impl Iterator<Item = Cell> {
        cells_in(self.first_cell(), [CELLS; 3])
    }

    /// The lower corner for 0, and the upper one for 1.
    pub fn corner(self, which: i32) -> [f64; 3] {
        self.at.map(|at| f64::from(at + which) / f64::from(ROOT_BLOCKS << self.level))
    }
}

pub struct Block {
    pub key: Key,
    heat: Vec<f64>,
}

impl Block {
    pub fn cold(key: Key) -> Self {
        Self { key, heat: vec![0.0; PADDED.pow(3)] }
    }

    fn index(&self, cell: Cell) -> usize {
        let first = self.key.first_cell();
        (0..3).rev().fold(0, |index, axis| index * PADDED + (cell[axis] - first[axis] + 1) as usize)
    }

    pub fn set(&mut self, cell: Cell, value: f64) {
        let index = self.index(cell);
        self.heat[index] = value;
    }

    /// The value for a cell of any finer level, of this one, or of the next coarser.
    pub fn sample(&self, level: u32, cell: Cell) -> f64 {
        match level.checked_sub(self.key.level) {
            Some(finer_by) => self.heat[self.index(cell.map(|at| at >> finer_by))],
            None => {
                cells_in(cell.map(|at| 2 * at), [2; 3]).map(|fine| self.heat[self.index(fine)] / 8.0).sum()
            }
        }
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.key.cells().map(|cell| self.heat[self.index(cell)])
    }

    pub fn diffuse(&mut self) {
        let rate = DIFFUSION / f64::from(1 << (2 * (LEVELS - 1 - self.key.level)));
        let old = self.heat.clone();
        for cell in self.key.cells() {
            let at = self.index(cell);
            let around: f64 = [1, PADDED, PADDED * PADDED].map(|by| old[at - by] + old[at + by]).iter().sum();
            let value = old[at] + rate * (around - 6.0 * old[at]);
            // The far tail would become subnormal, which is slow on some processors.
            self.heat[at] = if value < 1e-30 { 0.0 } else { value };
        }
    }

    /// Heats the cells that the blast is on, and cools all. Returns the highest temperature.
    pub fn burn(&mut self, step: i64) -> f64 {
        let (sin, cos) = (std::f64::consts::TAU * step as f64 / STEPS_PER_LAP).sin_cos();
        let blast = [0.5 + 0.28 * cos, 0.5 + 0.28 * sin, 0.55 + 0.4 * sin * cos];
        let width = 1.0 / f64::from((CELLS * ROOT_BLOCKS) << self.key.level);
        let mut hottest = 0.0_f64;
        for cell in self.key.cells() {
            let offset = |axis: usize| ((f64::from(cell[axis]) + 0.5) * width - blast[axis]) / BLAST_RADIUS;
            let nearness = (1.0 - (0..3).map(|axis| offset(axis).powi(2)).sum::<f64>()).max(0.0);
            let at = self.index(cell);
            let mut heat = self.heat[at] * (1.0 - LEAK) + POWER * nearness * nearness;
            let substeps = if heat > GLOWING { SUBSTEPS } else { 1 };
            for _ in 0..substeps {
                heat -= RADIATION / f64::from(substeps) * heat.powi(4);
            }
            self.heat[at] = heat;
            hottest = hottest.max(heat);
        }
        hottest
    }

    /// The places on the next level that lie over hot cells.
    pub fn hot_children(&self) -> impl Iterator<Item = Key> {
        let (level, limit) = (self.key.level + 1, [0.01, 0.08, f64::INFINITY][self.key.level as usize]);
        let is_hot = move |child: &Key| {
            let mut under = cells_in(child.first_cell().map(|at| at / 2), [CELLS / 2; 3]);
            under.any(|cell| self.heat[self.index(cell)] > limit)
        };
        cells_in(self.key.at.map(|at| 2 * at), [2; 3]).map(move |at| Key { level, at }).filter(is_hot)
    }
}
