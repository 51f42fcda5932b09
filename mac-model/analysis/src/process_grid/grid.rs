//! A grid of ranks, and its geometry.
//!
//! A *vertex* is a rank's index among the recorded ranks. A *position* numbers the points of the grid with
//! the last axis running fastest, as MPI does.

use rankscope_store::run::Run;

use crate::graph::NONE;

/// A grid with more axes than this is not recognised.
pub(super) const MAX_AXES: usize = 6;

/// An arrangement of the ranks on a grid.
#[derive(Clone, Debug)]
pub(crate) struct ProcessGrid {
    /// The length of each axis. Axes of length 1 are left out.
    pub dims: Vec<u32>,
    /// Each vertex's position, or [`NONE`] if it is outside the grid. Empty if every position equals its
    /// vertex.
    pub(super) positions: Vec<u32>,
}

/// Where a peer lies on the grid, seen from a rank. Every axis is assumed to wrap round.
pub(super) enum Direction {
    /// One grid point away along `axis`. `sides` says whether that is downwards or upwards; on an axis of two
    /// it is both.
    Face { axis: usize, sides: [bool; 2] },
    /// One grid point away along each of several axes: across an edge or a corner.
    Diagonal,
    /// Not a neighbour.
    Far,
}

impl ProcessGrid {
    /// Returns a vertex's coordinates, padded with zeros, or `None` if it is outside the grid.
    pub(crate) fn coordinates(&self, vertex: u32) -> Option<[u32; MAX_AXES]> {
        let mut position =
            Some(self.positions.get(vertex as usize).map_or(vertex, |&it| it)).filter(|&it| it != NONE)?;
        let mut coordinates = [0; MAX_AXES];
        for (coordinate, dim) in coordinates.iter_mut().zip(&self.dims).rev() {
            (*coordinate, position) = (position % dim, position / dim);
        }
        Some(coordinates)
    }

    /// Returns where `peer` lies, seen from the coordinates `own`.
    pub(super) fn direction(&self, own: [u32; MAX_AXES], peer: u32) -> Direction {
        let Some(other) = self.coordinates(peer) else { return Direction::Far };
        let mut direction = None;
        for (axis, &dim) in self.dims.iter().enumerate().filter(|it| own[it.0] != other[it.0]) {
            let sides = [(other[axis] + 1) % dim == own[axis], (own[axis] + 1) % dim == other[axis]];
            if sides == [false; 2] {
                return Direction::Far;
            }
            direction =
                Some(if direction.is_some() { Direction::Diagonal } else { Direction::Face { axis, sides } });
        }
        direction.unwrap_or(Direction::Far)
    }

    /// Returns how many diagonal neighbours lie between two of a rank's faces. `crossed` says for each axis
    /// whether the rank sends across its lower and its upper face.
    pub(super) fn edges_between(&self, crossed: &[[bool; 2]]) -> usize {
        let along = self
            .dims
            .iter()
            .zip(crossed)
            .map(|(&dim, sides)| sides.iter().filter(|&&it| it).count().min(dim as usize - 1));
        // Each face pairs up with every face on the earlier axes.
        along.fold((0, 0), |(faces, edges), more| (faces + more, edges + faces * more)).1
    }

    /// Returns the grid of the program's Cartesian communicator, if all its ranks report the same one.
    pub(super) fn declared(run: &Run) -> Option<Self> {
        let all = &run.ranks.values().find_map(|history| history.grid.as_ref())?.dims;
        let size = all.iter().try_fold(1_u32, |size, &dim| size.checked_mul(dim))?;
        let mut positions = Vec::new();
        for grid in run.ranks.values().map(|history| history.grid.as_ref()) {
            positions.push(match grid {
                Some(grid) if grid.dims != *all || grid.coords.len() != all.len() => return None,
                Some(grid) => (grid.coords.iter().zip(all))
                    .try_fold(0, |position, (&at, &dim)| (at < dim).then(|| position * dim + at))?,
                None => NONE,
            });
        }
        let dims: Vec<u32> = all.iter().copied().filter(|&dim| dim > 1).collect();
        let members = positions.iter().filter(|&&position| position != NONE).count();
        (members == size as usize && (1..=MAX_AXES).contains(&dims.len())).then_some(Self { dims, positions })
    }

    /// Returns every grid of up to three axes that holds `count` ranks in rank order.
    pub(super) fn in_rank_order(count: u32) -> impl Iterator<Item = Self> {
        let divisors = |number: u32| {
            let small = (2..=number.isqrt()).filter(move |&divisor| number.is_multiple_of(divisor));
            small.flat_map(move |divisor| [divisor, number / divisor])
        };
        let shapes = divisors(count).flat_map(move |first| {
            let rest = count / first;
            divisors(rest).map(move |second| vec![first, second, rest / second]).chain([vec![first, rest]])
        });
        shapes.chain((count > 1).then(|| vec![count])).map(|dims| Self { dims, positions: Vec::new() })
    }
}
