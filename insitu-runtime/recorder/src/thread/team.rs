//! A team: the threads that run one parallel region, such as an OpenMP one, for the thread that leads it.
//!
//! A *task* is a named, timed region of the program.

use std::sync::atomic::AtomicU64;

use rankscope_model::symbols::SymbolId;

/// One execution of a parallel region, shared by its leader and its workers.
pub struct Team {
    /// The leader's task, inside which the workers work.
    pub(crate) task: SymbolId,
    pub(crate) is_timed: bool,
    /// When the region ended, or `u64::MAX` while it runs. The leader stores it here, because the threading
    /// runtime may not notify the workers until the next region begins.
    pub(crate) ended_ns: AtomicU64,
}
