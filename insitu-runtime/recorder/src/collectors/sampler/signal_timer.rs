//! Samples a thread by a signal from a timer on its CPU clock, for machines that forbid perf.
//!
//! A signal can make a system call fail with `EINTR`, which some network and GPU libraries do not survive. So this runs
//! only if the user asks for it. The kernel checks such timers at its ticks, of which there are 100 to 1,000 a second.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::OnceLock;

use rankscope_model::samples::Activity;

use super::queue;
use super::sample::Sample;
use crate::cpu_clock::thread_clock;
use crate::thread::registers::Registers;
use crate::{state, thread};

/// The recording's clock, and the time between two samples.
static TIMING: OnceLock<(fn() -> u64, u64)> = OnceLock::new();

/// `SIGPROF` is left to the program and its profilers.
fn signal() -> c_int {
    libc::SIGRTMAX() - 4
}

/// Installs the signal's handler, unless the program has one.
pub(super) fn install_handler(clock: fn() -> u64, period_ns: u64) -> io::Result<()> {
    TIMING.get_or_init(|| (clock, period_ns));
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal(), std::ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_DFL {
            return Err(io::Error::other(format!("the program uses signal {}", signal())));
        }
        (action.sa_sigaction, action.sa_flags) =
            (on_signal as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        if libc::sigaction(signal(), &action, std::ptr::null_mut()) == 0 {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }
}

/// The start of a `siginfo_t` that comes from a timer.
#[repr(C)]
struct TimerInfo {
    _number_errno_code_and_timer: [c_int; 5],
    /// How many further periods have passed.
    overrun: c_int,
}

unsafe extern "C" fn on_signal(_: c_int, info: *const TimerInfo, context: *const c_void) {
    let Some(&(clock, period_ns)) = TIMING.get().filter(|_| state::is_recording()) else { return };
    // SAFETY: the kernel passes a `siginfo_t` and a `ucontext_t`, and the pointer is to this thread's `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        let sample = Sample {
            thread_id: thread::current_id(),
            at_ns: clock(),
            weight_ns: period_ns * (1 + (*info).overrun.max(0) as u64),
            activity: Activity::Compute,
            registers: Registers::interrupted(&(*context.cast::<libc::ucontext_t>()).uc_mcontext),
        };
        // The time in file I/O has samples of its own.
        let covers = |main: &thread::Thread| {
            main.blocking.covers_sample(sample.at_ns, sample.registers.stack, main.mpi_ns())
        };
        if !thread::if_main().is_some_and(covers) {
            queue::add(sample, || true);
        }
        queue::wake_reader();
        *libc::__errno_location() = errno;
    }
}

/// One thread's timer, by the kernel's number for it. The system calls are made directly, because before glibc 2.34
/// their wrappers are in a library of their own.
pub(super) struct SignalTimer(c_int);

impl SignalTimer {
    /// Starts sampling a thread. The handler must have been installed.
    pub(super) fn start(thread_id: libc::pid_t, period_ns: u64) -> io::Result<Self> {
        let period = libc::timespec {
            tv_sec: (period_ns / 1_000_000_000) as _,
            tv_nsec: (period_ns % 1_000_000_000) as _,
        };
        let (setting, mut timer) = (libc::itimerspec { it_interval: period, it_value: period }, 0);
        let check = |result| if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        // SAFETY: zeros are a valid `sigevent`, and all pointers are to locals of the types that the calls take.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo, event.sigev_notify_thread_id) =
                (libc::SIGEV_THREAD_ID, signal(), thread_id);
            check(libc::syscall(libc::SYS_timer_create, thread_clock(thread_id), &event, &mut timer))?;
            let timer = Self(timer);
            check(libc::syscall(libc::SYS_timer_settime, timer.0, 0, &setting, 0_usize)).map(|()| timer)
        }
    }
}

impl Drop for SignalTimer {
    fn drop(&mut self) {
        // SAFETY: the call takes no pointer, and the timer is this value's.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
