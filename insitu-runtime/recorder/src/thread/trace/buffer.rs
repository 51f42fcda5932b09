//! One thread's buffer of trace events: a queue of blocks, which that thread fills and the helper thread empties. Neither waits.
//!
//! An emptied block is used again before a new one is made, because the first write to a page costs more than all the events in it.
//! Adding an event is inlined, so that its fields go from registers straight into the block. A general ring buffer copies
//! them from the stack, and that copy stalls.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, Sender, bounded};
use rankscope_model::trace::Event;

use crate::guard::lock;

const BLOCK_EVENTS: usize = 1024;

struct Block {
    slots: Box<[MaybeUninit<UnsafeCell<Event>>]>,
    /// The number of slots that have been written.
    len: AtomicUsize,
}

// SAFETY: only the producer writes slots, and only from `len` on. Only the consumer reads them, and only below `len`.
unsafe impl Sync for Block {}

impl Block {
    fn new() -> Arc<Self> {
        Arc::new(Self { slots: Box::new_uninit_slice(BLOCK_EVENTS), len: 0.into() })
    }
}

impl Drop for Block {
    /// Gives the pages back to the kernel, which `free` seldom does.
    fn drop(&mut self) {
        // SAFETY: `sysconf` has no conditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let slots = self.slots.as_mut_ptr_range();
        let (start, end) =
            (slots.start.addr().next_multiple_of(page_bytes), slots.end.addr() / page_bytes * page_bytes);
        if start < end {
            // SAFETY: these pages lie inside the slots, which are never read again.
            unsafe { libc::madvise(slots.start.with_addr(start).cast(), end - start, libc::MADV_DONTNEED) };
        }
    }
}

/// The blocks that can be used again. The producer only ever tries the lock.
type Emptied = Arc<Mutex<Vec<Arc<Block>>>>;

/// The traced thread's end of a buffer.
pub(super) struct Producer {
    block: Arc<Block>,
    /// The number of events in `block`. The consumer resets the block's own number once it has read it whole.
    len: usize,
    /// How many more blocks may be made.
    spare_blocks: usize,
    begun: Sender<Arc<Block>>,
    emptied: Emptied,
}

/// The helper thread's end of a buffer.
pub(super) struct Consumer {
    /// The block that is being read, with the number of events that have been read from it.
    block: Option<(Arc<Block>, usize)>,
    begun: Receiver<Arc<Block>>,
    emptied: Emptied,
}

/// Returns the ends of a buffer that can grow to `capacity` events, rounded up to whole blocks.
pub(super) fn new(capacity: usize) -> (Producer, Consumer) {
    let blocks = capacity.div_ceil(BLOCK_EVENTS).max(1);
    let (begun, emptied, block) = (bounded(blocks + 1), Emptied::default(), Block::new());
    let producer = Producer {
        block: block.clone(),
        len: 0,
        spare_blocks: blocks - 1,
        begun: begun.0,
        emptied: emptied.clone(),
    };
    (producer, Consumer { block: Some((block, 0)), begun: begun.1, emptied })
}

impl Producer {
    /// Adds an event, or returns false if the buffer is full.
    #[inline(always)]
    pub(super) fn push(&mut self, event: Event) -> bool {
        if self.len == BLOCK_EVENTS && !self.begin_block() {
            return false;
        }
        let (block, at) = (&*self.block, self.len);
        // SAFETY: the slot is inside the block. The consumer does not read it before the store below.
        unsafe { UnsafeCell::raw_get(block.slots.get_unchecked(at).as_ptr()).write(event) };
        block.len.store(at + 1, Release);
        self.len = at + 1;
        true
    }

    #[cold]
    fn begin_block(&mut self) -> bool {
        let emptied = self.emptied.try_lock().ok().and_then(|mut blocks| blocks.pop());
        let next = emptied.or_else(|| {
            self.spare_blocks = self.spare_blocks.checked_sub(1)?;
            Some(Block::new())
        });
        let Some(block) = next else { return false };
        // The channel has room for every block. This fails only once the consumer has taken its last events.
        self.begun.try_send(block.clone()).ok();
        (self.block, self.len) = (block, 0);
        true
    }
}

impl Consumer {
    /// Passes the new events to `take`, in order. It leaves the blocks that are begun meanwhile, so that it always ends.
    pub(super) fn take_events(&mut self, mut take: impl FnMut(&[Event])) {
        for _ in 0..=self.begun.len() {
            let Some((block, read)) = self.block.take().or_else(|| Some((self.begun.try_recv().ok()?, 0)))
            else {
                return;
            };
            let len = block.len.load(Acquire);
            let slots = &block.slots[read..len];
            // SAFETY: these slots hold events, and the producer does not write them again before it gets the block back.
            take(unsafe { std::slice::from_raw_parts(slots.as_ptr().cast(), slots.len()) });
            if len < BLOCK_EVENTS {
                self.block = Some((block, len));
                return;
            }
            block.len.store(0, Relaxed);
            lock(&self.emptied).push(block);
        }
    }
}

impl Drop for Consumer {
    /// Frees the blocks. The producer lives until its thread's next event, which may never come.
    fn drop(&mut self) {
        self.begun.try_iter().for_each(drop);
        lock(&self.emptied).clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(number: i64) -> Event {
        Event::Step { at_ns: 0, number }
    }

    #[test]
    fn a_full_buffer_refuses_events_until_it_is_emptied() {
        let (mut producer, mut consumer) = new(4096);
        for _ in 0..3 {
            let mut taken = 0;
            assert_eq!((0..5000).filter(|&number| producer.push(step(number))).count(), 4096);
            consumer.take_events(|events| taken += events.len());
            assert_eq!(taken, 4096);
        }
    }

    #[test]
    fn events_pass_between_threads_once_each_and_in_order() {
        const EVENTS: i64 = 300_000;
        let ((mut producer, mut consumer), mut next) = (new(3000), 0);
        std::thread::spawn(move || {
            for number in 0..EVENTS {
                while !producer.push(step(number)) {
                    std::thread::yield_now();
                }
            }
        });
        while next < EVENTS {
            consumer.take_events(|events| {
                assert!(events.iter().copied().eq((next..).map(step).take(events.len())));
                next += events.len() as i64;
            });
            std::thread::yield_now();
        }
    }
}
