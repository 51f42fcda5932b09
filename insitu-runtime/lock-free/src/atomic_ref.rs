//! A reference to a value that is never freed, which threads can replace and read atomically.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::sync::AtomicPtr;

/// An atomic `Option<&'static T>`.
pub struct AtomicRef<T: 'static>(pub(crate) AtomicPtr<T>, pub(crate) PhantomData<&'static T>);

impl<T> Default for AtomicRef<T> {
    fn default() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }
}

impl<T> AtomicRef<T> {
    /// Returns the reference. What was written before it was [set](Self::set) is visible afterwards.
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or `set` has made it from a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Replaces the reference.
    #[inline(always)]
    pub fn set(&self, value: Option<&'static T>) {
        self.0.store(value.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut(), Release);
    }
}
