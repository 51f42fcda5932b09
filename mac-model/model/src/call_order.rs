//! The order of a rank's MPI calls, from which a reader finds the program's main loop.
//!
//! The order is kept as counts of *transitions*, each from one call to the next. Only calls that can block are
//! counted, on the main thread of a few *reference ranks*.

use crate::cells_of_fields;
use crate::symbols::SymbolId;
use crate::table::merge_fields;

/// A call site together with the depth of the stack there. The depth tells apart most callers of a function that
/// calls MPI for others, without the cost of unwinding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallPoint {
    /// The call site. It is [`SymbolId::NONE`] for the start of the recording.
    pub site: SymbolId,
    /// A number that differs between most depths.
    pub depth: u32,
}
cells_of_fields!(CallPoint { site: SymbolId, depth: u32 });

/// Two calls of which the second came next after the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Transition {
    /// The first call.
    pub from: CallPoint,
    /// The second call.
    pub to: CallPoint,
    /// The [`gap_class`] of the time between them.
    pub gap_class: u8,
}
cells_of_fields!(Transition { from: CallPoint, to: CallPoint, gap_class: u8 });

/// How often a transition was made.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TransitionStats {
    /// The number of times.
    pub count: u64,
    /// The time between the two calls, summed.
    pub gap_ns: u64,
}
merge_fields!(TransitionStats: count, gap_ns);
cells_of_fields!(TransitionStats { count: u64, gap_ns: u64 });

/// A gap that is shorter than this has the [`gap_class`] 0.
pub const FIRST_GAP_CLASS_NS: u64 = 1 << 12;

/// Returns 0 for a gap under 4 µs, and 1 more for each further factor of 4, up to 15.
#[inline(always)]
pub fn gap_class(gap_ns: u64) -> u8 {
    ((gap_ns >> 10 | 1).ilog2() / 2).min(15) as u8
}

/// Returns whether the rank with this index, among the `ranks` that are recorded, is a reference rank. The first or
/// the last rank often has a role of its own, so the middle one is taken too.
pub fn is_reference(index: u32, ranks: u32) -> bool {
    index == 0 || index == ranks / 2 || index + 1 == ranks
}
