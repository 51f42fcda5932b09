//! Counts which MPI call follows which on the main thread, so that a reader can find the program's main loop.
//!
//! Only a few reference ranks do this, and only until the program ends a step by other means. The model's
//! `call_order` module defines the terms.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rankscope_lock_free::counter_table::{self, Key, Row};
use rankscope_model::call_order::{CallPoint, FIRST_GAP_CLASS_NS, Transition, gap_class};
use rankscope_model::limits::TRANSITIONS;
use rustc_hash::FxHashSet;

use super::call_counts::CallCounts;
use crate::mpi_function::{Caller, MpiFunction};

/// Counting ends for good once the calls have come more often than one in this time, apart from the first
/// `FREE_CALLS`. At about 5 ns a call, that keeps its cost near 0.5% of the rank's time.
const NS_PER_CALL: u64 = 1000;
const FREE_CALLS: u64 = 1_000_000;
/// A point's word has, from its lowest bit: room for a gap class, some bits of the stack pointer, and the caller's address of 48 bits.
const DEPTH_SHIFT: u32 = 4;
const CALLER_SHIFT: u32 = DEPTH_SHIFT + 12;
const DEPTH_MASK: u64 = (1 << CALLER_SHIFT) - (1 << DEPTH_SHIFT);

static IS_ON: AtomicBool = AtomicBool::new(false);
/// The stack pointer from which depths are measured, so that they are equal on every rank and in every launch.
static BASE_STACK: AtomicU64 = AtomicU64::new(0);

/// Starts the counting. Call it on the main thread.
pub fn start() {
    BASE_STACK.store(stack_pointer(), Relaxed);
    IS_ON.store(true, Relaxed);
}

/// Ends the counting.
pub fn stop() {
    IS_ON.store(false, Relaxed);
}

#[inline(always)]
fn stack_pointer() -> u64 {
    let local = 0_u8;
    (&raw const local).addr() as u64
}

#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Ends the counting if the calls come too often. `new_calls` have been counted since the last review.
pub(super) fn review(new_calls: u64, now_ns: u64) {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let calls = CALLS.fetch_add(new_calls, Relaxed) + new_calls;
    if is_on() && calls.saturating_sub(FREE_CALLS) * NS_PER_CALL > now_ns {
        give_up("the calls come too often");
    }
}

/// The side of the table that the thread counts in. The columns are the count and the time between the calls.
pub(crate) struct CallOrder {
    table: counter_table::Writer<Transition>,
    keys: FxHashSet<Key>,
    /// The last call's word and function, and when it returned.
    last_word: u64,
    last_function: Option<&'static MpiFunction>,
    returned_ns: u64,
    depth_mask: u64,
}

impl CallOrder {
    pub(crate) fn new() -> (Self, counter_table::Reader<Transition>) {
        let (table, reader) = counter_table::new();
        let (keys, last_word, last_function, returned_ns) = Default::default();
        (Self { table, keys, last_word, last_function, returned_ns, depth_mask: DEPTH_MASK }, reader)
    }

    /// Counts the transition to a call that began at `entered_ns` and returned at `now_ns`.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        sites: &mut CallCounts,
        function: &'static MpiFunction,
        caller: Caller,
        entered_ns: u64,
        now_ns: u64,
    ) {
        let word = (caller as u64) << CALLER_SHIFT | stack_pointer() & self.depth_mask;
        let gap_ns = entered_ns.saturating_sub(self.returned_ns);
        // The branch keeps the class off the path of calls that come quickly, where every instruction counts.
        let class = if gap_ns < FIRST_GAP_CLASS_NS { 0 } else { long_gap_class(gap_ns) };
        let [count, gaps_ns, _] = match self.table.find([self.last_word, word | class]) {
            Some(row) => row,
            None => self.add_row(sites, function, word | class, now_ns),
        };
        count.add(1);
        gaps_ns.add(gap_ns);
        (self.last_word, self.last_function, self.returned_ns) = (word, Some(function), now_ns);
    }

    #[cold]
    fn add_row(&mut self, sites: &mut CallCounts, function: &MpiFunction, second: u64, now_ns: u64) -> &Row {
        let key = [self.last_word, second];
        self.keys.insert(key);
        if self.keys.len() >= TRANSITIONS {
            give_up("they come in too many orders");
        } else if self.keys.len() >= TRANSITIONS / 2 {
            // Recursion, or arrays of varying size on the stack, give depths without end.
            self.depth_mask = 0;
        }
        let (base, depth_mask) = (BASE_STACK.load(Relaxed) & DEPTH_MASK, self.depth_mask);
        let mut point = |function, word: u64| CallPoint {
            site: sites.site(function, (word >> CALLER_SHIFT) as Caller),
            depth: ((base.wrapping_sub(word & DEPTH_MASK) & depth_mask) >> DEPTH_SHIFT) as u32,
        };
        let from = self.last_function.map_or_else(CallPoint::default, |last| point(last, key[0]));
        let label =
            Transition { from, to: point(function, key[1]), gap_class: (key[1] % (1 << DEPTH_SHIFT)) as u8 };
        self.table.add(key, label, now_ns)
    }
}

#[inline(always)]
fn long_gap_class(gap_ns: u64) -> u64 {
    std::hint::cold_path();
    gap_class(gap_ns).into()
}

#[cold]
fn give_up(reason: &str) {
    stop();
    rankscope_log::debug(format_args!("the order of the MPI calls is no longer counted, because {reason}"));
}
