/// The place of `key` in a table of 2^`bits`.
#[inline(always)]
pub fn hash_index(key: u64, bits: u32) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bits)) as usize
}
