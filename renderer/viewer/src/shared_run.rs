//! The run, shared between the thread that takes in its messages and the window that draws it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rankscope_config::view::Query;
use rankscope_dashboard::{RunStatus, Scene, StepSelection};
use rankscope_format::LIVENESS_TIMEOUT;
use rankscope_model::record::{Record, SnapshotRequest};
use rankscope_store::run::Run;

/// How many messages are taken in before the window gets a turn.
const BURST: usize = 512;

pub(crate) type Wish = (StepSelection, Query);

pub(crate) struct Feed {
    state: Mutex<State>,
    /// Also here, since the window must not wait for the lock.
    ended: AtomicBool,
}

struct State {
    run: Run,
    /// The job is known to live, whether it has news or not.
    is_written: Arc<AtomicBool>,
    heard_at: Option<Instant>,
    ended: bool,
}

impl State {
    fn status(&self) -> RunStatus {
        let quiet =
            Duration::from_nanos(self.run.ranks.values().next().map_or(0, |rank| rank.max_frame_gap_ns));
        let is_heard = self.is_written.load(Ordering::Relaxed)
            || self.heard_at.is_some_and(|at| at.elapsed() < LIVENESS_TIMEOUT + quiet);
        match (self.run.complete, is_heard && !self.ended) {
            (true, _) => RunStatus::Finished,
            (_, true) => RunStatus::Live,
            _ => RunStatus::Unfinished,
        }
    }
}

impl Feed {
    pub(crate) fn new(run: Run, is_written: Arc<AtomicBool>) -> Self {
        Self {
            state: Mutex::new(State { run, is_written, heard_at: None, ended: false }),
            ended: false.into(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in messages until the channel closes. After each burst, `notify` gets the run, the new
    /// requests for snapshots, and whether that was all.
    pub(crate) fn take(
        &self,
        messages: &Receiver<Record>,
        mut notify: impl FnMut(&Run, Vec<SnapshotRequest>, bool),
    ) {
        while let Ok(first) = messages.recv() {
            let mut state = self.lock();
            let mut requests = Vec::new();
            for message in std::iter::once(first).chain(messages.try_iter().take(BURST)) {
                match message {
                    Record::Snapshot(request) => requests.push(request),
                    message => state.run.apply(message),
                }
            }
            state.heard_at = Some(Instant::now());
            notify(&state.run, requests, false);
        }
        let mut state = self.lock();
        state.ended = true;
        self.ended.store(true, Ordering::Relaxed);
        notify(&state.run, Vec::new(), true);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Relaxed)
    }

    /// The run's revision and status; a scene is current while both hold.
    pub(crate) fn state(&self) -> (u64, RunStatus) {
        let state = self.lock();
        (state.run.revision, state.status())
    }

    /// Also returns the [`Self::state`] that it shows.
    pub(crate) fn scene(&self, (steps, query): &Wish, earlier: Option<&Scene>) -> (Scene, (u64, RunStatus)) {
        let state = self.lock();
        let (run, status) = (&state.run, state.status());
        (Scene::new(run, &steps.slice(run, status), query, status, earlier), (run.revision, status))
    }
}
