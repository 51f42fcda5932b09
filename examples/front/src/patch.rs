//! One patch, which is a square of the grid, and the physics on it.
//!
//! The field `u` is 0 where nothing has burnt and 1 where everything has. Around its own cells a patch has a ring of
//! ghost cells, which are copies of its neighbours' edges.

/// The number of patches along a side of the domain.
pub(crate) const PATCHES: usize = 16;
/// The number of cells along a side of a patch.
pub(crate) const CELLS: usize = 24;
pub(crate) const ALL_CELLS: usize = (PATCHES * CELLS).pow(2);
pub(crate) const TIME_STEP: f64 = 0.001;

/// D dt / dx², which must stay below 1/4.
const DIFFUSION: f64 = 0.2;
/// The reaction's rate times the time step: k dt.
const RATE: f64 = 0.04;
/// The equation's a. Above it `u` grows, and below it `u` decays.
const THRESHOLD: f64 = 0.25;
/// A reacting cell is integrated in this many substeps, which makes the patches on the front costly.
const SUBSTEPS: usize = 40;
/// Where `u` is in this range, the reaction is under way.
const REACTING: std::ops::Range<f64> = 0.01..0.99;
/// The centre of the disc that is burning at the start.
const SPARK: [f64; 2] = [0.28, 0.72];
const SPARK_RADIUS: f64 = 0.05;

#[derive(Clone, Copy)]
pub(crate) enum Side {
    West,
    East,
    South,
    North,
}

impl Side {
    pub(crate) const ALL: [Self; 4] = [Self::West, Self::East, Self::South, Self::North];

    pub(crate) fn opposite(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// Returns the row and column of a cell along this side: a ghost cell at depth 0, and an edge cell at depth 1.
    fn cell(self, along: usize, depth: usize) -> (usize, usize) {
        match self {
            Self::West => (along, depth),
            Self::East => (along, CELLS + 1 - depth),
            Self::South => (depth, along),
            Self::North => (CELLS + 1 - depth, along),
        }
    }
}

pub(crate) type Edge = [f64; CELLS];

pub(crate) struct Patch {
    /// The patch's number, counted row by row from the south-west.
    pub id: u64,
    /// The field by row and column, ghost cells included.
    u: [[f64; CELLS + 2]; CELLS + 2],
}

impl Patch {
    /// Returns a patch in its initial state: 1 inside the spark, and 0 elsewhere.
    pub(crate) fn ignited(id: u64) -> Self {
        let mut patch = Self { id, u: [[0.0; _]; _] };
        let [x0, y0] = patch.corner(0);
        let centre = |index: usize| (index as f64 - 0.5) / (PATCHES * CELLS) as f64;
        patch.u = std::array::from_fn(|row| {
            std::array::from_fn(|column| {
                let distance = (x0 + centre(column) - SPARK[0]).hypot(y0 + centre(row) - SPARK[1]);
                f64::from(distance < SPARK_RADIUS)
            })
        });
        patch
    }

    /// Returns the coordinates of the south-west corner if `side` is 0, and of the north-east corner if it is 1.
    pub(crate) fn corner(&self, side: usize) -> [f64; 2] {
        let id = self.id as usize;
        [id % PATCHES, id / PATCHES].map(|index| (index + side) as f64 / PATCHES as f64)
    }

    pub(crate) fn edge(&self, side: Side) -> Edge {
        std::array::from_fn(|along| side.cell(along + 1, 1)).map(|(row, column)| self.u[row][column])
    }

    pub(crate) fn set_ghosts(&mut self, side: Side, values: &Edge) {
        for (along, &value) in values.iter().enumerate() {
            let (row, column) = side.cell(along + 1, 0);
            self.u[row][column] = value;
        }
    }

    /// Advances the diffusion term by one step. The ghost cells must be up to date.
    pub(crate) fn diffuse(&mut self) {
        let old = self.u;
        for (rows, new) in old.windows(3).zip(&mut self.u[1..]) {
            for at in 1..=CELLS {
                let around = rows[0][at] + rows[2][at] + rows[1][at - 1] + rows[1][at + 1];
                let value = rows[1][at] + DIFFUSION * (around - 4.0 * rows[1][at]);
                // Far ahead of the front, values would become subnormal, which is slow on some processors.
                new[at] = if value < 1e-30 { 0.0 } else { value };
            }
        }
    }

    /// Advances the reaction term by one step. Returns how many cells are reacting, and how many have burnt.
    pub(crate) fn react(&mut self) -> (u64, u64) {
        let (mut reacting, mut burnt) = (0, 0);
        for u in self.u[1..=CELLS].iter_mut().flat_map(|row| &mut row[1..=CELLS]) {
            let is_reacting = REACTING.contains(u);
            let (substeps, rate) = if is_reacting { (SUBSTEPS, RATE / SUBSTEPS as f64) } else { (1, RATE) };
            for _ in 0..substeps {
                *u += rate * *u * (1.0 - *u) * (*u - THRESHOLD);
            }
            reacting += u64::from(is_reacting);
            burnt += u64::from(*u > 0.5);
        }
        (reacting, burnt)
    }

    /// Estimates the work of the next step, as a number of updates of a cell.
    pub(crate) fn cost(&self) -> u64 {
        let cells = self.u[1..=CELLS].iter().flat_map(|row| &row[1..=CELLS]);
        cells.map(|u| if REACTING.contains(u) { 1 + SUBSTEPS as u64 } else { 2 }).sum()
    }

    /// Returns the patch's whole state as one buffer, to send or to receive into.
    pub(crate) fn cells(&mut self) -> &mut [f64] {
        self.u.as_flattened_mut()
    }

    /// Returns a hash that depends on every bit of every cell, and on the cell's position.
    pub(crate) fn checksum(&self) -> u64 {
        let cells = self.u[1..=CELLS].iter().flat_map(|row| &row[1..=CELLS]);
        cells.fold(self.id, |sum, u| (sum ^ u.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23))
    }
}
