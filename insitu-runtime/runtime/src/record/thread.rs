//! What each of the application's threads has: its lane, and the MPI call that it is in.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU8, AtomicU64, AtomicUsize};

use rankscope_model::frame::FrameData;

use super::functions::{FUNCTIONS, MpiFunction};
use super::lane::{Lane, OnPatches};
use crate::fault::lock;
use crate::framework::Busy;
use crate::latch::{SpinLock, SpinLockGuard};
use crate::local::PthreadLocal;
use crate::stack::on_large_stack;
use crate::watchdog::{BlockedArgs, tallies};
use crate::{clock, fork};

/// In place of the time at which a call began: there is none, or it is not timed.
const UNTIMED: u64 = u64::MAX;

/// Never freed, but handed on to a later thread.
static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());
/// The thread that started the recording is found without thread-local storage, which costs a shared
/// library a call into the loader.
static MAIN_IDENTITY: AtomicUsize = AtomicUsize::new(0);
static MAIN: AtomicPtr<Thread> = AtomicPtr::new(std::ptr::null_mut());

static OURS: MpiFunction = MpiFunction::new(0, "rankscope");

thread_local! {
    static OWN: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}
static VACATES: PthreadLocal<Vacates> = PthreadLocal::new();

pub struct Thread {
    /// The MPI call in progress, or null. Any thread may look, without the lock.
    call: AtomicPtr<MpiFunction>,
    /// From when that call's time has yet to be counted. The owner sets it without the lock, so that entering
    /// a call takes none; every later change is under the lock.
    since_ns: AtomicU64,
    /// Of the last call that could block.
    clues: [AtomicU64; 3],
    /// The kernel's number for it.
    id: AtomicI32,
    /// For each function, how many calls go untimed before the next is timed.
    skips: [AtomicU8; FUNCTIONS],
    vacant: AtomicBool,
    /// Contended only while the recorder sweeps it.
    lane: SpinLock<Lane>,
}

#[inline(always)]
fn identity() -> usize {
    cfg_select! {
        target_arch = "x86_64" => {
            let identity;
            // SAFETY: by the ABI, the thread's control block starts with its own address.
            unsafe { std::arch::asm!("mov {}, fs:0", out(reg) identity, options(pure, nomem, nostack, preserves_flags)) };
            identity
        }
        // SAFETY: it has no preconditions.
        _ => unsafe { libc::pthread_self() as usize },
    }
}

/// The calling thread's.
#[inline(always)]
pub fn own() -> &'static Thread {
    if identity() == MAIN_IDENTITY.load(Relaxed) {
        // SAFETY: this very thread stored both, and a `Thread` is never freed.
        unsafe { &*MAIN.load(Relaxed) }
    } else {
        std::hint::cold_path();
        OWN.get().unwrap_or_else(|| occupy())
    }
}

#[cold]
extern "C" fn occupy() -> &'static Thread {
    let _busy = Busy::mark();
    let mut threads = lock(&THREADS);
    let thread = threads.iter().copied().find(|thread| thread.vacant.swap(false, Acquire));
    let thread = thread.unwrap_or_else(|| threads.push_mut(on_large_stack(new_thread)));
    drop(threads);
    // SAFETY: it has no preconditions.
    thread.id.store(unsafe { libc::syscall(libc::SYS_gettid) } as i32, Relaxed);
    OWN.set(Some(thread));
    VACATES.with(|_| {});
    thread
}

/// A `Thread` is 16 KiB, and is built on the stack.
#[inline(never)]
fn new_thread() -> &'static Thread {
    Box::leak(Box::new(Thread {
        call: AtomicPtr::default(),
        since_ns: AtomicU64::new(UNTIMED),
        clues: Default::default(),
        id: AtomicI32::new(0),
        skips: [const { AtomicU8::new(0) }; _],
        vacant: AtomicBool::new(false),
        lane: SpinLock::default(),
    }))
}

#[derive(Default)]
struct Vacates;

impl Drop for Vacates {
    fn drop(&mut self) {
        let _ = MAIN_IDENTITY.compare_exchange(identity(), 0, Relaxed, Relaxed);
        if let Some(thread) = OWN.take().filter(|_| !fork::is_forked_child()) {
            let (mut lane, now_ns) = (thread.lock(), clock::now_ns());
            thread.end_call(&mut lane, now_ns);
            lane.vacate(now_ns);
            drop(lane);
            thread.vacant.store(true, Release);
        }
    }
}

/// Makes the calling thread the one whose time in MPI is the rank's.
pub fn make_main() {
    let thread = own();
    thread.lock().is_main = true;
    if VACATES.with(|_| {}).is_some() {
        MAIN.store(std::ptr::from_ref(thread).cast_mut(), Relaxed);
        MAIN_IDENTITY.store(identity(), Relaxed);
    }
}

pub fn all() -> Vec<&'static Thread> {
    lock(&THREADS).clone()
}

/// Empties every lane, charged up to `now_ns`.
pub fn sweep(now_ns: u64) -> (FrameData, OnPatches) {
    let (mut all, mut on_patches) = (FrameData::default(), OnPatches::default());
    let (_busy, threads) = (Busy::mark(), lock(&THREADS));
    for thread in threads.iter() {
        let mut lane = thread.visit();
        lane.leave_ended_team(now_ns);
        thread.charge(&mut lane, now_ns);
        if threads.len() > 1 {
            lane.sweep_own(&mut all);
        }
        lane.functions.used().for_each(|function| thread.skip(function, 0));
        lane.sweep(&mut all, &mut on_patches);
    }
    if !Lane::others_have_had_tasks() {
        (all.thread_tasks, all.thread_cpus) = Default::default();
    }
    tallies::keep(all.traffic.iter());
    (all, on_patches)
}

/// Runs MPI calls of our own, so that they, and any that they cause, are not taken for the application's.
pub fn as_mpi<T>(work: impl FnOnce() -> T) -> T {
    struct Restores(&'static Thread, *mut MpiFunction);
    impl Drop for Restores {
        fn drop(&mut self) {
            self.0.call.store(self.1, Relaxed);
        }
    }
    let thread = own();
    let _restores = Restores(thread, thread.call.load(Relaxed));
    if !thread.is_in_mpi() {
        thread.begin_call(&OURS);
    }
    work()
}

impl Thread {
    /// For the thread itself.
    #[inline(always)]
    pub fn lock(&self) -> SpinLockGuard<'_, Lane> {
        self.lane.lock()
    }

    /// For any other thread.
    pub fn visit(&self) -> SpinLockGuard<'_, Lane> {
        self.lane.visit()
    }

    #[inline(always)]
    pub fn holds_its_lane(&self) -> bool {
        self.lane.is_held()
    }

    /// Calls that are made from inside one are MPI's own business.
    #[inline(always)]
    pub fn is_in_mpi(&self) -> bool {
        !self.call.load(Relaxed).is_null()
    }

    #[inline(always)]
    pub fn begin_call(&self, function: &'static MpiFunction) {
        self.call.store(std::ptr::from_ref(function).cast_mut(), Relaxed);
    }

    /// Those that are `None` stay as they were.
    #[inline(always)]
    pub fn save_blocked_args(&self, clues: [Option<u64>; 3]) {
        for (place, clue) in self.clues.iter().zip(clues) {
            clue.inspect(|&clue| place.store(clue, Relaxed));
        }
    }

    /// The application's call in progress, for any thread.
    pub fn call(&self) -> Option<(&'static MpiFunction, BlockedArgs)> {
        // SAFETY: it is null or a `&'static MpiFunction`.
        let function = unsafe { self.call.load(Relaxed).as_ref() }.filter(|&it| !std::ptr::eq(it, &OURS))?;
        Some((function, self.clues.each_ref().map(|clue| clue.load(Relaxed))))
    }

    pub fn id(&self) -> libc::pid_t {
        self.id.load(Relaxed)
    }

    /// Times the call that has begun.
    #[inline(always)]
    pub fn time_call(&self, now_ns: u64) {
        self.since_ns.store(now_ns, Release);
    }

    /// Ends a timed call, and returns the part of its time that is still to be counted.
    #[inline(always)]
    pub fn end_call(&self, _locked: &mut Lane, now_ns: u64) -> u64 {
        let ns = now_ns.saturating_sub(self.since_ns.load(Relaxed));
        self.since_ns.store(UNTIMED, Relaxed);
        self.end_untimed_call();
        ns
    }

    #[inline(always)]
    pub fn end_untimed_call(&self) {
        self.call.store(std::ptr::null_mut(), Relaxed);
    }

    /// Whether this call of the function goes untimed.
    #[inline(always)]
    pub fn skips(&self, function: &MpiFunction) -> bool {
        let left = self.skips[function.index()].load(Relaxed).checked_sub(1);
        left.inspect(|&left| self.skip(function, left)).is_some()
    }

    #[inline(always)]
    pub fn skip(&self, function: &MpiFunction, calls: u8) {
        self.skips[function.index()].store(calls, Relaxed);
    }

    /// Counts the time up to `now_ns` in this thread's `lane`, that of a call in progress included.
    #[inline(always)]
    pub fn charge(&self, lane: &mut Lane, now_ns: u64) {
        let since_ns = self.since_ns.load(Acquire);
        if since_ns < now_ns {
            self.charge_call(lane, since_ns, now_ns);
        }
        lane.charge(now_ns);
    }

    #[cold]
    fn charge_call(&self, lane: &mut Lane, since_ns: u64, now_ns: u64) {
        // SAFETY: it is null or a `&'static MpiFunction`.
        if let Some(function) = unsafe { self.call.load(Relaxed).as_ref() } {
            lane.functions.of(function).calls.time_ns += now_ns - since_ns;
            lane.uncharged_mpi_ns += now_ns - since_ns;
            self.since_ns.store(now_ns, Relaxed);
        }
    }
}
