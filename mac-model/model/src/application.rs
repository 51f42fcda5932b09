//! The Application domain: tasks, patches and process grids.

use serde::{Deserialize, Serialize};
use tinyvec::ArrayVec;

use crate::gauge::{Gauge, OrderedF64};
use crate::symbols::SymbolId;
use crate::table::{Max, Table, merge_fields};

/// The time for which a task was the innermost open one. Its whole time adds that of the tasks inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskTime {
    pub calls: u64,
    pub compute_ns: u64,
    pub mpi_ns: u64,
}
merge_fields!(TaskTime: calls, compute_ns, mpi_ns);

impl TaskTime {
    pub fn total_ns(&self) -> u64 {
        self.compute_ns.saturating_add(self.mpi_ns)
    }
}

/// A box of the application's domain. Moving or resizing it makes a new key under the same id.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Patch {
    pub id: u64,
    pub level: u32,
    pub cells: u64,
    /// The lower and upper bound on each of one to three axes. With none, this is the "other" patch.
    pub bounds: ArrayVec<[[OrderedF64; 2]; 3]>,
}

impl Patch {
    /// The key that patches long gone fold into.
    pub const OTHER: Self = Self {
        id: u64::MAX,
        level: 0,
        cells: 0,
        bounds: ArrayVec::from_array_empty([[OrderedF64(0.0); 2]; 3]),
    };
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PatchStats {
    /// For how long, and over how many steps, the rank held the patch.
    pub owned_ns: u64,
    pub steps: u64,
    /// The last moment at which it did.
    pub until_ns: Max<u64>,
    /// The part of the rank's task time that was measured on this patch.
    pub tasks: Table<SymbolId, TaskTime>,
    pub gauges: Table<SymbolId, Gauge>,
}
merge_fields!(PatchStats: owned_ns, steps, until_ns, tasks, gauges);

/// A rank's place in a Cartesian communicator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GridPosition {
    pub rank: u32,
    pub dims: Vec<u32>,
    pub coords: Vec<u32>,
}
