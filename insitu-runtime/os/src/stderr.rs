//! Writes to standard error from a thread of the application, without ever raising a signal there.

use std::fmt::Display;

use rankscope_model::{launcher, text};

/// Writes one line. A closed pipe or a limit on file sizes loses the line, but does not end the process.
pub fn say(message: impl Display) {
    // SAFETY: the sets are plain data and live locals, and the thread's mask is put back.
    unsafe {
        let [mut ours, mut mask, mut pending] = [std::mem::zeroed(); 3];
        libc::sigpending(&mut pending);
        libc::sigemptyset(&mut ours);
        // One that is pending already is blocked, and is the application's to take.
        for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
            if libc::sigismember(&pending, signal) == 0 {
                libc::sigaddset(&mut ours, signal);
            }
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &ours, &mut mask);
        text::say(message);
        libc::sigtimedwait(&ours, std::ptr::null_mut(), &std::mem::zeroed());
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
    }
}

/// Warns of something that every rank finds alike. Only the launcher's first rank writes the line.
pub fn warn_for_job(message: impl Display) {
    if launcher::speaks() {
        say(format_args!("warning: {message}"));
    }
}
