//! Computes what rankscope shows about a recording: metrics, wait states, findings, advice, comparisons and scaling models.
//!
//! The input comes from `rankscope-store`. A *run* is an opened recording, and a *slice* is a range of its
//! steps with each rank's data summed over that range. A *task* is a timed region of the application, and a
//! *patch* is a box of its mesh that one rank owns. The output goes to the dashboard and to the report.
//!
//! Every function here is pure: it does no I/O, and gives the same result for the same
//! recording. The computing modules return figures, and [`text`] alone puts them into words.

#![forbid(unsafe_code)]

pub mod breakdown;
pub mod compare;
pub mod difference;
pub mod efficiency;
pub mod fabric;
pub mod findings;
mod flows;
pub mod gpus;
mod graph;
pub mod matrix;
pub mod overhead;
pub mod patterns;
pub mod placement;
mod process_grid;
pub mod projection;
pub mod rank_map;
pub mod rebalance;
pub mod roles;
pub mod sampled;
pub mod scaling;
pub mod selection;
pub mod spread;
pub mod strip;
pub mod text;
pub mod threads;
pub mod traffic;
pub mod waiting;
