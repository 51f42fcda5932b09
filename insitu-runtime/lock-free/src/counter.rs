//! Cumulative counters that one thread adds to and any thread may read.

use std::sync::atomic::Ordering::Relaxed;

use crate::sync::AtomicU64;

/// A sum that wraps around. Only one thread at a time may add to it, or else additions are lost.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    /// Adds `amount`.
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.0.store(self.0.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    /// Returns the sum so far.
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Returns how much each of `counters` has grown since it had the value in `last`, and updates `last`. Returns
/// `None` if none has grown.
#[inline]
pub fn growth<const N: usize>(counters: &[Counter; N], last: &mut [u64; N]) -> Option<[u64; N]> {
    let now = counters.each_ref().map(Counter::get);
    if (0..N).fold(0, |changed, at| changed | (now[at] ^ last[at])) == 0 {
        return None;
    }
    let before = std::mem::replace(last, now);
    Some(std::array::from_fn(|at| now[at].wrapping_sub(before[at])))
}
