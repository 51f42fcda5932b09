//! The Application domain: tasks, patches and process grids.
//!
//! A task is a named region of the application's code, and tasks nest. A patch is a box of the simulated domain
//! that one rank owns at a time. These types are the keys and values of the tables in which a rank's measurements
//! are kept.

use serde::{Deserialize, Serialize};
use tinyvec::ArrayVec;

use crate::gauge::{Gauge, OrderedF64};
use crate::symbols::SymbolId;
use crate::table::{Max, Table, merge_fields};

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

impl TaskTime {
    /// Returns the compute time plus the MPI time.
    pub fn total_ns(&self) -> u64 {
        self.compute_ns.saturating_add(self.mpi_ns)
    }
}

/// A box of the application's domain, as a table key. A patch that moves or is resized keeps its `id` but is a new
/// key.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Patch {
    /// The application's number for the patch.
    pub id: u64,
    /// The level of mesh refinement, where 0 is the coarsest.
    pub level: u32,
    /// The number of cells in the patch.
    pub cells: u64,
    /// The lower and upper bound on each of one to three axes. Only [`Self::OTHER`] has no axes.
    pub bounds: ArrayVec<[[OrderedF64; 2]; 3]>,
}

impl Patch {
    /// The key that collects the totals of patches which are no longer listed one by one.
    pub const OTHER: Self = Self {
        id: u64::MAX,
        level: 0,
        cells: 0,
        bounds: ArrayVec::from_array_empty([[OrderedF64(0.0); 2]; 3]),
    };
}

/// What a rank measured on one patch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PatchStats {
    /// The time for which the rank owned the patch.
    pub owned_ns: u64,
    /// The number of steps in which the rank owned the patch.
    pub steps: u64,
    /// The last time at which the rank owned the patch, in nanoseconds since the recording began.
    pub until_ns: Max<u64>,
    /// The part of the rank's task time that was measured on this patch.
    pub tasks: Table<SymbolId, TaskTime>,
    /// The values that the application sampled on this patch, by metric.
    pub gauges: Table<SymbolId, Gauge>,
}
merge_fields!(PatchStats: owned_ns, steps, until_ns, tasks, gauges);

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
