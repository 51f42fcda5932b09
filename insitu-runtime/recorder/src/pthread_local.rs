//! Thread-local values with destructors, kept under a POSIX key.
//!
//! Rust's own thread-locals register their destructor under the dynamic loader's lock. A thread holds that lock
//! while it runs a library's constructor. If the constructor waits for a worker thread, and the worker needs the
//! lock, both wait for ever.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::OnceLock;

/// Holds one `T` for each thread, which is created on first use and dropped when the thread exits.
///
/// The value outlives any borrow, so `T` is `'static`. The type is invariant in `T`, because the value is mutable.
pub struct PthreadLocal<T: 'static>(OnceLock<Option<libc::pthread_key_t>>, PhantomData<fn(T) -> T>);

impl<T: Default + 'static> PthreadLocal<T> {
    /// Creates the variable. The key is allocated on first use.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(OnceLock::new(), PhantomData)
    }

    /// Runs `work` on the calling thread's value. Returns `None` if the value is in use further up the stack, or
    /// if the process has run out of keys.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let key = (*self.0.get_or_init(Self::new_key))?;
        // SAFETY: the key holds null, or a box of this thread's that lives until the thread ends.
        let own = unsafe { libc::pthread_getspecific(key).cast::<RefCell<T>>().as_ref() };
        Some(work(&mut *own.unwrap_or_else(|| Self::first(key)).try_borrow_mut().ok()?))
    }

    /// Creates the calling thread's value, which lives until the thread exits.
    #[cold]
    fn first<'a>(key: libc::pthread_key_t) -> &'a RefCell<T> {
        let own = Box::into_raw(Box::<RefCell<T>>::default());
        // SAFETY: `key` is never deleted, and only its destructor frees the box. If it cannot be set, the box
        // leaks.
        unsafe {
            libc::pthread_setspecific(key, own.cast());
            &*own
        }
    }

    fn new_key() -> Option<libc::pthread_key_t> {
        unsafe extern "C" fn free<T>(own: *mut c_void) {
            // SAFETY: the pointer came from `Box::into_raw` in `first`, and the key no longer holds it.
            drop(unsafe { Box::from_raw(own.cast::<RefCell<T>>()) });
        }
        let mut key = 0;
        // SAFETY: `key` is a live local, and `free::<T>` matches what `first` stores.
        (unsafe { libc::pthread_key_create(&mut key, Some(free::<T>)) } == 0).then_some(key)
    }
}
