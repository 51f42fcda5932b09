//! The results of the wait-state estimate: single waits, and each rank's totals.

use rankscope_model::symbols::SymbolId;
use tinyvec::ArrayVec;

/// The waiting at one call site is shared among at most this many ranks that are equally late.
pub(super) const MAX_LATE: usize = 4;

/// The ranks that one wait is attributed to.
pub(super) type LateRanks = ArrayVec<[u32; MAX_LATE]>;

/// The time that one rank waited for another at one MPI call site.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    /// The rank that waited.
    pub waiter: u32,
    /// The rank that it waited for.
    pub late: u32,
    /// How long it waited in total.
    pub ns: f64,
    /// The waiter's call site.
    pub site: SymbolId,
    /// The waiter's task (a timed region of the application), or [`SymbolId::NONE`] if no recorded message
    /// shows it.
    pub task: SymbolId,
    /// Whether the call is a collective.
    pub in_collective: bool,
}

/// How much one rank waits, and how much waiting it causes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RankWaiting {
    /// The rank.
    pub rank: u32,
    /// The part of its MPI time that is not transfer.
    pub waiting_ns: f64,
    /// The waiting of all other ranks that this rank causes, directly or through other ranks.
    pub caused_ns: f64,
    /// The peer that this rank waits for most, if that waiting explains at least a quarter of this rank's
    /// lateness.
    pub(super) held_up_by: Option<u32>,
}
