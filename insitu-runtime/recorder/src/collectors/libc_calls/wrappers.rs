//! Times and counts one call of a wrapped function of the C library.
//!
//! A wrapper can run in a signal handler, in a forked child, and on a tiny stack, and its thread can be cancelled. So
//! it takes no lock that it would wait for, allocates nothing, uses no thread-local storage, and has no destructor.
//! The *main* thread is the one that started the recording.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::files::{self, File};
use super::functions::{Action, COUNT, FUNCTIONS, Route};
use crate::collectors::background_cpu::THREAD_PREFIX;
use crate::collectors::gpu_use;
use crate::collectors::idle_time::SleepWatch;
use crate::collectors::sampler::queue;
use crate::thread::Thread;
use crate::thread::blocking::{Cause, OpenCall};
use crate::thread::registers::Registers;
use crate::{state, thread};

/// An argument or a result as it sits in its register. The upper half of an `int` is arbitrary.
type Word = usize;
type Signature = unsafe extern "C-unwind" fn(Word, Word, Word, Word, Word, Word, Word) -> Word;

pub(super) static CLOCK: OnceLock<fn() -> u64> = OnceLock::new();
/// The function to which each wrapper passes its calls.
static NEXT: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; _];

/// # Safety
/// `function` is the address of the function at this position in [`FUNCTIONS`].
pub(super) unsafe fn set_next(at: usize, function: usize) {
    NEXT[at].store(function, Release);
}

/// Returns the address of the wrapper of each of [`FUNCTIONS`].
pub(super) fn addresses() -> [usize; COUNT] {
    macro_rules! wrappers {
        ($($at:literal)+) => { [$(wrapper::<$at> as Signature as usize),+] };
    }
    wrappers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37
        38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67)
}

/// # Safety
/// The wrapper's next function has been set, and the arguments are valid for it.
unsafe extern "C-unwind" fn wrapper<const AT: usize>(
    a: Word,
    b: Word,
    c: Word,
    d: Word,
    e: Word,
    f: Word,
    g: Word,
) -> Word {
    // SAFETY: the conditions are this function's own.
    unsafe { call(AT, &[a, b, c, d, e, f, g]) }
}

/// # Safety
/// The next function of the wrapper `at` has been set, and `arguments` are valid for it.
#[inline(never)]
unsafe fn call(at: usize, arguments: &[Word; 7]) -> Word {
    let (&[a, b, c, d, e, f, g], function) = (arguments, &FUNCTIONS[at]);
    // SAFETY: in both supported ABIs a function ignores the words that it does not take. On x86-64 the seventh is on the
    // stack, where a caller that passes fewer has its own frame, which is only read.
    let next = unsafe { std::mem::transmute::<usize, Signature>(NEXT[at].load(Acquire)) };
    // SAFETY: these are the application's arguments to this function.
    let real = || unsafe { next(a, b, c, d, e, f, g) };
    if !state::is_recording() {
        return real();
    }
    let (main, is_stream) = (thread::if_main(), function.route == Route::StreamTable);
    let is_in_mpi = main.is_some_and(Thread::is_in_mpi);
    // SAFETY: a function of a stream's table is given its stream, and this call takes no lock.
    let of_stream = || unsafe { fileno_unlocked(a as *mut libc::FILE) };
    let descriptor = || if is_stream { of_stream() } else { a as c_int };
    let (cause, file) = match function.action {
        Action::Sleep | Action::SleepUnlessZero(_) | Action::SystemCall => {
            let can_sleep = match function.action {
                Action::SleepUnlessZero(at) => arguments[at] as c_int != 0,
                Action::SystemCall => a == libc::SYS_futex as Word,
                _ => true,
            };
            if main.is_none() || is_in_mpi || !can_sleep {
                return real();
            }
            if function.route == Route::GpuDriver {
                gpu_use::note_use();
            }
            (Cause::Sleep, None)
        }
        Action::Open | Action::OpenStream => (Cause::Io, None),
        Action::Duplicate => (Cause::Io, None),
        Action::Close => (Cause::Io, files::forget(descriptor()).filter(|_| !is_in_mpi)),
        Action::Read | Action::Write | Action::Sync => {
            let file =
                (!is_in_mpi).then(|| keeping_errno(|| file_of(descriptor(), is_stream, main.is_some())));
            let Some(Some(file)) = file else { return real() };
            (Cause::Io, Some(file))
        }
    };
    let closed = (function.action == Action::Close).then(descriptor);
    let is_timed = !is_in_mpi && function.action != Action::Duplicate && (closed.is_none() || file.is_some());
    let main = main.filter(|_| is_timed);

    let now_ns = CLOCK.get().copied().unwrap_or(|| 0);
    let watch = (cause == Cause::Sleep && !gpu_use::is_used()).then(SleepWatch::start).flatten();
    let open = OpenCall { cause, start_ns: now_ns(), registers: Registers::here() };
    main.inspect(|main| main.blocking.begin(open, main.mpi_ns()));
    let result = real();
    let end_ns = now_ns();

    keeping_errno(|| {
        let opened = |descriptor| {
            files::forget(descriptor);
            if is_in_mpi { files::ignore(descriptor) } else { file_of(descriptor, false, main.is_some()) }
        };
        let file = match function.action {
            Action::Open => opened(result as c_int),
            Action::OpenStream if result != 0 => {
                // SAFETY: the call has just returned this stream.
                opened(unsafe { fileno_unlocked(result as *mut libc::FILE) })
            }
            _ => file,
        };
        // Another thread may have used a descriptor while it was being replaced.
        closed.or((function.action == Action::Duplicate).then_some(b as c_int)).map(files::forget);
        // Opening a device is no file I/O, but looking for a file that does not exist is.
        let has_failed = result == 0 && function.action == Action::OpenStream || (result as c_int) < 0;
        let ns = if cause == Cause::Sleep || file.is_some() || has_failed {
            end_ns.saturating_sub(open.start_ns)
        } else {
            0
        };
        let bytes = |action| if function.action == action { result.cast_signed().max(0) as u64 } else { 0 };
        file.inspect(|file| file.count([1, bytes(Action::Read), bytes(Action::Write), ns]));
        watch.into_iter().for_each(|watch| watch.end(ns));
        if let Some(main) = main {
            let total_ns = main.blocking.end(cause, ns);
            queue::sample_blocked(main, open, total_ns, end_ns);
        }
    });
    result
}

unsafe extern "C" {
    fn fileno_unlocked(stream: *mut libc::FILE) -> c_int;
}

#[inline(always)]
fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the pointer is to this thread's `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = errno;
        result
    }
}

/// Returns the counters of the file that the application has open as `descriptor`, if it is one to count.
#[inline(always)]
fn file_of(descriptor: c_int, is_stream: bool, is_main: bool) -> Option<&'static File> {
    // Every thread shares the standard streams. Any other descriptor belongs to whoever uses it first.
    let is_shared = (0..=libc::STDERR_FILENO).contains(&descriptor);
    match files::known(descriptor) {
        Some(file) if is_main || !is_shared => file,
        _ if is_main || is_application_thread() => {
            files::known(descriptor).unwrap_or_else(|| files::look_up(descriptor, is_stream))
        }
        _ if is_shared => None,
        _ => files::ignore(descriptor),
    }
}

/// Whether the calling thread is neither one of rankscope's nor inside an MPI call.
#[cold]
fn is_application_thread() -> bool {
    let mut name = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    !name.starts_with(THREAD_PREFIX) && !thread::is_in_mpi(thread::current_id())
}
