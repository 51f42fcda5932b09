//! Time since the recording began. Ranks start their clocks as they leave the last collective of set-up.

use std::sync::OnceLock;
use std::time::Instant;

static ORIGIN: OnceLock<Instant> = OnceLock::new();

pub fn start() {
    ORIGIN.get_or_init(Instant::now);
}

#[inline]
pub fn now_ns() -> u64 {
    ORIGIN.get().map_or(0, |origin| {
        let elapsed = origin.elapsed();
        elapsed.as_secs() * 1_000_000_000 + u64::from(elapsed.subsec_nanos())
    })
}
