//! The part of rankscope that runs inside each rank: the hooks, the recorder, and the way to rank 0.
//!
//! Simulations depend on `rankscope-hooks`, which joins these hooks to the MPI wrappers.

mod affinity;
pub mod api;
mod background_cpu;
mod clock;
mod environment;
mod fault;
mod fork;
pub mod framework;
mod gather;
mod gpus;
pub mod hooks;
mod latch;
mod loader;
mod local;
pub mod mpi_events;
mod outbox;
mod record;
mod roll_call;
mod root;
mod session;
mod setup;
mod stack;
mod steer;
mod step_on;
mod stranding;
mod symbolise;
pub mod task;
mod thread_limit;
mod topology;
mod watchdog;

pub use environment::describe_node;
pub use root::Renderer;

/// The way to the recording, for the benchmark of scale. It is no part of the interface.
#[doc(hidden)]
pub mod bench_support {
    pub use crate::gather::{FAN_IN, Tree, Upstream};
    pub use crate::outbox::SendQueue;
    pub use crate::record::pace::{FrameRateLimiter, boundary_after};
    pub use crate::root::Root;
    pub use crate::session::POLL_NS;
}
