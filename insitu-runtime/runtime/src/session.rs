//! The part of this rank's recording that the application's threads change, behind one lock.
//!
//! That is the *cutter*, which marks where frames end (a frame is what the rank did over a range of steps or of
//! 10 ms ticks), and the *notes*, which are the rank's other records. The lock is held only to add to those, or to
//! hand them to the helper thread, which does all further work.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use rankscope_model::record::SnapshotRequest;
use rankscope_model::steps::StepSource;
use rankscope_recorder::frames::FrameCutter;
use rankscope_recorder::guard::{catch_panic, has_failed, lock};
use rankscope_recorder::reentry::ReentryGuard;
use rankscope_recorder::{state, thread};

use crate::clock;
use crate::notes::Notes;
use crate::trace::plan;

static IS_ABANDONED: AtomicBool = AtomicBool::new(false);
static SESSION: Mutex<Option<Session>> = Mutex::new(None);
/// Does the helper thread's work on the calling thread.
static STAND_IN: OnceLock<fn()> = OnceLock::new();

pub(crate) struct Session {
    /// It is `None` after a panic.
    pub(crate) cutter: Option<FrameCutter>,
    /// When this rank stopped recording, if it has.
    pub(crate) ended_ns: Option<u64>,
    pub(crate) notes: Notes,
    /// When an application's thread next has to do the helper thread's work. It is never if there is that thread.
    pub(crate) stand_in_due_ns: u64,
}

/// Runs `work` on the session, if there is one, after closing the ticks that ended before `now_ns`.
#[inline]
pub(crate) fn with_unmeasured<T>(now_ns: u64, work: impl FnOnce(&mut Session) -> T) -> Option<T> {
    let mut session = lock(&SESSION);
    let session = session.as_mut()?;
    session.record(|cutter| cutter.advance(now_ns));
    let result = work(session);
    let cutter = session.cutter.as_ref().filter(|_| session.ended_ns.is_none());
    state::set_tick_deadline(cutter.map_or(u64::MAX, FrameCutter::due_ns).min(session.stand_in_due_ns));
    Some(result)
}

/// Works as [`with_unmeasured`] does, for an application's thread. The time from `now_ns` on counts as rankscope's
/// overhead.
#[inline]
pub(crate) fn with(now_ns: u64, work: impl FnOnce(&mut Session)) {
    let _guard = ReentryGuard::enter();
    let needs_stand_in = with_unmeasured(now_ns, |session| {
        work(session);
        now_ns >= session.stand_in_due_ns || session.cutter.as_ref().is_some_and(FrameCutter::has_many_cuts)
    });
    if let Some(stand_in) = STAND_IN.get().filter(|_| needs_stand_in == Some(true)) {
        stand_in();
    }
    thread::current().add_overhead(clock::now_ns().saturating_sub(now_ns));
}

/// Closes the ticks that have ended.
#[cold]
pub(crate) fn close_due_ticks(now_ns: u64) {
    // A rank that has abandoned its session can never take the lock again.
    if !is_abandoned() {
        catch_panic(|| with(now_ns, |_| {}));
    }
}

/// Creates the process's session. `stand_in` does the helper thread's work on the calling thread.
pub(crate) fn install(cutter: Option<FrameCutter>, notes: Notes, stand_in: fn()) {
    STAND_IN.get_or_init(|| stand_in);
    *lock(&SESSION) = Some(Session { cutter, ended_ns: None, notes, stand_in_due_ns: u64::MAX });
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
    /// Runs `work` on the cutter, if this rank still records. After a panic, the rank's recording ends.
    #[inline]
    pub(crate) fn record(&mut self, work: impl FnOnce(&mut FrameCutter)) {
        if let (Some(cutter), None) = (&mut self.cutter, self.ended_ns) {
            catch_panic(|| work(cutter));
        }
        if has_failed() {
            std::hint::cold_path();
            (self.cutter, self.ended_ns) = (None, self.ended_ns.or(Some(0)));
        }
    }

    /// Returns how many steps have ended.
    pub(crate) fn steps(&self) -> u64 {
        self.cutter.as_ref().map_or(0, |cutter| cutter.steps_done().0)
    }

    /// Ends a step.
    #[inline]
    pub(crate) fn step(
        &mut self,
        source: StepSource,
        now_ns: u64,
        number: Option<i64>,
        physical_time: Option<f64>,
    ) {
        if self.notes.set_step_source(source) && source != StepSource::StepOn {
            thread::call_order::stop();
        }
        self.record(|cutter| {
            cutter.step(now_ns, number, physical_time);
            plan::end_step(|| cutter.steps_done().1, now_ns);
        });
    }

    /// Queues a request for an image of the current position.
    pub(crate) fn snapshot(&mut self, name: &str, now_ns: u64) {
        if let Some(cutter) = &self.cutter {
            let (axis, position) = cutter.position(now_ns);
            let (_, step) = cutter.steps_done();
            self.notes.add_snapshot(SnapshotRequest { name: name.into(), axis, position, step });
        }
    }

    /// Ends this rank's recording, without communication. The rank still relays other ranks' records.
    pub(crate) fn finish(&mut self, now_ns: u64) {
        state::relay_only();
        let mut ended_ns = now_ns;
        self.record(|cutter| ended_ns = cutter.finish(now_ns));
        if self.ended_ns.is_none() && self.notes.is_of_first_rank() {
            crate::auto_step::warn_if_unmatched();
            plan::warn_if_unreached(now_ns);
        }
        self.ended_ns.get_or_insert(ended_ns);
    }
}
