//! The list of the application's threads, and each thread's way to its own counters.
//!
//! A thread is registered at its first hook or MPI call. Its entry is never freed, but passes to a later thread once
//! it has exited. A *frame* is what the rank did over a range of steps or of time.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, compiler_fence};
use std::sync::{Mutex, OnceLock};

use super::reader::ThreadReader;
use super::recorder::ThreadRecorder;
use super::shared::{OURS, Thread};
use crate::guard::{lock, try_lock};
use crate::host::Host;
use crate::mpi_function::MpiFunction;
use crate::pthread_local::PthreadLocal;
use crate::reentry::ReentryGuard;
use crate::state;

/// Every entry that has been created.
static ENTRIES: Mutex<Vec<&'static Entry>> = Mutex::new(Vec::new());
/// The readers of the entries that have been created since the last frame was cut.
static NEW_READERS: Mutex<Vec<ThreadReader>> = Mutex::new(Vec::new());
static HAS_NEW_READERS: AtomicBool = AtomicBool::new(false);
/// The [`identity`] of the thread that started the recording, whose entry is [`MAIN`]. It is found this way
/// because thread-local storage costs a shared library a call into the dynamic loader.
static MAIN_IDENTITY: AtomicUsize = AtomicUsize::new(0);
static MAIN: AtomicPtr<Entry> = AtomicPtr::new(std::ptr::null_mut());

/// The clock for the moment at which a thread exits. It is set when the recording starts.
static EXIT_CLOCK: OnceLock<fn() -> u64> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<Option<&'static Entry>> = const { Cell::new(None) };
}
static EXIT_GUARD: PthreadLocal<ThreadExitGuard> = PthreadLocal::new();

struct Entry {
    thread: Thread,
    /// Whether the thread is using `recorder`. Only a signal handler that has interrupted it can find this set.
    is_busy: AtomicBool,
    /// Whether the thread has exited, so that another may take this entry.
    is_unused: AtomicBool,
    /// It refers to `thread`, so it is written just after the entry has been made.
    recorder: UnsafeCell<MaybeUninit<ThreadRecorder>>,
}

// SAFETY: only a `Current` reaches `recorder`, and that stays on the one thread which has the entry.
unsafe impl Sync for Entry where ThreadRecorder: Send {}

/// The calling thread. It dereferences to what other threads see of it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Current(&'static Entry, PhantomData<*const ()>);

/// Returns a number that is unique among running threads, as cheaply as possible.
#[inline(always)]
fn identity() -> usize {
    cfg_select! {
        target_arch = "x86_64" => {
            let identity;
            // SAFETY: by the ABI, the thread's control block starts with its own address.
            unsafe { std::arch::asm!("mov {}, fs:0", out(reg) identity, options(pure, nomem, nostack, preserves_flags)) };
            identity
        }
        // SAFETY: `pthread_self` takes no arguments and cannot fail.
        _ => unsafe { libc::pthread_self() as usize },
    }
}

/// Returns the calling thread, and registers it on first use.
#[inline(always)]
pub fn current() -> Current {
    if identity() == MAIN_IDENTITY.load(Relaxed) {
        // SAFETY: this thread stored `MAIN` before its own identity, and an entry is never freed.
        Current(unsafe { &*MAIN.load(Relaxed) }, PhantomData)
    } else {
        std::hint::cold_path();
        current_other_than_main()
    }
}

/// The C ABI tells callers that this never unwinds.
#[inline(never)]
extern "C" fn current_other_than_main() -> Current {
    Current(CURRENT.get().unwrap_or_else(register_thread), PhantomData)
}

/// Gives the calling thread an entry.
#[cold]
fn register_thread() -> &'static Entry {
    let _guard = ReentryGuard::enter();
    let mut entries = lock(&ENTRIES);
    let entry = entries.iter().copied().find(|entry| entry.is_unused.swap(false, Acquire));
    let entry = entry.unwrap_or_else(|| entries.push_mut(new_entry()));
    drop(entries);
    entry.thread.id.store(current_id(), Relaxed);
    CURRENT.set(Some(entry));
    EXIT_GUARD.with(|_| {});
    entry
}

fn new_entry() -> &'static Entry {
    let (thread, is_busy, is_unused) = Default::default();
    let entry: &Entry =
        Box::leak(Box::new(Entry { thread, is_busy, is_unused, recorder: MaybeUninit::uninit().into() }));
    let (recorder, reader) = ThreadRecorder::new(&entry.thread);
    // SAFETY: nothing else refers to the entry's recorder yet.
    unsafe { entry.recorder.get().write(MaybeUninit::new(recorder)) };
    let mut readers = lock(&NEW_READERS);
    readers.push(reader);
    HAS_NEW_READERS.store(true, Relaxed);
    entry
}

/// Moves the readers of the threads that are new since the last call to the end of `readers`.
#[inline]
pub(crate) fn take_new_readers(readers: &mut Vec<ThreadReader>) {
    if HAS_NEW_READERS.load(Relaxed) {
        let mut new = lock(&NEW_READERS);
        HAS_NEW_READERS.store(false, Relaxed);
        readers.append(&mut new);
    }
}

/// Releases the thread's entry when the thread exits.
#[derive(Default)]
struct ThreadExitGuard;

impl Drop for ThreadExitGuard {
    fn drop(&mut self) {
        // The exchange fails, as it should, on every thread but the main one.
        let _ = MAIN_IDENTITY.compare_exchange(identity(), 0, Relaxed, Relaxed);
        if let Some(entry) = CURRENT.take().filter(|_| !state::is_forked_child())
            && let Some(mut recorder) = Current(entry, PhantomData).recorder()
        {
            recorder.end_thread(EXIT_CLOCK.get().map_or(0, |now_ns| now_ns()));
            drop(recorder);
            // The main thread's entry is not reused, because its time in MPI is the rank's.
            entry.is_unused.store(!entry.thread.is_main(), Release);
        }
    }
}

/// Makes the calling thread the one whose time in MPI is the rank's.
pub fn make_main<H: Host>() {
    EXIT_CLOCK.get_or_init(|| H::now_ns);
    let Current(entry, _) = current();
    entry.thread.is_main.store(true, Relaxed);
    if EXIT_GUARD.with(|_| {}).is_some() {
        MAIN.store(std::ptr::from_ref(entry).cast_mut(), Release);
        MAIN_IDENTITY.store(identity(), Relaxed);
    }
}

/// Returns the kernel's ID of the calling thread.
pub(crate) fn current_id() -> libc::pid_t {
    // SAFETY: `gettid` takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// Returns the thread that started the recording.
#[inline(always)]
pub(crate) fn main() -> Option<&'static Thread> {
    // SAFETY: the pointer is null or that of an entry, and an entry is never freed.
    unsafe { MAIN.load(Acquire).as_ref() }.map(|entry| &entry.thread)
}

/// Returns the calling thread if it is the one that started the recording. It is async-signal-safe.
#[inline(always)]
pub(crate) fn if_main() -> Option<&'static Thread> {
    (identity() == MAIN_IDENTITY.load(Relaxed)).then(main)?
}

/// Whether the thread with this ID is known to be inside an MPI call. It is async-signal-safe.
pub(crate) fn is_in_mpi(id: libc::pid_t) -> bool {
    try_lock(&ENTRIES).is_some_and(|all| all.iter().any(|it| it.thread.id() == id && it.thread.is_in_mpi()))
}

/// Returns every thread, including those that have exited.
pub fn all() -> Vec<&'static Thread> {
    lock(&ENTRIES).iter().map(|&entry| &entry.thread).collect()
}

impl Current {
    #[inline(always)]
    pub(crate) fn shared(self) -> &'static Thread {
        &self.0.thread
    }

    /// Returns the thread's private state, or `None` if that is in use further up the stack.
    #[inline(always)]
    pub(crate) fn recorder(self) -> Option<RecorderGuard> {
        if self.0.is_busy.load(Relaxed) {
            std::hint::cold_path();
            return None;
        }
        self.0.is_busy.store(true, Relaxed);
        compiler_fence(SeqCst);
        Some(RecorderGuard(self))
    }

    /// Adds time that rankscope has spent on this thread to the counter of its overhead.
    #[inline]
    pub fn add_overhead(self, ns: u64) {
        self.overhead_ns.add(ns);
    }
}

impl Deref for Current {
    type Target = Thread;

    #[inline(always)]
    fn deref(&self) -> &Thread {
        &self.0.thread
    }
}

/// Gives the calling thread its [`ThreadRecorder`] until it is dropped.
pub(crate) struct RecorderGuard(Current);

impl Deref for RecorderGuard {
    type Target = ThreadRecorder;

    #[inline(always)]
    fn deref(&self) -> &ThreadRecorder {
        // SAFETY: only the entry's thread has a `Current` for it, and `is_busy` admits one guard at a time there.
        // `new_entry` has written the recorder.
        unsafe { (*self.0.0.recorder.get()).assume_init_ref() }
    }
}

impl DerefMut for RecorderGuard {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut ThreadRecorder {
        // SAFETY: this is the entry's only guard, as above, and it is borrowed mutably.
        unsafe { (*self.0.0.recorder.get()).assume_init_mut() }
    }
}

impl Drop for RecorderGuard {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.0.0.is_busy.store(false, Relaxed);
    }
}

/// Runs `work` with the thread marked as inside MPI, so that rankscope's own MPI calls, and any that they cause,
/// are not recorded as the application's.
pub fn as_mpi<T>(work: impl FnOnce() -> T) -> T {
    struct Restores(Current, Option<&'static MpiFunction>);
    impl Drop for Restores {
        fn drop(&mut self) {
            self.0.call.set(self.1);
        }
    }
    let thread = current();
    let restores = Restores(thread, thread.call.get());
    thread.call.set(restores.1.or(Some(&OURS)));
    work()
}

/// Runs `work`, unless this thread is in the middle of a hook or an MPI call, as it may be in a signal handler.
#[inline(always)]
pub fn unless_interrupting(work: impl FnOnce()) {
    let busy = ReentryGuard::enter();
    if !busy.is_nested
        && let thread = current()
        && !thread.is_in_mpi()
        && !thread.0.is_busy.load(Relaxed)
    {
        work();
    }
}
