//! One block of the mesh, which is a cube of cells, and the physics on it.
//!
//! Level 0 covers the unit cube with blocks. Each further level has cells of half the width, and has blocks only where
//! it is hot. Around its own cells a block has a layer of ghost cells, which are copies of its neighbours' cells.

/// The number of cells along an edge of a block.
pub(crate) const CELLS: i32 = 8;
/// The number of blocks along an edge of level 0.
pub(crate) const ROOT_BLOCKS: i32 = 4;
pub(crate) const LEVELS: u32 = 3;
pub(crate) const TIME_STEP: f64 = 0.001;

/// D dt / dx² on the finest level, which must stay below 1/6.
const DIFFUSION: f64 = 0.12;
/// The heat that one step adds at the centre of the blast.
const POWER: f64 = 0.05;
/// The share of a cell's heat that leaks away in one step: k dt.
const LEAK: f64 = 0.006;
/// The coefficient of the heat that radiates away in one step: σ dt.
const RADIATION: f64 = 0.004;
const BLAST_RADIUS: f64 = 0.11;
/// The number of steps in which the blast circles the domain once.
const STEPS_PER_LAP: f64 = 1500.0;
/// Above this temperature, radiation is integrated in substeps. That makes the hot blocks costly.
const SUBSTEP_THRESHOLD: f64 = 0.3;
const SUBSTEPS: u32 = 24;
/// The number of cells along an edge of a block, with the ghost cell at each end.
const PADDED_CELLS: usize = CELLS as usize + 2;

/// The x, y and z index of a cell on some level, counted from the corner of the domain.
pub(crate) type Cell = [i32; 3];

/// Iterates over a box of cells, with x changing fastest.
pub(crate) fn cells_in(lower: Cell, size: [i32; 3]) -> impl Iterator<Item = Cell> {
    let along = move |axis: usize| lower[axis]..lower[axis] + size[axis];
    along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
}

/// The level and position of a block, whether or not the mesh has that block at present.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub level: u32,
    /// The x, y and z index of the block on its level.
    pub at: [i32; 3],
}

impl Key {
    /// Iterates over every possible block, in order of [`Self::id`].
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..LEVELS)
            .flat_map(|level| cells_in([0; 3], [ROOT_BLOCKS << level; 3]).map(move |at| Self { level, at }))
    }

    /// Returns a number that is unique across all levels. It is also the block's patch ID in rankscope.
    pub(crate) fn id(self) -> u64 {
        let coarser_blocks: i32 = (0..self.level).map(|level| (ROOT_BLOCKS << level).pow(3)).sum();
        (coarser_blocks + self.at.iter().rev().fold(0, |index, at| index * (ROOT_BLOCKS << self.level) + at))
            as u64
    }

    /// Returns the block on the next coarser level that contains this one, or `None` on level 0.
    pub(crate) fn parent(self) -> Option<Self> {
        Some(Self { level: self.level.checked_sub(1)?, at: self.at.map(|at| at >> 1) })
    }

    pub(crate) fn first_cell(self) -> Cell {
        self.at.map(|at| at * CELLS)
    }

    pub(crate) fn cells(self) -> impl Iterator<Item = Cell> {
        cells_in(self.first_cell(), [CELLS; 3])
    }

    /// Returns the coordinates of the lower corner if `side` is 0, and of the upper corner if it is 1.
    pub(crate) fn corner(self, side: i32) -> [f64; 3] {
        self.at.map(|at| f64::from(at + side) / f64::from(ROOT_BLOCKS << self.level))
    }
}

pub(crate) struct Block {
    pub key: Key,
    /// The temperature of each cell, ghost cells included.
    heat: Vec<f64>,
}

impl Block {
    /// Returns a block whose temperature is zero everywhere.
    pub(crate) fn cold(key: Key) -> Self {
        Self { key, heat: vec![0.0; PADDED_CELLS.pow(3)] }
    }

    fn index(&self, cell: Cell) -> usize {
        let first = self.key.first_cell();
        (0..3).rev().fold(0, |index, axis| index * PADDED_CELLS + (cell[axis] - first[axis] + 1) as usize)
    }

    pub(crate) fn set(&mut self, cell: Cell, value: f64) {
        let index = self.index(cell);
        self.heat[index] = value;
    }

    /// Returns this block's temperature at a cell of `level`.
    ///
    /// A cell of this level or a finer one gets the value of the cell that contains it. A cell of the next coarser
    /// level gets the mean of the eight cells inside it.
    pub(crate) fn sample(&self, level: u32, cell: Cell) -> f64 {
        match level.checked_sub(self.key.level) {
            Some(finer_by) => self.heat[self.index(cell.map(|at| at >> finer_by))],
            None => {
                cells_in(cell.map(|at| 2 * at), [2; 3]).map(|fine| self.heat[self.index(fine)] / 8.0).sum()
            }
        }
    }

    /// Iterates over the temperatures, without those of the ghost cells.
    pub(crate) fn values(&self) -> impl Iterator<Item = f64> {
        self.key.cells().map(|cell| self.heat[self.index(cell)])
    }

    /// Advances the diffusion term by one step. The ghost cells must be up to date.
    pub(crate) fn diffuse(&mut self) {
        let rate = DIFFUSION / f64::from(1 << (2 * (LEVELS - 1 - self.key.level)));
        let old = self.heat.clone();
        for cell in self.key.cells() {
            let at = self.index(cell);
            let neighbours: f64 = [1, PADDED_CELLS, PADDED_CELLS * PADDED_CELLS]
                .map(|by| old[at - by] + old[at + by])
                .iter()
                .sum();
            let value = old[at] + rate * (neighbours - 6.0 * old[at]);
            // Far from the heat, values would become subnormal, which is slow on some processors.
            self.heat[at] = if value < 1e-30 { 0.0 } else { value };
        }
    }

    /// Heats the cells inside the blast, and cools every cell. Returns the block's highest temperature.
    pub(crate) fn burn(&mut self, step: i64) -> f64 {
        let (sin, cos) = (std::f64::consts::TAU * step as f64 / STEPS_PER_LAP).sin_cos();
        let blast = [0.5 + 0.28 * cos, 0.5 + 0.28 * sin, 0.55 + 0.4 * sin * cos];
        let width = 1.0 / f64::from((CELLS * ROOT_BLOCKS) << self.key.level);
        let mut hottest = 0.0_f64;
        for cell in self.key.cells() {
            let offset = |axis: usize| ((f64::from(cell[axis]) + 0.5) * width - blast[axis]) / BLAST_RADIUS;
            let closeness = (1.0 - (0..3).map(|axis| offset(axis).powi(2)).sum::<f64>()).max(0.0);
            let at = self.index(cell);
            let mut heat = self.heat[at] * (1.0 - LEAK) + POWER * closeness * closeness;
            let substeps = if heat > SUBSTEP_THRESHOLD { SUBSTEPS } else { 1 };
            for _ in 0..substeps {
                heat -= RADIATION / f64::from(substeps) * heat.powi(4);
            }
            self.heat[at] = heat;
            hottest = hottest.max(heat);
        }
        hottest
    }

    /// Returns the blocks of the next finer level that would cover hot cells of this one, and so should exist.
    pub(crate) fn hot_children(&self) -> impl Iterator<Item = Key> {
        let (level, limit) = (self.key.level + 1, [0.01, 0.08, f64::INFINITY][self.key.level as usize]);
        let is_hot = move |child: &Key| {
            let mut covered_cells = cells_in(child.first_cell().map(|at| at / 2), [CELLS / 2; 3]);
            covered_cells.any(|cell| self.heat[self.index(cell)] > limit)
        };
        cells_in(self.key.at.map(|at| 2 * at), [2; 3]).map(move |at| Key { level, at }).filter(is_hot)
    }
}
