//! Tests of the crates in `mac-model`, on generated runs.

mod advice;
mod analysis;
mod coarsening;
mod comparing;
mod exploring;
mod indexing;
mod joining;
mod network;
mod options;
mod own_cost;
mod properties;
mod sampled;
mod secrets;
mod stalls;
mod steering;
mod threads;
mod waiting;
