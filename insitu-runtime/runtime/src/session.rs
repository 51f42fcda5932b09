//! The state of this rank's recording, from its start until `MPI_Finalize`, behind one lock.
//!
//! The session joins three parts. The *cutter* makes frames (what the rank did over a range of steps or of 10 ms
//! ticks). The *send queue* holds them as a batch. The *tree* passes batches towards rank 0 without blocking. The
//! application's own threads do all of this work, inside hooks and MPI calls.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi;
use rankscope_model::record::SnapshotRequest;
use rankscope_recorder::frames::FrameCutter;
use rankscope_recorder::guard::{catch_panic, has_failed, lock};
use rankscope_recorder::reentry::ReentryGuard;
use rankscope_recorder::{state, thread};

use crate::transport::send_queue::SendQueue;
use crate::transport::tree::Tree;
use crate::{auto_step, clock, watchdog};

/// How often a rank sends its batch.
const FLUSH_NS: u64 = 125_000_000;
/// How often a rank that has children, or a send in flight, checks the tree.
pub const POLL_NS: u64 = 20_000_000;

static IS_ABANDONED: AtomicBool = AtomicBool::new(false);
static SESSION: Mutex<Option<Session>> = Mutex::new(None);

pub(crate) struct Session {
    /// `None` once this rank has stopped recording.
    cutter: Option<FrameCutter>,
    pub(crate) send_queue: SendQueue,
    pub(crate) tree: Tree,
    /// When the next batch is sent.
    flush_due_ns: u64,
    /// The level of thread support that MPI gave the application.
    thread_level: i32,
}

/// Runs `work` on the session, if there is one, after closing the ticks that ended before `now_ns`. The time that
/// this takes counts as rankscope's overhead.
pub(crate) fn with(now_ns: u64, work: impl FnOnce(&mut Session)) {
    let _guard = ReentryGuard::enter();
    if let Some(session) = lock(&SESSION).as_mut() {
        let started_ns = clock::now_ns();
        session.advance(now_ns);
        work(session);
        session.queue_closed_frames();
        thread::current().lock().add_overhead(clock::now_ns().saturating_sub(started_ns));
    }
}

/// Closes the ticks that have ended. The caller must not hold the lock on its thread's counters.
#[cold]
pub(crate) fn close_due_ticks(now_ns: u64) {
    catch_panic(|| with(now_ns, |_| {}));
}

/// Moves records towards rank 0 if that is due. Only call it on a thread that may call MPI.
#[cold]
pub(crate) fn progress_if_due(now_ns: u64) {
    // A rank that has abandoned its session still waits in the steer hook, but can never take the lock again.
    if state::tree_is_due(now_ns) && !is_abandoned() {
        catch_panic(|| with(now_ns, |session| session.progress(now_ns)));
    }
}

/// Makes `session` the process's session.
pub(crate) fn install(session: Session) {
    *lock(&SESSION) = Some(session);
}

/// Removes the session, so that its last records can be sent without holding its lock.
pub(crate) fn take() -> Option<Session> {
    lock(&SESSION).take()
}

/// Gives the session up for good, because an interrupted hook holds a lock that it will never release.
pub(crate) fn abandon() {
    IS_ABANDONED.store(true, Relaxed);
    state::turn_off();
}

/// Whether [`abandon`] has been called. If so, [`with`] could wait for ever.
pub(crate) fn is_abandoned() -> bool {
    IS_ABANDONED.load(Relaxed)
}

impl Session {
    pub(crate) fn new(
        cutter: Option<FrameCutter>,
        send_queue: SendQueue,
        tree: Tree,
        thread_level: i32,
    ) -> Self {
        Self { cutter, send_queue, tree, flush_due_ns: 0, thread_level }
    }

    /// Runs `work` on the cutter, if this rank still records. After a panic, the rank's recording ends.
    pub(crate) fn record(&mut self, work: impl FnOnce(&mut FrameCutter)) {
        if let Some(cutter) = &mut self.cutter {
            catch_panic(|| work(cutter));
        }
        if has_failed() && self.cutter.take().is_some() {
            self.send_queue.last = true;
        }
    }

    pub(crate) fn advance(&mut self, now_ns: u64) {
        self.record(|cutter| cutter.advance(now_ns));
    }

    /// Moves the closed frames to the send queue, and publishes when the next tick ends.
    fn queue_closed_frames(&mut self) {
        state::set_tick_deadline(self.cutter.as_ref().map_or(u64::MAX, FrameCutter::due_ns));
        if let Some(cutter) = &mut self.cutter {
            self.send_queue.add_frames(cutter.take_closed());
        }
    }

    /// Ends a step, and sends the batch if it is due or nearly full.
    pub(crate) fn step(&mut self, now_ns: u64, number: Option<i64>, physical_time: Option<f64>) {
        watchdog::note_step();
        let (mut step_ns, mut closed) = (0, false);
        self.record(|cutter| {
            step_ns = cutter.step(now_ns, number, physical_time);
            closed = cutter.has_closed_frames();
        });
        // The end of a long step is sent at once, because the next MPI call may be far away.
        if now_ns >= self.flush_due_ns || step_ns >= FLUSH_NS || (closed && self.send_queue.is_filling()) {
            self.progress_from_hook(now_ns);
        }
    }

    /// Queues a request for an image of the current position.
    pub(crate) fn snapshot(&mut self, name: &str, now_ns: u64) {
        if let Some(cutter) = &self.cutter {
            let (axis, position) = cutter.position(now_ns);
            let (_, step) = cutter.steps_done();
            self.send_queue.add_snapshot(SnapshotRequest { name: name.into(), axis, position, step });
        }
    }

    /// Ends this rank's recording, without communication. The rank still relays other ranks' records.
    pub(crate) fn finish(&mut self, now_ns: u64) {
        state::relay_only();
        if let Some(cutter) = self.cutter.take() {
            if self.tree.is_root() {
                auto_step::warn_if_unmatched();
            }
            self.send_queue.last = true;
            self.send_queue.add_frames(catch_panic(|| cutter.finish(now_ns)).unwrap_or_default());
        }
    }

    /// Sends the batch now if the application's thread level lets this thread call MPI, and otherwise at the next
    /// MPI call. Under `MPI_THREAD_SERIALIZED` it always waits, because another thread may be inside MPI.
    pub(crate) fn progress_from_hook(&mut self, now_ns: u64) {
        self.flush_due_ns = 0;
        state::set_tree_deadline(0);
        // SAFETY: rsmpi's constants are never written, and MPI lets any thread call `MPI_Is_thread_main`.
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
            self.record(|cutter| cutter.close_if_long(FLUSH_NS, now_ns));
            self.queue_closed_frames();
        }
        thread::as_mpi(|| {
            self.tree.progress(|| {
                flush.then(|| catch_panic(|| self.send_queue.take())).flatten().unwrap_or_default()
            });
        });
        let poll_ns = if self.tree.is_idle() { u64::MAX } else { now_ns + POLL_NS };
        state::set_tree_deadline(poll_ns.min(self.flush_due_ns));
    }
}
