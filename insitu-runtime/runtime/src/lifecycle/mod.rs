//! Starts a recording on all ranks together, and ends it in `MPI_Finalize`.
//!
//! `start` calls `setup`, which is the collective part. `arrival_barrier` warns of ranks that never join, and
//! `thread_limit` checks that there is room for rankscope's threads. `signal_finalize` covers an `MPI_Finalize`
//! from a signal handler.

mod arrival_barrier;
pub(crate) mod finalize;
pub(crate) mod profiling;
mod setup;
mod signal_finalize;
pub(crate) mod start;
mod thread_limit;
