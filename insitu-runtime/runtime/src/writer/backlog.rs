//! Bounds the records that wait for rank 0's writer thread, by how fast the disk takes them.
//!
//! When the backlog is full, records wait on their ranks, which merge their frames (each what a rank did over a range
//! of steps or of time). A slow disk thus costs resolution, and never totals.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The backlog is what the disk takes in a second, within these limits.
const LIMIT_BYTES: [usize; 2] = [64 << 10, 4 << 20];
/// The limit once rank 0 is in `MPI_Finalize`. It is so high that no rank has to wait there for the disk.
const LIMIT_AT_END_BYTES: usize = 64 << 20;
/// A write that takes longer than this shows a slow disk, and not just a busy machine.
const SLOW_WRITE: Duration = Duration::from_millis(250);

/// The count of the waiting bytes, which the writer shares with the threads that give it records.
pub(super) struct Backlog {
    bytes: AtomicUsize,
    limit_bytes: AtomicUsize,
}

impl Backlog {
    pub(super) fn new() -> Self {
        Self { bytes: 0.into(), limit_bytes: LIMIT_BYTES[0].into() }
    }

    /// Returns how many more bytes may wait. `is_ending` says that rank 0 is in `MPI_Finalize`.
    pub(super) fn room_bytes(&self, is_ending: bool) -> usize {
        let limit_bytes = if is_ending { LIMIT_AT_END_BYTES } else { self.limit_bytes.load(Relaxed) };
        limit_bytes.saturating_sub(self.bytes.load(Relaxed))
    }

    pub(super) fn add(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
    }

    pub(super) fn remove(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
    }

    /// Notes that writing `bytes` took this `time`. Returns the most bytes that the next write should have if the disk
    /// is slow, and otherwise `None`.
    pub(super) fn note_write(&self, bytes: usize, time: Duration) -> Option<usize> {
        let limit_bytes =
            ((bytes as f64 / time.as_secs_f64()) as usize).clamp(LIMIT_BYTES[0], LIMIT_BYTES[1]);
        self.limit_bytes.store(limit_bytes, Relaxed);
        (time > SLOW_WRITE).then_some(2 * limit_bytes)
    }
}
