//! A lock for data that is held briefly and is seldom contended.
//!
//! It takes one atomic instruction, where a `Mutex` takes two and checks for panics.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

const FREE: u8 = 0;
const HELD: u8 = 1;
const HELD_REMOTELY: u8 = 2;

/// Protects a `T`. A waiting thread spins, and then sleeps.
#[derive(Default)]
pub struct SpinLock<T> {
    state: AtomicU8,
    value: UnsafeCell<T>,
}

// SAFETY: `state` admits one guard at a time, and only a guard reaches the value, so `T` need only be `Send`.
unsafe impl<T: Send> Sync for SpinLock<T> {}

/// Gives access to the value, and unlocks it when dropped.
pub struct SpinLockGuard<'a, T>(&'a SpinLock<T>, PhantomData<&'a mut T>);

impl<T> SpinLock<T> {
    /// Creates an unlocked lock.
    pub const fn new(value: T) -> Self {
        Self { state: AtomicU8::new(FREE), value: UnsafeCell::new(value) }
    }

    /// Waits for the lock, and takes it.
    #[inline(always)]
    pub fn lock(&self) -> SpinLockGuard<'_, T> {
        if self.state.swap(HELD, Acquire) != FREE {
            wait_for(&self.state, HELD);
        }
        SpinLockGuard(self, PhantomData)
    }

    /// Takes the lock for a thread other than its usual owner. [`Self::is_held`] stays false meanwhile.
    pub(crate) fn lock_remote(&self) -> SpinLockGuard<'_, T> {
        wait_for(&self.state, HELD_REMOTELY);
        SpinLockGuard(self, PhantomData)
    }

    /// Whether a thread is inside [`Self::lock`] or has its guard. If all other threads use [`Self::lock_remote`],
    /// this tells the owner whether it holds the lock further up its own stack.
    #[inline(always)]
    pub(crate) fn is_held(&self) -> bool {
        self.state.load(Relaxed) == HELD
    }
}

/// Waits until `state` can be changed from free to `new`. It ends up sleeping, because the holder may be waiting
/// for this very CPU. The C ABI tells callers that it never unwinds.
#[cold]
extern "C" fn wait_for(state: &AtomicU8, new: u8) {
    let mut spins = 0..200;
    while state.load(Relaxed) != FREE || state.compare_exchange(FREE, new, Acquire, Relaxed).is_err() {
        match spins.next() {
            Some(_) => std::hint::spin_loop(),
            None => std::thread::sleep(Duration::from_micros(1)),
        }
    }
}

impl<T> Deref for SpinLockGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock, so no other reference to the value can be mutable.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for SpinLockGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock and is borrowed mutably, so there is no other reference to the value.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for SpinLockGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.state.store(FREE, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_lose_no_update() {
        let count = SpinLock::new(0);
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| (0..200_000).for_each(|_| *count.lock() += 1));
                scope.spawn(|| (0..200_000).for_each(|_| *count.lock_remote() += 1));
            }
        });
        assert_eq!(*count.lock(), 800_000);
    }

    #[test]
    fn is_held_ignores_a_remote_lock() {
        let lock = SpinLock::new(());
        assert!(Some(lock.lock()).is_some_and(|_guard| lock.is_held()));
        assert!(Some(lock.lock_remote()).is_some_and(|_guard| !lock.is_held()));
    }
}
