//! Follows waiting back: a rank that is late because it waits itself passes the blame on.

use rankscope_model::table::Table;

use super::{RankWaiting, Ranks, Wait};

/// Only point-to-point waiting is passed on, as ranks leave a collective together.
pub fn follow(ranks: &Ranks<'_>, waits: &[Wait], accounts: &mut [RankWaiting]) {
    // For each rank: the longest that any one rank waits for it, and its own waiting that can explain that.
    let (mut delays_ns, mut excuses_ns) = (vec![0.0; accounts.len()], vec![0.0; accounts.len()]);
    let mut next: Vec<Option<usize>> = vec![None; accounts.len()];
    for own in waits.chunk_by(|a, b| a.waiter == b.waiter) {
        let by_peer = |only_pairs: bool| -> Table<usize, u64> {
            let waits = own.iter().filter(|wait| !(only_pairs && wait.in_collective));
            waits.filter_map(|wait| Some((ranks.index(wait.late)?, wait.ns as u64))).collect()
        };
        for (late, ns) in by_peer(false) {
            accounts[late].caused_ns += ns as f64;
            delays_ns[late] = f64::max(delays_ns[late], ns as f64);
        }
        let Some(waiter) = ranks.index(own[0].waiter) else { continue };
        let pairs = by_peer(true);
        excuses_ns[waiter] = pairs.values().map(|&ns| ns as f64).sum();
        next[waiter] = pairs.iter().max_by_key(|pair| pair.1).map(|pair| *pair.0);
    }
    // Two ranks may each wait for the other, and the one that waits less is the root.
    let is_root = |index: usize| {
        next[index].is_some_and(|other| {
            next[other] == Some(index) && (excuses_ns[index], index) < (excuses_ns[other], other)
        })
    };
    let next: Vec<_> = (0..next.len()).map(|index| next[index].filter(|_| !is_root(index))).collect();

    // From the ends of the chains inwards. Ranks in a longer cycle keep their blame.
    let mut behind = vec![0_u32; accounts.len()];
    next.iter().flatten().for_each(|&index| behind[index] += 1);
    let mut ready: Vec<usize> = (0..accounts.len()).filter(|&index| behind[index] == 0).collect();
    while let Some(index) = ready.pop() {
        let Some(late) = next[index] else { continue };
        let share = (excuses_ns[index] / delays_ns[index].max(1.0)).min(1.0);
        let passed_ns = accounts[index].caused_ns * share;
        accounts[index].held_up_by = (share >= 0.25).then_some(accounts[late].rank);
        accounts[index].caused_ns -= passed_ns;
        accounts[late].caused_ns += passed_ns;
        behind[late] -= 1;
        ready.extend((behind[late] == 0).then_some(late));
    }
}
