//! Recording on one rank: each thread counts in its own lane, and the recorder sweeps them into frames.

pub mod lane;
pub mod names;
mod pace;
pub mod patches;
mod recorder;
mod resources;

pub use recorder::Recorder;
