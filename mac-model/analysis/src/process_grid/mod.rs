//! Finds the process grid on which ranks exchange halos: the program's Cartesian communicator, or else a grid
//! that explains its messages. Pattern detection reports the grid, and placement advice cuts it into tiles.
//!
//! A [`Halo`] is a [`ProcessGrid`] together with the totals of the messages between its neighbours.

mod grid;
mod halo;
mod infer_grid;

pub(crate) use grid::ProcessGrid;
pub(crate) use halo::Halo;
