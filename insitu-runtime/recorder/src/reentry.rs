//! A compiler instruments signal handlers too. One that has interrupted the recorder must not wait for it.

use std::cell::Cell;

thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// The thread is inside the recorder until this is dropped.
pub struct ReentryGuard {
    pub(crate) is_nested: bool,
}

impl ReentryGuard {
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
