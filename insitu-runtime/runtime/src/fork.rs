//! A child that a rank forks does nothing of ours: it may not call MPI, and its copies of our locks may be held
//! by threads that it does not have.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// For the start of the recording. A child from before that may yet become the rank.
pub fn leave_children_out() {
    extern "C" fn in_child() {
        IS_CHILD.store(true, Relaxed);
        crate::session::never_start();
    }
    // SAFETY: the handler only stores to atomics.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// For what works outside a recording too.
#[inline]
pub fn is_forked_child() -> bool {
    IS_CHILD.load(Relaxed)
}
