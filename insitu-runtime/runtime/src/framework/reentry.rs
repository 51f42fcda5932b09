//! A compiler instruments signal handlers too. One that has interrupted the recorder must not wait for it.

use std::cell::Cell;

use crate::record::thread;

thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// The thread is inside the recorder until this is dropped.
pub struct Busy {
    was_already: bool,
}

impl Busy {
    #[inline(always)]
    pub fn mark() -> Self {
        Self { was_already: IS_BUSY.replace(true) }
    }
}

impl Drop for Busy {
    #[inline(always)]
    fn drop(&mut self) {
        IS_BUSY.set(self.was_already);
    }
}

/// Runs `work`, unless this thread is in the middle of a hook or an MPI call.
#[inline(always)]
pub fn unless_interrupting(work: impl FnOnce()) {
    let busy = Busy::mark();
    if !busy.was_already
        && let thread = thread::own()
        && !thread.is_in_mpi()
        && !thread.holds_its_lane()
    {
        work();
    }
}
