//! Writes rankscope's messages, and its debug log, to standard error.
//!
//! The `log` crate is not used, because its one global logger belongs to the program that rankscope runs inside.

use std::fmt::Display;
use std::io::{Error, ErrorKind};
use std::panic::Location;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::text::printable;

/// The variable that turns the debug log on when its value is `debug`.
pub const VARIABLE: &str = "RANKSCOPE_LOG";

/// Returns whether this value of [`VARIABLE`] turns the debug log on.
pub fn enables_debug(value: &str) -> bool {
    value.trim().eq_ignore_ascii_case("debug")
}

/// Writes one line, prefixed with `rankscope:`, in a single write unless the kernel takes only a part.
///
/// A closed pipe or a limit on file sizes loses the line, but raises no signal in the calling thread.
pub fn log(message: impl Display) {
    let line = format!("rankscope: {}\n", printable(&message.to_string()));
    // SAFETY: all-zero bytes are a valid `sigset_t` and `timespec`, and every pointer is null or points to a local.
    unsafe {
        let [mut ours, mut mask, mut pending] = [std::mem::zeroed(); 3];
        libc::sigpending(&mut pending);
        libc::sigemptyset(&mut ours);
        // A signal that is already pending was raised by the application, and must stay pending for it.
        for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
            if libc::sigismember(&pending, signal) == 0 {
                libc::sigaddset(&mut ours, signal);
            }
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &ours, &mut mask);
        write_to_stderr(line.as_bytes());
        libc::sigtimedwait(&ours, std::ptr::null_mut(), &std::mem::zeroed());
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
    }
}

/// Writes without std's lock on standard error. A thread that waits for the dynamic loader may hold that lock, and
/// after a fork its holder may no longer exist.
fn write_to_stderr(mut bytes: &[u8]) {
    while !bytes.is_empty() {
        // SAFETY: the pointer and the length are those of `bytes`.
        match unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) } {
            written @ 1.. => bytes = &bytes[written as usize..],
            -1 if Error::last_os_error().kind() == ErrorKind::Interrupted => {}
            // There is nowhere else to report that standard error cannot be written.
            _ => return,
        }
    }
}

/// Reads [`VARIABLE`] now. Call it before starting any thread that may log, because a later first reading could
/// race with the application's changes to the environment.
pub fn init() {
    is_debug_on();
}

/// Writes one line with the process ID and the caller's source line, if `RANKSCOPE_LOG=debug` is set.
///
/// It allocates, so rankscope's own signal handlers must not call it. It does run in a handler of the application's
/// that calls `MPI_Finalize`, which allocates anyway.
#[cold]
#[track_caller]
pub fn debug(message: impl Display) {
    if is_debug_on() {
        let caller = Location::caller();
        log(format_args!(
            "debug: process {}: {message} ({}:{})",
            std::process::id(),
            caller.file(),
            caller.line()
        ));
    }
}

/// Reads the variable once. An atomic is used because a `OnceLock` can be left locked in a forked child.
fn is_debug_on() -> bool {
    const UNKNOWN: u8 = 2;
    static STATE: AtomicU8 = AtomicU8::new(UNKNOWN);
    if STATE.load(Relaxed) == UNKNOWN {
        let is_on = std::env::var(VARIABLE).is_ok_and(|value| enables_debug(&value));
        STATE.store(is_on.into(), Relaxed);
    }
    STATE.load(Relaxed) == 1
}

/// Sends an error that deserves no warning to the debug log.
pub trait OrLog<T> {
    /// Works as [`Result::ok`], and logs the error as `cannot {action}: {error}`.
    fn or_log(self, action: impl Display) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    #[track_caller]
    fn or_log(self, action: impl Display) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(error) => {
                debug(format_args!("cannot {action}: {error}"));
                None
            }
        }
    }
}
