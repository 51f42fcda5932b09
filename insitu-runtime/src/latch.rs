//! A lock for what is held briefly and seldom contended. It takes one atomic instruction, where a `Mutex`
//! takes two and looks for panics.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// A few milliseconds.
const PATIENT_NAPS: u32 = 50;

#[derive(Default)]
pub struct Latch<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value.
unsafe impl<T: Send> Sync for Latch<T> {}

pub struct Guard<'a, T>(&'a Latch<T>, PhantomData<&'a mut T>);

impl<T> Latch<T> {
    pub const fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        if self.held.swap(true, Acquire) {
            wait_for(&self.held);
        }
        Guard(self, PhantomData)
    }

    /// For a thread that may hold it itself, further up its stack.
    #[inline(always)]
    pub fn is_soon_free(&self) -> bool {
        let is_free = || !self.held.load(Relaxed);
        let is_free_after_a_nap = |_| {
            std::thread::sleep(Duration::from_micros(1));
            is_free()
        };
        is_free() || (0..PATIENT_NAPS).any(is_free_after_a_nap)
    }
}

/// Sleeps in the end, as the holder may be waiting for this very CPU.
#[cold]
extern "C" fn wait_for(held: &AtomicBool) {
    let mut spins = 0..200;
    while held.load(Relaxed) || held.swap(true, Acquire) {
        match spins.next() {
            Some(_) => std::hint::spin_loop(),
            None => std::thread::sleep(Duration::from_micros(1)),
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the one guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the one guard.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.held.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_lose_no_update() {
        let count = Latch::new(0);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..200_000).for_each(|_| *count.lock() += 1));
            }
        });
        assert_eq!(*count.lock(), 800_000);
    }
}
