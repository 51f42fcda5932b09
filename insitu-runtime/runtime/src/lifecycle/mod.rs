//! Starts a recording on all ranks together, and ends it in `MPI_Finalize`.

mod arrival_barrier;
pub(crate) mod finalize;
mod setup;
mod signal_finalize;
pub(crate) mod start;
mod thread_limit;
