//! Advises which ranks should share a node, so that fewer bytes pass between nodes.
//!
//! The ranks form a graph whose edges are weighted by bytes, and the advice is a partition of it in which
//! each node keeps its number of ranks. Point-to-point and one-sided bytes count; collectives take routes
//! that the MPI library chooses, and are left out, except for neighbourhood collectives. Compute load is
//! ignored. The same recording always gives
//! the same advice. [`advise`] runs the full search. [`estimate()`] predicts only the [`Gain`], quickly
//! enough for every picture of the dashboard.

mod advice;
mod bisection;
mod estimate;
mod fm_refine;
mod gain;
mod greedy_fill;
mod search;
mod tiles;

pub use advice::{Advice, NodePlan, advise};
pub use estimate::estimate;
pub use gain::Gain;
