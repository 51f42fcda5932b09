//! Thread-local values that need dropping. Rust's own register their destructor under the loader's lock, so a
//! worker would wait for ever if its leader were in the constructor of a library that is being loaded.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::OnceLock;

pub struct PthreadLocal<T>(OnceLock<Option<libc::pthread_key_t>>, PhantomData<fn() -> T>);

impl<T: Default> PthreadLocal<T> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(OnceLock::new(), PhantomData)
    }

    /// `None` if the value is in use further up the stack, or the process is out of keys.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let key = (*self.0.get_or_init(Self::new_key))?;
        // SAFETY: the key holds null, or a box of this thread's that lives until the thread ends.
        let own = unsafe { libc::pthread_getspecific(key).cast::<RefCell<T>>().as_ref() };
        Some(work(&mut *own.unwrap_or_else(|| Self::first(key)).try_borrow_mut().ok()?))
    }

    #[cold]
    fn first<'a>(key: libc::pthread_key_t) -> &'a RefCell<T> {
        let own = Box::into_raw(Box::<RefCell<T>>::default());
        // SAFETY: the key is live, and only its destructor frees the box.
        unsafe {
            libc::pthread_setspecific(key, own.cast());
            &*own
        }
    }

    fn new_key() -> Option<libc::pthread_key_t> {
        unsafe extern "C" fn free<T>(own: *mut c_void) {
            // SAFETY: `first` boxed it, and the key has let go of it.
            drop(unsafe { Box::from_raw(own.cast::<RefCell<T>>()) });
        }
        let mut key = 0;
        // SAFETY: `key` is a place for it.
        (unsafe { libc::pthread_key_create(&mut key, Some(free::<T>)) } == 0).then_some(key)
    }
}
