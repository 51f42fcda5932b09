//! Pure functions from a run, or a slice of it, to what is shown.

#![forbid(unsafe_code)]

pub mod breakdown;
pub mod compare;
pub mod difference;
pub mod efficiency;
pub mod fabric;
pub mod findings;
mod flows;
mod graph;
mod lattice;
pub mod matrix;
pub mod overhead;
pub mod patches;
pub mod patterns;
pub mod placement;
pub mod rebalance;
pub mod roll_up;
pub mod selection;
pub mod site;
pub mod strip;
pub mod threads;
pub mod traffic;
pub mod waiting;
