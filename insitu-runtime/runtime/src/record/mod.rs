//! Recording on one rank: each thread counts in its own lane, and the recorder sweeps them into frames.

mod budget;
mod cost;
pub mod counters;
pub mod functions;
pub mod handles;
pub mod lane;
pub mod links;
pub mod names;
pub mod pace;
pub mod patches;
mod recorder;
mod resources;
pub mod sites;
pub mod starving;
pub mod tallies;
pub mod tasks;
pub mod thread;

pub use recorder::Recorder;
