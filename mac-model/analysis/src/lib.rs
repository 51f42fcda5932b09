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
pub mod rank_map;
pub mod rebalance;
pub mod roll_up;
pub mod selection;
pub mod strip;
pub mod text;
pub mod threads;
pub mod traffic;
pub mod waiting;
