//! The data structures through which the application's threads share their counts, without a lock and without an
//! atomic read-modify-write.
//!
//! Each word has one writer at a time, so an update is a plain load and a plain store. A lock is taken only to add
//! a new key. `tests/models.rs` compiles the same modules against loom, which tries every order of their accesses.

pub mod atomic_ref;
pub mod byte_ring;
pub mod counter;
pub mod counter_table;
pub mod handle_table;
pub mod open_interval;

/// The standard library's primitives. The loom models have a module of the same name with loom's.
mod sync {
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64, fence};
    pub(crate) use std::sync::{Arc, Mutex};
}

// Loom's primitives cannot be made in a constant, so these constructors are outside the modules that it compiles.

impl<T> atomic_ref::AtomicRef<T> {
    /// Returns a reference to nothing.
    pub const fn none() -> Self {
        Self(sync::AtomicPtr::new(std::ptr::null_mut()), std::marker::PhantomData)
    }
}

impl<T> handle_table::HandleTable<T> {
    /// Returns a table without entries.
    pub const fn empty() -> Self {
        Self { index: atomic_ref::AtomicRef::none(), entries: sync::Mutex::new(Vec::new()) }
    }
}

// This test is not in its module, which `tests/models.rs` compiles again for loom.
#[cfg(test)]
mod tests {
    /// Counts each key, a microsecond apart. Returns how many of the keys below 100,000 the table then has, and the sum
    /// that was collected.
    fn count(keys: impl Iterator<Item = u64>) -> (usize, u64) {
        let ((mut writer, mut reader), mut sum) = (crate::counter_table::new(), 0);
        for (now_ns, key) in (0..).step_by(1000).zip(keys) {
            match writer.find([key, 1]) {
                Some(row) => row[0].add(1),
                None => writer.add([key, 1], (), now_ns)[0].add(1),
            }
        }
        reader.collect(|(), growth| sum += growth[0]);
        ((0..100_000).filter(|&key| writer.find([key, 1]).is_some()).count(), sum)
    }

    #[test]
    fn a_counter_table_grows_for_keys_that_come_back_and_not_for_new_ones() {
        assert!(matches!(count(0..100_000), (1..=4096, 100_000)));
        assert_eq!(count((0..20_000).cycle().take(200_000)), (20_000, 200_000));
        // Every second key is one of 500 that keep coming back.
        assert!(matches!(count((500..100_000).flat_map(|new| [new % 500, new])), (1..=4096, 199_000)));
    }
}
