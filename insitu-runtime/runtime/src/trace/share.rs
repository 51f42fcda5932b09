//! The part of a recording's size that its traces may take.

/// Without `recording-megabytes`, traces have this much beside the other records. That is about 30 million events.
const USUAL_BYTES: u64 = 128_000_000;
/// In a large job they have this much for each rank, up to the maximum.
const BYTES_PER_RANK: u64 = 4000;
const MOST_BYTES: u64 = 400_000_000;
/// A limit that the user gives is divided by this for the traces, and the other records get the rest once there is one.
pub(crate) const DIVISOR: u64 = 2;

/// Returns how many bytes all traces of one rank may take. `given_bytes` is the user's limit on the recording.
pub(crate) fn of_one_rank(given_bytes: Option<u64>, ranks: u32) -> u64 {
    let usual = (u64::from(ranks) * BYTES_PER_RANK).clamp(USUAL_BYTES, MOST_BYTES);
    given_bytes.map_or(usual, |bytes| bytes / DIVISOR) / u64::from(ranks)
}
