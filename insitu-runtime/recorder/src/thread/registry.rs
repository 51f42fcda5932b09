//! The list of the application's threads, each with its counters and the MPI call that it is in.
//!
//! A thread is registered at its first hook or MPI call. The thread that closes a frame (a range of steps or of
//! time) collects the counts of all threads. The watchdog, which is the thread that reports a stalled rank, looks
//! at their calls in progress.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use rankscope_model::frame::FrameData;
use rankscope_model::stall::MessageCounts;

use crate::guard::lock;
use crate::host::Host;
use crate::mpi_function::{BlockedArgs, MAX_FUNCTIONS, MpiFunction};
use crate::pthread_local::PthreadLocal;
use crate::reentry::ReentryGuard;
use crate::spin_lock::{SpinLock, SpinLockGuard};
use crate::stack::on_large_stack;
use crate::thread::recorder::{PatchCounts, ThreadRecorder};
use crate::{peer_message_counts, state};

/// The value of `since_ns` when no timed call is in progress.
const UNTIMED: u64 = u64::MAX;

/// Every entry that has been created. An entry is never freed, but is reused after its thread has exited.
static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());
/// The [`identity`] of the thread that started the recording, whose entry is [`MAIN`]. It is found this way
/// because thread-local storage costs a shared library a call into the dynamic loader.
static MAIN_IDENTITY: AtomicUsize = AtomicUsize::new(0);
static MAIN: AtomicPtr<Thread> = AtomicPtr::new(std::ptr::null_mut());

/// The clock for the moment at which a thread exits. It is set when the recording starts.
static EXIT_CLOCK: OnceLock<fn() -> u64> = OnceLock::new();

/// Stands in as the call in progress while rankscope makes MPI calls of its own.
static OURS: MpiFunction = MpiFunction::new(0, "rankscope");

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}
static EXIT_GUARD: PthreadLocal<ThreadExitGuard> = PthreadLocal::new();

/// One of the application's threads.
pub struct Thread {
    /// The MPI call in progress, or null. Any thread may read it without the lock.
    call: AtomicPtr<MpiFunction>,
    /// The moment from which that call's time has yet to be counted. The owner sets it without the lock, so that
    /// entering a call takes no lock. Every later change is made under the lock.
    since_ns: AtomicU64,
    /// The saved arguments of the last call that could block.
    blocked_args: [AtomicU64; 3],
    /// The kernel's thread ID.
    id: AtomicI32,
    /// For each function, how many calls go untimed before the next is timed.
    skips: [AtomicU8; MAX_FUNCTIONS],
    /// Whether the thread has exited, so that another may take this entry.
    is_unused: AtomicBool,
    /// The counters. Their lock is contended only while another thread collects or inspects them.
    recorder: SpinLock<ThreadRecorder>,
}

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

/// Returns the calling thread's entry, and registers the thread on first use.
#[inline(always)]
pub fn current() -> &'static Thread {
    if identity() == MAIN_IDENTITY.load(Relaxed) {
        // SAFETY: this thread stored `MAIN` before its own identity, and a `Thread` is never freed.
        unsafe { &*MAIN.load(Relaxed) }
    } else {
        std::hint::cold_path();
        CURRENT.get().unwrap_or_else(|| register_thread())
    }
}

/// Gives the calling thread an entry. The C ABI tells callers that it never unwinds.
#[cold]
extern "C" fn register_thread() -> &'static Thread {
    let _guard = ReentryGuard::enter();
    let mut threads = lock(&THREADS);
    let thread = threads.iter().copied().find(|thread| thread.is_unused.swap(false, Acquire));
    let thread = thread.unwrap_or_else(|| threads.push_mut(on_large_stack(new_thread)));
    drop(threads);
    // SAFETY: `gettid` takes no arguments and cannot fail.
    thread.id.store(unsafe { libc::syscall(libc::SYS_gettid) } as i32, Relaxed);
    CURRENT.set(Some(thread));
    EXIT_GUARD.with(|_| {});
    thread
}

/// Allocates an entry. A `Thread` takes 16 KiB and is built on the stack, so this needs a large stack.
#[inline(never)]
fn new_thread() -> &'static Thread {
    Box::leak(Box::new(Thread {
        call: AtomicPtr::default(),
        since_ns: AtomicU64::new(UNTIMED),
        blocked_args: Default::default(),
        id: AtomicI32::new(0),
        skips: [const { AtomicU8::new(0) }; _],
        is_unused: AtomicBool::new(false),
        recorder: SpinLock::default(),
    }))
}

/// Releases the thread's entry when the thread exits.
#[derive(Default)]
struct ThreadExitGuard;

impl Drop for ThreadExitGuard {
    fn drop(&mut self) {
        // The exchange fails, as it should, on every thread but the main one.
        let _ = MAIN_IDENTITY.compare_exchange(identity(), 0, Relaxed, Relaxed);
        if let Some(thread) = CURRENT.take().filter(|_| !state::is_forked_child()) {
            let (mut recorder, now_ns) = (thread.lock(), EXIT_CLOCK.get().map_or(0, |now_ns| now_ns()));
            thread.end_call(&mut recorder, now_ns);
            recorder.end_thread(now_ns);
            drop(recorder);
            thread.is_unused.store(true, Release);
        }
    }
}

/// Makes the calling thread the one whose time in MPI is the rank's.
pub fn make_main<H: Host>() {
    EXIT_CLOCK.get_or_init(|| H::now_ns);
    let thread = current();
    thread.lock().is_main = true;
    if EXIT_GUARD.with(|_| {}).is_some() {
        MAIN.store(std::ptr::from_ref(thread).cast_mut(), Relaxed);
        MAIN_IDENTITY.store(identity(), Relaxed);
    }
}

/// Returns every entry, including those of threads that have exited.
pub fn all() -> Vec<&'static Thread> {
    lock(&THREADS).clone()
}

/// Takes the counts of every thread, after attributing its time up to `now_ns`.
pub(crate) fn collect(now_ns: u64, read_cost_ns: u64) -> (FrameData, PatchCounts) {
    let (mut all, mut patch_counts) = (FrameData::default(), PatchCounts::default());
    let (_guard, threads) = (ReentryGuard::enter(), lock(&THREADS));
    for thread in threads.iter() {
        let mut recorder = thread.lock_remote();
        recorder.leave_ended_team(now_ns);
        thread.attribute_time(&mut recorder, now_ns);
        if threads.len() > 1 {
            recorder.collect_thread_rows(&mut all);
        }
        recorder.functions.used().for_each(|function| thread.skip(function, 0));
        recorder.collect(&mut all, &mut patch_counts, read_cost_ns);
    }
    if !ThreadRecorder::other_threads_have_had_tasks() {
        (all.thread_tasks, all.thread_cpus) = Default::default();
    }
    peer_message_counts::add_collected(all.traffic.iter());
    (all, patch_counts)
}

/// Returns the point-to-point messages to and from each peer since the recording began, sorted by peer.
pub fn peer_message_counts(threads: &[&Thread]) -> Vec<(u32, MessageCounts)> {
    let mut counts = peer_message_counts::collected();
    threads
        .iter()
        .for_each(|thread| peer_message_counts::add(&mut counts, thread.lock_remote().traffic.iter()));
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(peer, _)| *peer);
    counts
}

/// Runs `work` with the thread marked as inside MPI, so that rankscope's own MPI calls, and any that they cause,
/// are not recorded as the application's.
pub fn as_mpi<T>(work: impl FnOnce() -> T) -> T {
    struct Restores(&'static Thread, *mut MpiFunction);
    impl Drop for Restores {
        fn drop(&mut self) {
            self.0.call.store(self.1, Relaxed);
        }
    }
    let thread = current();
    let _restores = Restores(thread, thread.call.load(Relaxed));
    if !thread.is_in_mpi() {
        thread.begin_call(&OURS);
    }
    work()
}

impl Thread {
    /// Locks the counters. Only the thread itself should call this.
    #[inline(always)]
    pub fn lock(&self) -> SpinLockGuard<'_, ThreadRecorder> {
        self.recorder.lock()
    }

    /// Locks the counters from any other thread.
    pub fn lock_remote(&self) -> SpinLockGuard<'_, ThreadRecorder> {
        self.recorder.lock_remote()
    }

    #[inline(always)]
    pub(crate) fn holds_own_lock(&self) -> bool {
        self.recorder.is_held()
    }

    /// Whether the thread is inside an MPI call. Calls made from there are MPI's own, and are not recorded.
    #[inline(always)]
    pub fn is_in_mpi(&self) -> bool {
        !self.call.load(Relaxed).is_null()
    }

    #[inline(always)]
    pub(crate) fn begin_call(&self, function: &'static MpiFunction) {
        self.call.store(std::ptr::from_ref(function).cast_mut(), Relaxed);
    }

    /// Saves the arguments of a call that can block, for the watchdog. A `None` leaves the old value.
    #[inline(always)]
    pub fn save_blocked_args(&self, blocked_args: [Option<u64>; 3]) {
        for (slot, argument) in self.blocked_args.iter().zip(blocked_args) {
            argument.inspect(|&argument| slot.store(argument, Relaxed));
        }
    }

    /// Returns the application's MPI call in progress, with the arguments last saved. Any thread may ask.
    pub fn call(&self) -> Option<(&'static MpiFunction, BlockedArgs)> {
        // SAFETY: `call` only ever holds null or a `&'static MpiFunction`.
        let function = unsafe { self.call.load(Relaxed).as_ref() }.filter(|&it| !std::ptr::eq(it, &OURS))?;
        Some((function, self.blocked_args.each_ref().map(|argument| argument.load(Relaxed))))
    }

    /// Returns the kernel's thread ID.
    pub fn id(&self) -> libc::pid_t {
        self.id.load(Relaxed)
    }

    /// Starts timing the call that has begun.
    #[inline(always)]
    pub(crate) fn time_call(&self, now_ns: u64) {
        self.since_ns.store(now_ns, Release);
    }

    /// Ends a timed call, and returns the part of its time that is still to be counted.
    #[inline(always)]
    pub(crate) fn end_call(&self, _locked: &mut ThreadRecorder, now_ns: u64) -> u64 {
        let ns = now_ns.saturating_sub(self.since_ns.load(Relaxed));
        self.since_ns.store(UNTIMED, Relaxed);
        self.end_untimed_call();
        ns
    }

    #[inline(always)]
    pub(crate) fn end_untimed_call(&self) {
        self.call.store(std::ptr::null_mut(), Relaxed);
    }

    /// Whether this call of the function goes untimed. If so, one fewer is left to skip.
    #[inline(always)]
    pub(crate) fn skips(&self, function: &MpiFunction) -> bool {
        let left = self.skips[function.index()].load(Relaxed).checked_sub(1);
        left.inspect(|&left| self.skip(function, left)).is_some()
    }

    /// Leaves the next `calls` calls of the function untimed.
    #[inline(always)]
    pub(crate) fn skip(&self, function: &MpiFunction, calls: u8) {
        self.skips[function.index()].store(calls, Relaxed);
    }

    /// Attributes the time up to `now_ns` in this thread's `recorder`, including that of an MPI call in progress.
    #[inline(always)]
    pub(crate) fn attribute_time(&self, recorder: &mut ThreadRecorder, now_ns: u64) {
        let since_ns = self.since_ns.load(Acquire);
        if since_ns < now_ns {
            self.attribute_open_call(recorder, since_ns, now_ns);
        }
        recorder.attribute_time(now_ns);
    }

    #[cold]
    fn attribute_open_call(&self, recorder: &mut ThreadRecorder, since_ns: u64, now_ns: u64) {
        // SAFETY: `call` only ever holds null or a `&'static MpiFunction`.
        if let Some(function) = unsafe { self.call.load(Relaxed).as_ref() } {
            recorder.functions.counts_for(function).calls.time_ns += now_ns - since_ns;
            recorder.pending_mpi_ns += now_ns - since_ns;
            self.since_ns.store(now_ns, Relaxed);
        }
    }
}

/// Runs `work`, unless this thread is in the middle of a hook or an MPI call, as it may be in a signal handler.
#[inline(always)]
pub fn unless_interrupting(work: impl FnOnce()) {
    let busy = ReentryGuard::enter();
    if !busy.is_nested
        && let thread = current()
        && !thread.is_in_mpi()
        && !thread.holds_own_lock()
    {
        work();
    }
}
