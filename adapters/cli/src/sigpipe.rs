//! Passes the launcher's choice for `SIGPIPE` on to the program that `rankscope run` starts.
//!
//! Rust's runtime ignores `SIGPIPE` before `main`, and resets it to the default at an exec. A program whose launcher
//! ignores the signal would then behave differently under rankscope, so the disposition is read before `main`.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

static WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// The loader calls the functions in `.init_array` before Rust's runtime starts.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static READ_BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn read_disposition() {
        // SAFETY: the disposition is put back at once, and no other thread exists before `main`.
        let inherited = unsafe {
            let inherited = libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            libc::signal(libc::SIGPIPE, inherited);
            inherited
        };
        WAS_IGNORED.store(inherited == libc::SIG_IGN, Ordering::Relaxed);
    }
    read_disposition
};

/// Makes `command` start with `SIGPIPE` ignored if this process did.
pub(crate) fn restore_at_exec(command: &mut Command) {
    if WAS_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: the closure only calls `signal`, which is async-signal-safe, and cannot fail for `SIGPIPE`.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGPIPE, libc::SIG_IGN))) };
    }
}
