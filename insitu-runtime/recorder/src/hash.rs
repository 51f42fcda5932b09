//! The hash for the small direct-mapped caches on the hot path.

/// Returns the slot of `key` in a table of 2^`bits` slots, by Fibonacci hashing. `bits` must be at least 1.
#[inline(always)]
pub fn hash_index(key: u64, bits: u32) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bits)) as usize
}
