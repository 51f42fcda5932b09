//! Counts what the threads of one MPI rank do, and cuts those counts into frames.
//!
//! A *task* is a named, timed region of the program, and a *patch* is a box of its simulation domain. A *frame* is
//! what the rank did over a range of steps or, before the first step hook, over a range of 10 ms *ticks*.
//!
//! Task hooks ([`task`]) and MPI wrappers ([`mpi_call`]) add to the calling thread's counters ([`thread`]). At the
//! end of a frame, [`frames`] notes how much all threads' counters have grown. It later builds the frame from that
//! and from the [`collectors`], on the rank's helper thread. The runtime crate then sends the frame to rank 0. This
//! crate never calls MPI, and it takes its clock from a [`host::Host`].

pub mod code_address;
pub mod collectors;
pub mod cpu_clock;
mod cpu_wait;
pub mod frames;
pub mod guard;
pub mod host;
pub mod mpi_call;
pub mod mpi_function;
pub mod parallel_region;
pub mod patch;
pub mod peer_message_counts;
pub mod procfs;
pub mod pthread_local;
pub mod range;
pub mod reentry;
pub mod stack;
pub mod state;
pub mod symbols;
pub mod task;
mod task_handles;
pub mod text;
pub mod thread;
pub mod trace;
