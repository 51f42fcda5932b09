//! A table with one entry for each value that a kind of MPI handle has ever had, which any thread finds without a
//! lock.
//!
//! MPI takes its handles from pools or from `malloc`, which both reuse what has been freed, so the number of values
//! follows the most objects that there have been at once. An entry is therefore never removed. It serves each object
//! that gets its handle in turn.

use std::sync::PoisonError;

use crate::atomic_ref::AtomicRef;
use crate::sync::Mutex;

const FIRST_SLOTS: usize = 64;
/// There are at least this many slots for each entry, which keeps most entries in the first slot that is tried.
const SLOTS_PER_ENTRY: usize = 4;

pub(crate) struct Entry<T> {
    handle: usize,
    value: T,
}

/// An open-addressed hash table, whose size is a power of two.
pub(crate) struct Index<T: 'static> {
    slots: Box<[AtomicRef<Entry<T>>]>,
    /// The smaller hash table that this one replaced. It is never freed, because other threads may still be reading it.
    /// Without this reference, Valgrind would report it as a leak.
    _outgrown: Option<&'static Self>,
}

impl<T> Index<T> {
    /// Returns the slot that has the entry for `handle`, with that entry, or else the empty slot for it.
    #[inline(always)]
    fn probe(&self, handle: usize) -> (&AtomicRef<Entry<T>>, Option<&'static Entry<T>>) {
        let mut at = ((handle as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        loop {
            // SAFETY: there is at least one slot, and the mask makes the index less than their number.
            let slot = unsafe { self.slots.get_unchecked(at & (self.slots.len() - 1)) };
            match slot.get() {
                Some(entry) if entry.handle != handle => at += 1,
                found => return (slot, found),
            }
            std::hint::cold_path();
        }
    }
}

/// A `T` for each handle. Neither the entries nor an index that was outgrown are ever freed.
#[derive(Default)]
pub struct HandleTable<T: 'static> {
    pub(crate) index: AtomicRef<Index<T>>,
    /// All entries. Its lock is held to add one.
    pub(crate) entries: Mutex<Vec<&'static Entry<T>>>,
}

impl<T: Default> HandleTable<T> {
    /// Returns the entry for `handle`, if it has one.
    #[inline(always)]
    pub fn get(&self, handle: usize) -> Option<&'static T> {
        self.index.get()?.probe(handle).1.map(|entry| &entry.value)
    }

    /// Returns the entry for `handle`, and adds a default one if it has none.
    #[inline(always)]
    pub fn get_or_add(&self, handle: usize) -> &'static T {
        self.get(handle).unwrap_or_else(|| self.add(handle))
    }

    #[cold]
    fn add(&self, handle: usize) -> &'static T {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        // Another thread may have added it meanwhile.
        if let Some(value) = self.get(handle) {
            return value;
        }
        let entry: &'static Entry<T> = Box::leak(Box::new(Entry { handle, value: T::default() }));
        entries.push(entry);
        match self.index.get() {
            Some(index) if entries.len() * SLOTS_PER_ENTRY <= index.slots.len() => {
                index.probe(handle).0.set(Some(entry));
            }
            full => {
                let slots = full.map_or(FIRST_SLOTS, |index| 2 * index.slots.len());
                let index =
                    Index { slots: (0..slots).map(|_| AtomicRef::default()).collect(), _outgrown: full };
                entries.iter().for_each(|&entry| index.probe(entry.handle).0.set(Some(entry)));
                self.index.set(Some(Box::leak(Box::new(index))));
            }
        }
        &entry.value
    }

    /// Returns every handle with its entry.
    pub fn all(&self) -> Vec<(usize, &'static T)> {
        let entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.iter().map(|&entry| (entry.handle, &entry.value)).collect()
    }
}
