//! Observes the application's threads for the watchdog (the thread that reports a stalled rank): whether the rank
//! makes progress and, if not, what it waits for.
//!
//! A *poll* here is an MPI function that returns at once, such as `MPI_Test`. Calling one does not count as
//! progress.
//!
//! A *task* is a named, timed region of the program.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::stall::{CollectiveHistory, RankWaitState, ThreadState, ThreadWaitState};
use rankscope_model::symbols::SymbolId;
use rankscope_recorder::mpi_function::{BlockedArgs, MpiFunction};
use rankscope_recorder::thread::Thread;
use rankscope_recorder::{peer_message_counts, state, symbols, thread};

use super::idle_threads;
use crate::{clock, helper, mpi_state, secrets, session};

static IS_PAUSED: AtomicBool = AtomicBool::new(false);

static IS_FINALIZING: AtomicBool = AtomicBool::new(false);

/// Sets whether steering has paused the run, which is not a stall.
pub(crate) fn set_paused(is_held: bool) {
    IS_PAUSED.store(is_held, Relaxed);
}

/// Notes that the rank is in `MPI_Finalize`, and so will send no more of the application's messages.
pub(crate) fn note_finalize() {
    IS_FINALIZING.store(true, Relaxed);
}

/// Set by the MPI wrappers at the first use of a communicator.
static COLLECTIVE_HISTORY_SOURCE: OnceLock<fn() -> Vec<CollectiveHistory>> = OnceLock::new();

/// Sets the function that lists the collectives called on each communicator. It must not call MPI.
pub fn set_collective_history_source(source: fn() -> Vec<CollectiveHistory>) {
    COLLECTIVE_HISTORY_SOURCE.get_or_init(|| source);
}

/// Adds the rank's sends and receives to its wait state, given the calls that its threads are blocked in.
type PointToPointSource = fn(&mut RankWaitState, &[(&'static MpiFunction, BlockedArgs)]);

/// Set by the MPI wrappers at the first use of a communicator.
static POINT_TO_POINT_SOURCE: OnceLock<PointToPointSource> = OnceLock::new();

/// Sets the function that adds the rank's sends and receives to its wait state. It must not call MPI.
pub fn set_point_to_point_source(describe: PointToPointSource) {
    POINT_TO_POINT_SOURCE.get_or_init(|| describe);
}

/// Counts that change whenever the rank makes progress.
#[derive(Default)]
pub(crate) struct ProgressCounters {
    /// A sum over the steps and all MPI calls but polls. It is `None` if the rank is paused or is not recording.
    checksum: Option<u64>,
    /// Each thread's last polling function, with a number that changes whenever one of its polls ends.
    polls: Vec<(&'static str, u64)>,
    pub(crate) is_finalizing: bool,
}

/// Returns the thread's MPI call in progress and its saved arguments, unless it is a poll.
pub(crate) fn call(thread: &Thread) -> Option<(&'static MpiFunction, BlockedArgs)> {
    thread.call().filter(|(function, _)| !function.is_poll)
}

impl ProgressCounters {
    /// Reads the counts now.
    pub(crate) fn take() -> Self {
        let mut progress = Self { is_finalizing: IS_FINALIZING.load(Relaxed), ..Self::default() };
        if IS_PAUSED.load(Relaxed) {
            return progress;
        } else if progress.is_finalizing {
            return Self { checksum: Some(u64::MAX), ..progress };
        } else if !state::is_recording() {
            return progress;
        }
        let mut checksum = session::with_unmeasured(0, |session| session.steps()).unwrap_or(0);
        for thread in thread::all() {
            // A call is counted only when it ends, so entering one must change the sum too.
            checksum = checksum.wrapping_add(
                call(thread).map_or(0, |(function, _)| std::ptr::from_ref(function).addr() as u64),
            );
            checksum = checksum.wrapping_add(thread.call_progress());
            progress.polls.extend(thread.last_poll().map(|(function, counter)| (function.name, counter)));
        }
        Self { checksum: Some(checksum), ..progress }
    }

    pub(crate) fn has_advanced_since(&self, before: &Self) -> bool {
        self.checksum.is_none() || self.checksum != before.checksum
    }
}

/// Describes what each thread of the rank is doing. The caller fills in the rank and the time.
pub(crate) fn wait_state(progress: &ProgressCounters, before: &ProgressCounters) -> RankWaitState {
    // The counts of messages are those up to the last cut that has been built.
    let now_ns = clock::now_ns();
    session::with_unmeasured(now_ns, |session| session.record(|cutter| cutter.cut(now_ns)));
    helper::stand_in();
    let threads = thread::all();
    let mut wait_state = RankWaitState {
        message_counts: Some(peer_message_counts::sorted()),
        posted_receives: Some(Vec::new()),
        collective_histories: COLLECTIVE_HISTORY_SOURCE.get().map(|source| source()),
        ..RankWaitState::default()
    };
    if let Some(describe) = POINT_TO_POINT_SOURCE.get() {
        describe(&mut wait_state, &Vec::from_iter(threads.iter().filter_map(|thread| call(thread))));
    }
    if peer_message_counts::have_missed_messages() {
        (wait_state.message_counts, wait_state.sent_envelopes, wait_state.posted_receives) =
            (None, None, None);
    }
    let poll = progress.polls.iter().find(|poll| !before.polls.contains(poll));
    // At this level, a poll takes its receives out of the table for as long as it lasts.
    let is_polling = |thread: &&Thread| thread.call().is_some_and(|(function, _)| function.is_poll);
    if mpi_state::is_thread_multiple() && (poll.is_some() || threads.iter().any(is_polling)) {
        wait_state.posted_receives = None;
    }
    if progress.is_finalizing {
        let thread_state = ThreadWaitState {
            state: ThreadState::Finalizing,
            call: "MPI_Finalize".into(),
            ..ThreadWaitState::default()
        };
        return RankWaitState { threads: vec![thread_state], ..wait_state };
    }
    let mut inside = Vec::new();
    for &thread in &threads {
        if let Some((function, blocked_args)) = call(thread) {
            let waits = function.resolve_waits(blocked_args);
            let state = if waits.is_empty() { ThreadState::Busy } else { ThreadState::Waiting };
            wait_state.threads.push(ThreadWaitState {
                state,
                call: function.name.into(),
                task: task([thread]),
                waits,
            });
            inside.push(thread.id());
        }
    }
    let known: Vec<_> = threads.iter().map(|thread| thread.id()).collect();
    // If any thread may call MPI, one that is outside it may yet release the others.
    if inside.is_empty()
        || (mpi_state::is_thread_multiple() && !idle_threads::are_all_idle_except(&inside, &known))
    {
        let state = match poll {
            Some(_) => ThreadState::Polling,
            None if idle_threads::does_any_run_except(&inside, &known) => ThreadState::Computing,
            None => ThreadState::Sleeping,
        };
        wait_state.threads.push(ThreadWaitState {
            state,
            call: poll.map_or("", |poll| poll.0).into(),
            task: task(threads.iter().copied().filter(|thread| !inside.contains(&thread.id()))),
            waits: Vec::new(),
        });
    }
    wait_state
}

/// Returns the name of the open task of the first of `threads` that has one, with secrets masked.
fn task(threads: impl IntoIterator<Item = &'static Thread>) -> String {
    let mut name = symbols::name(threads.into_iter().find_map(Thread::active_task).unwrap_or(SymbolId::NONE));
    secrets::SECRETS.mask_name(&mut name);
    name
}
