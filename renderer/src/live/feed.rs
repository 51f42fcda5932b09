//! The run, shared between the thread that takes in its messages and the window that draws it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rankscope_model::message::{Message, SnapshotRequest};
use rankscope_model::run::Run;

use crate::scene::{Scene, Status};
use crate::view::Query;

/// A viewer that has attached from outside takes a run that is silent for this long to have stopped.
const SILENCE: Duration = Duration::from_secs(10);
/// How many messages are taken in before the window gets a turn.
const BURST: usize = 512;

pub struct Feed(Mutex<State>);

struct State {
    run: Run,
    /// The job itself feeds us, so it lives until the channel closes.
    from_job: bool,
    heard_at: Option<Instant>,
    ended: bool,
}

impl State {
    fn status(&self) -> Status {
        let is_heard = self.from_job || self.heard_at.is_some_and(|at| at.elapsed() < SILENCE);
        match (self.run.complete, is_heard && !self.ended) {
            (true, _) => Status::Finished,
            (_, true) => Status::Live,
            _ => Status::Unfinished,
        }
    }
}

impl Feed {
    pub fn new(run: Run, from_job: bool) -> Self {
        Self(Mutex::new(State { run, from_job, heard_at: None, ended: false }))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in messages until the channel closes. After each burst, `notify` gets the run, the new
    /// requests for snapshots, and whether that was all.
    pub fn take(
        &self,
        messages: &Receiver<Message>,
        mut notify: impl FnMut(&Run, Vec<SnapshotRequest>, bool),
    ) {
        while let Ok(first) = messages.recv() {
            let mut state = self.lock();
            let mut requests = Vec::new();
            for message in std::iter::once(first).chain(messages.try_iter().take(BURST)) {
                match message {
                    Message::Snapshot(request) => requests.push(request),
                    message => state.run.apply(message),
                }
            }
            state.heard_at = Some(Instant::now());
            notify(&state.run, requests, false);
        }
        let mut state = self.lock();
        state.ended = true;
        notify(&state.run, Vec::new(), true);
    }

    pub fn has_ended(&self) -> bool {
        self.lock().ended
    }

    /// The run's revision and status; a scene is current while both hold.
    pub fn state(&self) -> (u64, Status) {
        let state = self.lock();
        (state.run.revision, state.status())
    }

    pub fn scene(&self, query: &Query, earlier: Option<&Scene>) -> (Scene, u64) {
        let state = self.lock();
        let status = state.status();
        let slice = query.steps.slice(&state.run, status == Status::Live);
        (Scene::new(&state.run, slice, query.clone(), status, earlier), state.run.revision)
    }
}
