//! Reads and changes the calling thread's signal mask.

/// Returns whether any signal is blocked, as one is while its handler runs. It is async-signal-safe.
pub fn may_be_in_handler() -> bool {
    // SAFETY: zeros are a valid `sigset_t`, and with a null set `pthread_sigmask` only reads the mask.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        (1..=libc::SIGRTMAX()).any(|signal| libc::sigismember(&blocked, signal) == 1)
    }
}

/// Blocks all signals while `spawn` runs. A thread that it starts inherits that mask, and so never receives a
/// signal that is meant for the application.
pub fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a valid `sigset_t`, and every pointer is null or points to a local. These calls fail only
    // for an invalid first argument.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned
    }
}
