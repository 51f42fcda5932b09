//! A run that grows while it is shown. One thread applies the incoming records to it, and other threads build
//! *scenes* from it, the analysed data that one picture shows.
//!
//! A *query* is the settings that need a new analysis, such as the metric.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rankscope_config::view::Query;
use rankscope_dashboard::{RunStatus, Scene, StepSelection};
use rankscope_format::LIVENESS_TIMEOUT;
use rankscope_model::record::{Record, SnapshotRequest};
use rankscope_store::run::Run;

/// How many further records are applied in one hold of the lock, before it is released for the window.
const BURST: usize = 512;
/// With this many ranks, the advice may take a noticeable time.
const MANY_RANKS: usize = 2000;

/// Inferred steps are brought up to date no more often than this, and for no more than one part in this many of the time.
const STEPS_INTERVAL: Duration = Duration::from_millis(250);
const STEPS_TIME_PARTS: u32 = 200;

/// The steps and the query for which a window wants a scene.
pub(crate) type SceneRequest = (StepSelection, Query);

/// A run behind a lock, with what is known about whether its job is still alive.
pub(crate) struct SharedRun {
    state: Mutex<LockedRun>,
    /// A copy of [`LockedRun::ended`], so that the window's thread can read it without waiting for the lock.
    ended: AtomicBool,
}

/// The part of a [`SharedRun`] that its lock protects.
struct LockedRun {
    run: Run,
    /// True while the job is known to be alive, even if no records arrive.
    is_written: Arc<AtomicBool>,
    /// When the latest record arrived.
    last_record_at: Option<Instant>,
    /// Whether the channel of records has closed.
    ended: bool,
}

impl LockedRun {
    /// An incomplete run is live while its job is known to be alive, or records have arrived within
    /// [`LIVENESS_TIMEOUT`] plus the longest gap so far in the first rank's data.
    fn status(&self) -> RunStatus {
        let quiet =
            Duration::from_nanos(self.run.ranks.values().next().map_or(0, |rank| rank.max_frame_gap_ns));
        let is_alive = self.is_written.load(Ordering::Relaxed)
            || self.last_record_at.is_some_and(|at| at.elapsed() < LIVENESS_TIMEOUT + quiet);
        match (self.run.complete, is_alive && !self.ended) {
            (true, _) => RunStatus::Finished,
            (_, true) => RunStatus::Live,
            _ => RunStatus::Unfinished,
        }
    }
}

impl SharedRun {
    pub(crate) fn new(run: Run, is_written: Arc<AtomicBool>) -> Self {
        Self {
            state: Mutex::new(LockedRun { run, is_written, last_record_at: None, ended: false }),
            ended: false.into(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, LockedRun> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies records until the channel closes. After each burst, and once more at the end, it calls
    /// `notify` with the run, the program's new requests for snapshots, and whether the channel has closed.
    pub(crate) fn apply_records(
        &self,
        records: &Receiver<Record>,
        mut notify: impl FnMut(&Run, Vec<SnapshotRequest>, bool),
    ) {
        let mut steps_due_at = Instant::now();
        while let Ok(first) = records.recv() {
            let mut state = self.lock();
            let mut requests = Vec::new();
            for record in std::iter::once(first).chain(records.try_iter().take(BURST)) {
                match record {
                    Record::Snapshot(request) => requests.push(request),
                    record => state.run.apply(record),
                }
            }
            let now = Instant::now();
            state.last_record_at = Some(now);
            if now >= steps_due_at || state.run.complete {
                state.run.update_steps();
                steps_due_at = now + STEPS_INTERVAL.max(STEPS_TIME_PARTS * now.elapsed());
            }
            notify(&state.run, requests, false);
        }
        let mut state = self.lock();
        if state.last_record_at.is_some() && !state.run.complete {
            state.run.update_steps();
        }
        state.ended = true;
        self.ended.store(true, Ordering::Relaxed);
        notify(&state.run, Vec::new(), true);
    }

    /// Runs `work` on the run, which holds still meanwhile.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Run) -> T) -> T {
        work(&self.lock().run)
    }

    /// Whether the channel of records has closed. This does not take the lock.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Relaxed)
    }

    /// The run's revision and status. A scene is up to date while neither has changed.
    pub(crate) fn version(&self) -> (u64, RunStatus) {
        let state = self.lock();
        (state.run.revision, state.status())
    }

    /// Builds the scene for a request without its advice, if the run is so large that this is noticeably quicker.
    pub(crate) fn quick_scene(&self, (steps, query): &SceneRequest) -> Option<Scene> {
        let state = self.lock();
        let (run, status) = (&state.run, state.status());
        (run.ranks.len() >= MANY_RANKS)
            .then(|| Scene::without_advice(run, &steps.slice(run, status), query, status))
    }

    /// Builds the scene for a request, and returns it with the [`Self::version`] of the run that it shows.
    /// The scene reuses what it can of the `earlier` one.
    pub(crate) fn scene(
        &self,
        (steps, query): &SceneRequest,
        earlier: Option<&Scene>,
    ) -> (Scene, (u64, RunStatus)) {
        let state = self.lock();
        let (run, status) = (&state.run, state.status());
        (Scene::new(run, &steps.slice(run, status), query, status, earlier), (run.revision, status))
    }
}
