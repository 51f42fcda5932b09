//! A ring buffer that carries a stream of bytes from one thread to another, which may be in another process.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicU8, AtomicU64};

/// A view of a ring's memory, which must start out as zeros. One thread at a time may write, and one may read.
#[derive(Clone, Copy)]
pub struct ByteRing<'a> {
    /// How many bytes have been written so far.
    pub written: &'a AtomicU64,
    /// How many bytes have been read so far.
    pub read: &'a AtomicU64,
    /// The buffer, which must not be empty.
    pub bytes: &'a [AtomicU8],
}

impl ByteRing<'_> {
    /// Returns the buffer's bytes from this position of the stream on, once round the ring.
    fn bytes_from(&self, position: u64) -> impl Iterator<Item = &AtomicU8> {
        let (before, after) = self.bytes.split_at((position % self.bytes.len() as u64) as usize);
        after.iter().chain(before)
    }

    /// Writes as much of the start of `bytes` as fits, and returns how much that is.
    pub fn write(&self, bytes: &[u8]) -> usize {
        let written = self.written.load(Relaxed);
        let unread = written.wrapping_sub(self.read.load(Acquire)) as usize;
        let count = bytes.len().min(self.bytes.len().saturating_sub(unread));
        self.bytes_from(written).zip(&bytes[..count]).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
        self.written.store(written + count as u64, Release);
        count
    }

    /// Appends all that has been written and not yet read to `into`.
    pub fn read_into(&self, into: &mut Vec<u8>) {
        let (read, written) = (self.read.load(Relaxed), self.written.load(Acquire));
        let unread = self.bytes_from(read).take(written.wrapping_sub(read) as usize);
        into.extend(unread.map(|cell| cell.load(Relaxed)));
        self.read.store(written, Release);
    }
}
