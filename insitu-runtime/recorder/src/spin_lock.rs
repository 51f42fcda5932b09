//! A lock for what is held briefly and seldom contended. It takes one atomic instruction, where a `Mutex`
//! takes two and looks for panics.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

const FREE: u8 = 0;
const HELD: u8 = 1;
const HELD_REMOTELY: u8 = 2;

#[derive(Default)]
pub struct SpinLock<T> {
    state: AtomicU8,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

pub struct SpinLockGuard<'a, T>(&'a SpinLock<T>, PhantomData<&'a mut T>);

impl<T> SpinLock<T> {
    pub const fn new(value: T) -> Self {
        Self { state: AtomicU8::new(FREE), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self) -> SpinLockGuard<'_, T> {
        if self.state.swap(HELD, Acquire) != FREE {
            wait_for(&self.state, HELD);
        }
        SpinLockGuard(self, PhantomData)
    }

    /// Locks it without [`Self::is_held`] saying so.
    pub fn lock_remote(&self) -> SpinLockGuard<'_, T> {
        wait_for(&self.state, HELD_REMOTELY);
        SpinLockGuard(self, PhantomData)
    }

    /// If all threads but one only visit, this tells that one whether it is in [`Self::lock`], or has the guard,
    /// further up its stack.
    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.state.load(Relaxed) == HELD
    }
}

/// Sleeps in the end, as the holder may be waiting for this very CPU.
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
        // SAFETY: this is the one guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for SpinLockGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the one guard.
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
