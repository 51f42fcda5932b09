//! An interval of time that one thread is in, such as an MPI call, and that other threads can see before it ends.
//!
//! The owner adds an interval's length to its counters when it ends. A reader wants those counters plus the open
//! interval, and must never get one interval both ways. So the owner closes the interval before it adds, and the
//! reader looks at the interval after the counters. A reader may then miss an interval for a moment, and finds it in
//! the counters the next time.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicU64, fence};

const CLOSED: u64 = u64::MAX;

/// The start of the open interval, if there is one. Only one thread at a time may open and close it.
pub struct OpenInterval(AtomicU64);

impl Default for OpenInterval {
    fn default() -> Self {
        Self(AtomicU64::new(CLOSED))
    }
}

impl OpenInterval {
    /// Opens an interval. Whatever describes it must have been stored, and must not change until it is closed.
    #[inline(always)]
    pub fn open(&self, start_ns: u64) {
        self.0.store(start_ns, Release);
    }

    /// Closes the interval, and returns its start, or `u64::MAX` if none was open. Its length may then be counted.
    #[inline(always)]
    pub fn close(&self) -> u64 {
        let start_ns = self.0.load(Relaxed);
        self.0.store(CLOSED, Relaxed);
        fence(Release);
        start_ns
    }

    /// Returns the owner's own view of how long the interval has been open at `now_ns`, or 0 if it is closed.
    #[inline(always)]
    pub fn length_ns(&self, now_ns: u64) -> u64 {
        now_ns.saturating_sub(self.0.load(Relaxed))
    }

    /// Returns the start of the open interval, with what `describe` reads about it. Any thread may call this. The
    /// interval is not yet in any counter that the thread has read before.
    #[inline]
    pub fn read<T>(&self, describe: impl FnOnce() -> T) -> Option<(u64, T)> {
        fence(Acquire);
        let start_ns = Some(self.0.load(Acquire)).filter(|&start_ns| start_ns != CLOSED)?;
        let description = describe();
        fence(Acquire);
        (self.0.load(Relaxed) == start_ns).then_some((start_ns, description))
    }
}
