//! The part of rankscope that runs inside each MPI rank, around the counters of `rankscope-recorder`.
//!
//! Data comes in through [`hooks`] (Rust programs), [`api`] and [`task`] (the C interface), [`mpi_events`] (the MPI
//! wrappers) and [`framework`] (Kokkos, OpenMP and others). The recorder cuts it into *frames*, each of which is
//! what one rank did over a range of steps or of time. The *session* is the part of the rank's recording that
//! the application's threads change. Each rank's *helper thread* builds the frames and sends them towards rank 0, whose
//! writer thread appends them to the recording. This crate also starts and ends the recording, lets a user steer the
//! run, and watches for ranks that stall.
//!
//! Simulations depend on `rankscope-hooks`, which joins these hooks to the MPI wrappers.

pub mod api;
mod auto_step;
pub mod bench_support;
mod clock;
pub mod framework;
mod gpu;
mod helper;
pub mod hooks;
mod host;
mod install;
mod lifecycle;
mod machine;
pub mod mpi_events;
mod mpi_state;
mod notes;
mod outbox;
mod parcel;
mod secrets;
mod session;
mod simulation_codes;
mod spawn;
mod steering;
mod symbolise;
pub mod task;
mod task_names;
mod trace;
mod transport;
mod tree_progress;
mod tree_shape;
mod watchdog;
mod wrapped_library;
mod writer;

pub use self::machine::environment::describe_node;
pub use self::writer::Renderer;
