//! The counters that each of the application's threads keeps for itself.
//!
//! [`current`] returns the calling thread's [`Thread`], which holds its MPI call in progress and its locked
//! [`ThreadRecorder`]. When a frame (a range of steps or of time) ends, one thread collects the counts of all
//! threads.
//!
//! [`as_mpi`] keeps rankscope's own MPI calls out of the counts. [`unless_interrupting`] skips a hook that a signal
//! handler calls in the middle of another.

pub(crate) mod call_sites;
pub(crate) mod mpi_counts;
mod overhead_budget;
mod overhead_sampler;
pub(crate) mod recorder;
mod registry;
pub(crate) mod task_tree;
pub(crate) mod team;
pub(crate) mod traffic;

pub use self::recorder::ThreadRecorder;
pub(crate) use self::registry::collect;
pub use self::registry::{Thread, all, as_mpi, current, make_main, peer_message_counts, unless_interrupting};
