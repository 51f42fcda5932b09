//! Predicts a larger run from several small ones, part by part.
//!
//! Each run is first reduced to a [`MeasuredRun`]. A [`Model`] fits a scaling law to the time and the counts of each [`Part`], and
//! composes those: parts in sequence add up, a loop multiplies, and of groups of ranks the slowest counts. A [`Prediction`] is
//! what the model gives for one point. The crate `rankscope-scaling` fits each law.

mod caveats;
mod dominance;
mod error;
mod groups;
mod measured;
mod model;
mod parameters;
mod part;
mod prediction;
mod sequence;

pub use rankscope_scaling::{Estimate, Factor, Fit, Law, Point, Term};

pub use self::caveats::Caveat;
pub use self::dominance::Dominance;
pub use self::error::ModelError;
pub use self::measured::{MeasuredRun, numbers_of};
pub use self::model::Model;
pub use self::parameters::{Parameters, Request};
pub use self::part::{Count, Part, PartKind};
pub use self::prediction::{PartPrediction, Predicted, Prediction, WhatIf};
