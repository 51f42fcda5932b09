//! The Application domain: tasks, patches and process grids.
//!
//! A task is a named region of the application's code, and tasks nest. A patch is a box of the simulated domain
//! that one rank owns at a time. These types are the keys and values of the tables in which a rank's measurements
//! are kept.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::cells::{Cells, read_next, write_next};
use crate::cells_of_fields;
use crate::gauge::OrderedF64;
use crate::symbols::{Symbol, Symbols};
use crate::table::{Max, merge_fields};

/// The name of the metric that gives the atoms in a patch. In a run that has it, a patch's cells are atoms too.
pub const ATOMS: &str = "atoms";

/// Returns whether the run with these symbols has the metric [`ATOMS`].
pub fn has_atoms(symbols: &Symbols) -> bool {
    symbols.all().iter().any(|symbol| matches!(symbol, Symbol::Metric(metric) if metric.name == ATOMS))
}

/// The exclusive time of a task, during which it was the innermost open one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskTime {
    /// How often the task ran.
    pub calls: u64,
    /// The time outside MPI calls.
    pub compute_ns: u64,
    /// The time inside MPI calls.
    pub mpi_ns: u64,
}
merge_fields!(TaskTime: calls, compute_ns, mpi_ns);
cells_of_fields!(TaskTime { calls: u64, compute_ns: u64, mpi_ns: u64 });

impl TaskTime {
    /// Returns the compute time plus the MPI time.
    pub fn total_ns(&self) -> u64 {
        self.compute_ns.saturating_add(self.mpi_ns)
    }
}

/// The lower and upper bound of a box on each of up to three axes. It dereferences to the list of those pairs.
///
/// A bound of NaN ends the list, so that no length is stored. A viewer may hold millions of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BoxBounds([[OrderedF64; 2]; 3]);

impl BoxBounds {
    const NO_AXES: Self = Self([[OrderedF64(f64::NAN); 2]; 3]);
}

impl Default for BoxBounds {
    fn default() -> Self {
        Self::NO_AXES
    }
}

impl Deref for BoxBounds {
    type Target = [[OrderedF64; 2]];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0[..self.0.iter().take_while(|[lower, _]| !lower.0.is_nan()).count()]
    }
}

impl FromIterator<[OrderedF64; 2]> for BoxBounds {
    fn from_iter<I: IntoIterator<Item = [OrderedF64; 2]>>(axes: I) -> Self {
        let (mut bounds, axes) = (Self::NO_AXES, axes.into_iter().take_while(|[lower, _]| !lower.0.is_nan()));
        bounds.0.iter_mut().zip(axes).for_each(|(own, ends)| *own = ends);
        bounds
    }
}

/// A box of the application's domain, as a table key. A patch that moves or is resized keeps its `id` but is a new
/// key.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Patch {
    /// The application's number for the patch.
    pub id: u64,
    /// The level of mesh refinement, where 0 is the coarsest.
    pub level: u32,
    /// The number of cells in the patch.
    pub cells: u64,
    /// The lower and upper bound on each of one to three axes. Only [`Self::OTHER`] has no axes.
    pub bounds: BoxBounds,
}

impl Patch {
    /// The key that collects the totals of patches which are no longer listed one by one.
    pub const OTHER: Self = Self { id: u64::MAX, level: 0, cells: 0, bounds: BoxBounds::NO_AXES };
}

/// The cells are the ID, the level, the number of mesh cells, the number of axes, and two bounds for each of three axes.
impl Cells for Patch {
    const WIDTH: usize = 10;

    fn write(&self, cells: &mut [u64]) {
        let head = ((self.id, self.level), (self.cells, self.bounds.len() as u64));
        let bounds = self.bounds.as_flattened().iter();
        bounds.fold(write_next(&head, cells), |cells, bound| write_next(bound, cells));
    }

    fn read(mut cells: &[u64]) -> Option<Self> {
        let ((id, level), (mesh_cells, axes)): (_, (_, u8)) = read_next(&mut cells)?;
        let axes = cells.as_chunks::<2>().0.get(..axes.into())?;
        let bounds = axes.iter().map(|ends| ends.map(|bits| OrderedF64(f64::from_bits(bits)))).collect();
        Some(Self { id, level, cells: mesh_cells, bounds })
    }
}

/// How long a rank owned one box of a patch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PatchStats {
    /// The time for which the rank owned the patch.
    pub owned_ns: u64,
    /// The number of steps in which the rank owned the patch.
    pub steps: u64,
    /// The last time at which the rank owned the patch, in nanoseconds since the recording began.
    pub until_ns: Max<u64>,
}
merge_fields!(PatchStats: owned_ns, steps, until_ns);
cells_of_fields!(PatchStats { owned_ns: u64, steps: u64, until_ns: Max<u64> });

/// A rank's position in a Cartesian communicator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GridPosition {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The number of processes in each dimension of the grid.
    pub dims: Vec<u32>,
    /// The rank's coordinate in each dimension.
    pub coords: Vec<u32>,
}
