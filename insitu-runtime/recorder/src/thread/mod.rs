//! The counters that each of the application's threads keeps for itself.
//!
//! [`current`] returns the calling thread. Its [`ThreadRecorder`] is private to it, and holds its stack of open tasks
//! and the indexes of its counters. Its [`Thread`] is what other threads may see, such as its MPI call in progress.
//! All counters are cumulative, and only the thread itself writes them. When a frame (a range of steps or of time)
//! is cut, some thread reads their growth through a `ThreadReader`.
//!
//! [`as_mpi`] keeps rankscope's own MPI calls out of the counts. [`unless_interrupting`] skips a hook that a signal
//! handler calls in the middle of another.

pub(crate) mod blocking;
pub(crate) mod call_counts;
pub mod call_order;
mod overhead_budget;
mod overhead_sampler;
pub(crate) mod reader;
pub(crate) mod recorder;
pub(crate) mod registers;
mod registry;
mod shared;
pub(crate) mod task_counters;
mod task_log;
pub(crate) mod task_tree;
pub(crate) mod team;
pub(crate) mod trace;

pub use self::recorder::ThreadRecorder;
pub use self::registry::{Current, all, as_mpi, current, make_main, unless_interrupting};
pub(crate) use self::registry::{current_id, if_main, is_in_mpi, main, take_new_readers};
pub use self::shared::Thread;
