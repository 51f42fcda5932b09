//! Marks a thread as being inside the recorder.
//!
//! A compiler that instruments functions also instruments signal handlers. A handler that has interrupted the
//! recorder must not call it again, because it could wait for a lock that its own thread holds.

use std::cell::Cell;

thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// Marks the calling thread as inside the recorder until this is dropped.
pub struct ReentryGuard {
    /// Whether the thread was already inside the recorder.
    pub(crate) is_nested: bool,
}

impl ReentryGuard {
    /// Sets the calling thread's mark.
    #[inline(always)]
    pub fn enter() -> Self {
        Self { is_nested: IS_BUSY.replace(true) }
    }
}

impl Drop for ReentryGuard {
    #[inline(always)]
    fn drop(&mut self) {
        IS_BUSY.set(self.is_nested);
    }
}
