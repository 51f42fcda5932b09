//! The process's one recording, from its start to `MPI_Finalize`.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use mpi::ffi::{self, MPI_Comm};
use rankscope_model::record::SnapshotRequest;
use rankscope_os::launcher::warn_for_job;

use crate::fault::{catch_panic, has_failed, lock};
use crate::gather::Tree;
use crate::outbox::SendQueue;
use crate::record::{Recorder, thread};
use crate::root::Root;
use crate::setup::{self, Parts, Wishes};
use crate::{clock, framework, step_on, stranding, watchdog};

/// How often a rank sends its batch.
const FLUSH_NS: u64 = 125_000_000;
/// How often a rank with children, or with a send in flight, looks at the tree.
pub const POLL_NS: u64 = 20_000_000;

const UNSTARTED: u8 = 0;
/// Programs compare [`PHASE`] with this themselves, so it never changes.
pub const RECORDING: u8 = 1;
/// This rank has stopped recording, but others' records still pass through it.
const RELAYING: u8 = 2;
const OFF: u8 = 3;

pub static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);
/// When the open tick ends, and when the tree next needs us. The hot path reads only these.
static TICK_DUE_NS: AtomicU64 = AtomicU64::new(0);
static TREE_DUE_NS: AtomicU64 = AtomicU64::new(0);
static SESSION: Mutex<Option<Session>> = Mutex::new(None);
pub static WISHES: Mutex<Wishes> = Mutex::new(Wishes { settings: Vec::new(), renderer: None, paused: false });
/// Set while a wrapper is round `MPI_Finalize`; it can wait for the last image after MPI has let go.
static FINALIZE_IS_WRAPPED: AtomicBool = AtomicBool::new(false);
static CLOSED_ROOT: Mutex<Option<Root>> = Mutex::new(None);

pub struct Session {
    recorder: Option<Recorder>,
    pub outbox: SendQueue,
    pub tree: Tree,
    flush_due_ns: u64,
    thread_level: i32,
}

#[inline(always)]
pub fn is_recording() -> bool {
    PHASE.load(Acquire) == RECORDING
}

/// After a failure.
pub fn stop_recording() {
    let _ = PHASE.compare_exchange(RECORDING, RELAYING, Relaxed, Relaxed);
}

#[inline]
pub fn is_live() -> bool {
    matches!(PHASE.load(Relaxed), RECORDING | RELAYING)
}

pub fn is_unstarted() -> bool {
    PHASE.load(Relaxed) == UNSTARTED
}

/// Whether the recording has ended, or has been given up before it began.
pub fn is_off() -> bool {
    PHASE.load(Relaxed) == OFF
}

/// Turns every later attempt to start into nothing.
pub fn never_start() {
    PHASE.store(OFF, Relaxed);
}

/// Starts the recording, unless that has been tried before. Collective over `comm` if it does.
///
/// # Safety
/// `comm` is a communicator of the loaded MPI, or null, and this thread may call MPI.
pub unsafe fn start(comm: MPI_Comm) {
    if !is_unstarted() {
        return;
    }
    // SAFETY: as the caller promises.
    if let Some(reason) = unsafe { setup::refusal(comm) } {
        return warn_for_job(format_args!("the init hook does nothing, because {reason}"));
    }
    never_start();
    let wishes = std::mem::take(&mut *lock(&WISHES));
    let paused = wishes.paused;
    // SAFETY: `comm` has just been checked.
    let Some(Parts { ranks, tree, outbox, watchdog }) = (unsafe { setup::connect(comm, wishes) }) else {
        return;
    };
    let mut thread_level = 0;
    // SAFETY: MPI is running.
    unsafe { ffi::PMPI_Query_thread(&mut thread_level) };
    clock::start();
    let recorder = catch_panic(|| Recorder::new(ranks));
    *lock(&SESSION) = Some(Session { recorder, outbox, tree, flush_due_ns: 0, thread_level });
    thread::make_main();
    crate::fork::leave_children_out();
    PHASE.store(if has_failed() { RELAYING } else { RECORDING }, Release);
    with(0, |session| {
        session.record(|recorder| recorder.set_paused(paused, 0));
        for (key, value) in framework::take_early_metadata() {
            session.outbox.set_metadata(&key, &value);
        }
        session.pump_from_hook(0);
    });
    if let Some(watchdog) = watchdog {
        // SAFETY: it is a constant.
        watchdog.start(thread_level == unsafe { ffi::RSMPI_THREAD_MULTIPLE });
    }
}

/// Runs `work` on the session, after closing the ticks that ended before `now_ns`.
pub fn with(now_ns: u64, work: impl FnOnce(&mut Session)) {
    let _busy = framework::Busy::mark();
    if let Some(session) = lock(&SESSION).as_mut() {
        let started_ns = clock::now_ns();
        session.advance(now_ns);
        work(session);
        session.collect();
        thread::own().lock().meter.cost_ns += clock::now_ns().saturating_sub(started_ns);
    }
}

/// The time, once the ticks before it are closed. Lanes may be changed at this time.
#[inline(always)]
pub fn settled_now_ns() -> u64 {
    let now_ns = clock::now_ns();
    if tick_is_due(now_ns) {
        settle(now_ns);
    }
    now_ns
}

#[inline(always)]
pub fn tick_is_due(now_ns: u64) -> bool {
    now_ns >= TICK_DUE_NS.load(Relaxed)
}

/// Closes the ticks that have ended. The caller holds no lane.
#[cold]
pub fn settle(now_ns: u64) {
    catch_panic(|| with(now_ns, |_| {}));
}

#[inline(always)]
pub fn tree_is_due(now_ns: u64) -> bool {
    now_ns >= TREE_DUE_NS.load(Relaxed)
}

/// Moves records along if that is due. For threads that are in a wrapper, and so may call MPI.
#[cold]
pub fn pump_if_due(now_ns: u64) {
    // A stranded rank still waits for the others to leave the steering, but can never have the session again.
    if tree_is_due(now_ns) && !stranding::is_stranded() {
        catch_panic(|| with(now_ns, |session| session.progress(now_ns)));
    }
}

impl Session {
    pub fn record(&mut self, work: impl FnOnce(&mut Recorder)) {
        if let Some(recorder) = &mut self.recorder {
            catch_panic(|| work(recorder));
        }
        if has_failed() && self.recorder.take().is_some() {
            self.outbox.last = true;
        }
    }

    fn advance(&mut self, now_ns: u64) {
        self.record(|recorder| recorder.advance(now_ns));
    }

    /// Takes the recorder's closed frames into the outbox.
    fn collect(&mut self) {
        TICK_DUE_NS.store(self.recorder.as_ref().map_or(u64::MAX, Recorder::due_ns), Relaxed);
        if let Some(recorder) = &mut self.recorder {
            self.outbox.add_frames(recorder.closed.drain(..));
        }
    }

    pub fn step(&mut self, now_ns: u64, number: Option<i64>, physical_time: Option<f64>) {
        watchdog::note_step();
        let (mut step_ns, mut closed) = (0, false);
        self.record(|recorder| {
            step_ns = recorder.step(now_ns, number, physical_time);
            closed = !recorder.closed.is_empty();
        });
        // The end of a long step is news that should not wait for the next MPI call.
        if now_ns >= self.flush_due_ns || step_ns >= FLUSH_NS || (closed && self.outbox.is_filling()) {
            self.pump_from_hook(now_ns);
        }
    }

    pub fn snapshot(&mut self, name: &str, now_ns: u64) {
        if let Some(recorder) = &self.recorder {
            let (axis, position) = recorder.position(now_ns);
            self.outbox.add_snapshot(SnapshotRequest {
                name: name.into(),
                axis,
                position,
                step: recorder.last_number,
            });
        }
    }

    /// Ends this rank's recording. Local.
    pub fn finish(&mut self, now_ns: u64) {
        PHASE.store(RELAYING, Relaxed);
        if let Some(recorder) = self.recorder.take() {
            if self.tree.is_root() {
                step_on::warn_if_idle();
            }
            self.outbox.last = true;
            self.outbox.add_frames(catch_panic(|| recorder.finish(now_ns)).unwrap_or_default());
        }
    }

    /// Sends the batch now if the application's thread level lets this thread call MPI, else at the next
    /// MPI call. Under `MPI_THREAD_SERIALIZED` another thread may be in MPI.
    pub fn pump_from_hook(&mut self, now_ns: u64) {
        self.flush_due_ns = 0;
        TREE_DUE_NS.store(0, Relaxed);
        // SAFETY: these are constants, and any thread may ask whether it is the main one.
        let allowed = unsafe {
            let mut is_main = 0;
            ffi::PMPI_Is_thread_main(&mut is_main);
            self.thread_level == ffi::RSMPI_THREAD_MULTIPLE
                || (is_main != 0 && self.thread_level != ffi::RSMPI_THREAD_SERIALIZED)
        };
        if allowed {
            self.progress(now_ns);
        }
    }

    fn progress(&mut self, now_ns: u64) {
        let flush = now_ns >= self.flush_due_ns;
        if flush {
            self.flush_due_ns = now_ns + FLUSH_NS;
            self.record(|recorder| recorder.close_if_long(FLUSH_NS, now_ns));
            self.collect();
        }
        thread::as_mpi(|| {
            self.tree
                .progress(|| flush.then(|| catch_panic(|| self.outbox.take())).flatten().unwrap_or_default());
        });
        let poll_ns = if self.tree.is_idle() { u64::MAX } else { now_ns + POLL_NS };
        TREE_DUE_NS.store(poll_ns.min(self.flush_due_ns), Relaxed);
    }
}

/// Empties the tree. Runs at the start of `MPI_Finalize`, on every rank of the recording.
pub fn drain() {
    if crate::fork::is_forked_child() {
        return;
    }
    watchdog::note_finalize();
    stranding::find_out();
    catch_panic(crate::steer::leave);
    if stranding::is_stranded() {
        return stranding::let_go();
    }
    let Some(mut session) = lock(&SESSION).take() else { return };
    let now_ns = clock::now_ns();
    session.advance(now_ns);
    session.finish(now_ns);
    PHASE.store(OFF, Relaxed);
    let last_records = catch_panic(|| session.outbox.take()).unwrap_or_default();
    if let Some(Some(mut root)) = catch_panic(|| session.tree.drain(last_records)) {
        root.close();
        *lock(&CLOSED_ROOT) = Some(root);
    }
    if !FINALIZE_IS_WRAPPED.load(Relaxed) {
        wait_for_root();
    }
}

/// Runs the real `MPI_Finalize`, and then waits for the recording and the last image.
pub fn around_finalize(finalize: impl FnOnce() -> c_int) -> c_int {
    FINALIZE_IS_WRAPPED.store(true, Relaxed);
    let result = finalize();
    // While a session is open, MPICH keeps running, and puts off the callbacks of `MPI_COMM_SELF`.
    if is_live() && result == 0 {
        drain();
    }
    wait_for_root();
    result
}

fn wait_for_root() {
    if let Some(root) = lock(&CLOSED_ROOT).take() {
        root.wait();
    }
}
