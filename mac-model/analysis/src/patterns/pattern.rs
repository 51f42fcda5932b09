//! The communication patterns that the report and the dashboard name.

/// A pattern in the point-to-point traffic of a run.
#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    /// Ranks exchange halos with their neighbours on a grid.
    Halo {
        /// The length of each axis. Axes of length 1 are left out.
        grid: Vec<u32>,
        /// Whether messages wrap round each axis. It is unknown on an axis of two ranks.
        periodic: Vec<Option<bool>>,
        /// Whether ranks also send across edges and corners.
        has_corners: bool,
        /// Whether the grid is that of a Cartesian communicator.
        is_declared: bool,
    },
    /// Ranks exchange messages with a few peers each, but on no grid.
    IrregularHalo {
        /// The greatest number of peers of a sampled rank.
        most_neighbours: usize,
    },
    /// Messages go round most ranks in one direction.
    Ring {
        /// The number of ranks in the ring.
        ranks: usize,
    },
    /// One rank hands out work to most others, and receives their results.
    MasterWorker {
        /// That rank.
        master: u32,
        /// The number of ranks that it serves.
        workers: usize,
    },
}
