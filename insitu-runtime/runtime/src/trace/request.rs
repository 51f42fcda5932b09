//! A user's request for a trace of a running job, on its way to every rank.
//!
//! It is one word, of which each process keeps the newest. Rank 0's writer thread makes it. Each node's leader gets it with
//! its parent's answers in the tree, and puts it into the shared memory of its node.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::limits::REQUESTED_TRACE_MS;

use crate::clock;

/// The word has the duration in these low bits, and above them the start since the recording began. Both are in milliseconds.
const DURATION_BITS: u32 = 24;
/// The trace begins this much later, so that the request is on every rank by then.
const LEAD_ON_NODE_MS: u64 = 350;
const LEAD_PER_LEVEL_MS: u64 = 500;

static NEWEST: AtomicU64 = AtomicU64::new(0);

/// Asks for a trace of this duration. The job's tree of nodes has `levels` below rank 0's node.
pub(crate) fn make(milliseconds: u32, levels: u32) {
    let start_ms = clock::system_ns() / 1_000_000 + LEAD_ON_NODE_MS + LEAD_PER_LEVEL_MS * u64::from(levels);
    receive(start_ms << DURATION_BITS | u64::from(milliseconds.min(REQUESTED_TRACE_MS)));
}

/// Notes a request, unless this process has a later one.
pub(crate) fn receive(request: u64) {
    NEWEST.fetch_max(request, Relaxed);
}

/// Returns the newest request, or 0.
pub(crate) fn newest() -> u64 {
    NEWEST.load(Relaxed)
}

/// Returns the times that a request asks for, by [`clock::system_ns`].
pub(super) fn times_ns(request: u64) -> Range<u64> {
    let (start_ms, milliseconds) = (request >> DURATION_BITS, request % (1 << DURATION_BITS));
    start_ms.saturating_mul(1_000_000)..(start_ms + milliseconds).saturating_mul(1_000_000)
}
