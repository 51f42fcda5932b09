//! Traces waiting back to the rank that first caused it. If A waits for B, and B waits mostly for C, then
//! part of A's waiting is moved from B's `caused_ns` to C's. That part is B's own waiting divided by the
//! longest that any rank waits for B, and at most all of it.

use rankscope_model::table::Table;

use super::ranks::Ranks;
use super::wait::{RankWaiting, Wait};

/// A rank counts as held up by a peer if at least this share of its `caused_ns` moves to that peer.
const MIN_HELD_UP_SHARE: f64 = 0.25;

/// Fills in `caused_ns` and `held_up_by` in `totals`, which is in the order of `ranks`. `waits` must be
/// grouped by waiter. Only a rank's point-to-point waiting moves its `caused_ns` to a peer, as ranks leave a
/// collective together.
pub(super) fn follow(ranks: &Ranks<'_>, waits: &[Wait], totals: &mut [RankWaiting]) {
    // For each rank: the longest that any one rank waits for it, its own point-to-point waiting, and the peer
    // that it waits for most.
    let (mut delays_ns, mut own_waits_ns) = (vec![0.0; totals.len()], vec![0.0; totals.len()]);
    let mut next: Vec<Option<usize>> = vec![None; totals.len()];
    for own in waits.chunk_by(|a, b| a.waiter == b.waiter) {
        let by_peer = |only_pairs: bool| -> Table<usize, u64> {
            let waits = own.iter().filter(|wait| !(only_pairs && wait.in_collective));
            waits.filter_map(|wait| Some((ranks.index(wait.late)?, wait.ns as u64))).collect()
        };
        for (late, ns) in by_peer(false) {
            totals[late].caused_ns += ns as f64;
            delays_ns[late] = f64::max(delays_ns[late], ns as f64);
        }
        let Some(waiter) = ranks.index(own[0].waiter) else { continue };
        let pairs = by_peer(true);
        own_waits_ns[waiter] = pairs.values().map(|&ns| ns as f64).sum();
        next[waiter] = pairs.iter().max_by_key(|pair| pair.1).map(|pair| *pair.0);
    }
    // Two ranks may each wait for the other. The one that waits less is then the start of the chain.
    let is_root = |index: usize| {
        next[index].is_some_and(|other| {
            next[other] == Some(index) && (own_waits_ns[index], index) < (own_waits_ns[other], other)
        })
    };
    let next: Vec<_> = (0..next.len()).map(|index| next[index].filter(|_| !is_root(index))).collect();

    // `caused_ns` is moved in topological order, from the ranks that nobody waits for. Ranks in a longer
    // cycle are never ready, and keep their `caused_ns`.
    let mut pending_waiters = vec![0_u32; totals.len()];
    next.iter().flatten().for_each(|&index| pending_waiters[index] += 1);
    let mut ready: Vec<usize> = (0..totals.len()).filter(|&index| pending_waiters[index] == 0).collect();
    while let Some(index) = ready.pop() {
        let Some(late) = next[index] else { continue };
        let share = (own_waits_ns[index] / delays_ns[index].max(1.0)).min(1.0);
        let passed_ns = totals[index].caused_ns * share;
        totals[index].held_up_by = (share >= MIN_HELD_UP_SHARE).then_some(totals[late].rank);
        totals[index].caused_ns -= passed_ns;
        totals[late].caused_ns += passed_ns;
        pending_waiters[late] -= 1;
        ready.extend((pending_waiters[late] == 0).then_some(late));
    }
}
