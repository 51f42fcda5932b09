//! What the watchdog sees of the application's threads.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::stall::{CollectiveHistory, RankWaitState, ThreadState, ThreadWaitState, Wait};
use rankscope_model::symbols::SymbolId;

use super::{IS_FINALIZING, IS_HELD, STEPS, parked, tallies};
use crate::record::functions::MpiFunction;
use crate::record::names;
use crate::record::thread::{self, Thread};
use crate::session;

/// What a wrapper notes of its arguments before a call that can block. Only that wrapper can read them.
pub type BlockedArgs = [u64; 3];

/// What a wrapper makes of its clues, without MPI's help. Nothing, if the call may end with no other rank's.
pub type Explain = fn(BlockedArgs) -> Vec<Wait>;

/// The wrappers' knowledge of the communicators, from the first use of one.
static PASTS: OnceLock<fn() -> Vec<CollectiveHistory>> = OnceLock::new();

/// `pasts` does not call MPI.
pub fn set_collective_history_source(pasts: fn() -> Vec<CollectiveHistory>) {
    PASTS.get_or_init(|| pasts);
}

/// Fills in what only the wrappers know of a rank's sends and receives. Offered at the first use of a communicator.
static POINT_TO_POINT: OnceLock<fn(&mut RankWaitState)> = OnceLock::new();

/// `describe` does not call MPI.
pub fn set_point_to_point_source(describe: fn(&mut RankWaitState)) {
    POINT_TO_POINT.get_or_init(|| describe);
}

/// Counts that change whenever the rank gets on.
#[derive(Default)]
pub struct Pulse {
    /// `None` if that cannot be told, or the rank is meant to rest.
    moves: Option<u64>,
    polls: Vec<(&'static str, u64)>,
    pub is_finalizing: bool,
}

fn is_poll(function: &MpiFunction) -> bool {
    let name = function.name;
    name.starts_with("MPI_Test")
        || ["MPI_Iprobe", "MPI_Improbe", "MPI_Request_get_status", "MPI_Parrived", "MPI_Win_test"]
            .contains(&name)
}

pub fn call(thread: &Thread) -> Option<(&'static MpiFunction, BlockedArgs)> {
    thread.call().filter(|(function, _)| !is_poll(function))
}

impl Pulse {
    pub fn take() -> Self {
        let mut pulse = Self { is_finalizing: IS_FINALIZING.load(Relaxed), ..Self::default() };
        if IS_HELD.load(Relaxed) {
            return pulse;
        } else if pulse.is_finalizing {
            return Self { moves: Some(u64::MAX), ..pulse };
        } else if !session::is_recording() {
            return pulse;
        }
        let mut moves = STEPS.load(Relaxed);
        for thread in thread::all() {
            // A call is counted only as it ends.
            moves = moves.wrapping_add(
                call(thread).map_or(0, |(function, _)| std::ptr::from_ref(function).addr() as u64),
            );
            for (function, marks) in thread.visit().functions.marks() {
                if is_poll(function) {
                    pulse.polls.push((function.name, marks));
                } else {
                    moves = moves.wrapping_add(marks);
                }
            }
        }
        Self { moves: Some(moves), ..pulse }
    }

    pub fn has_moved_since(&self, before: &Self) -> bool {
        self.moves.is_none() || self.moves != before.moves
    }
}

/// All of it but the rank and the time.
pub fn posture(pulse: &Pulse, before: &Pulse, is_multiple: bool) -> RankWaitState {
    let threads = thread::all();
    let mut posture = RankWaitState {
        message_counts: Some(tallies::so_far(&threads)),
        posted_receives: Some(Vec::new()),
        collective_histories: PASTS.get().map(|pasts| pasts()),
        ..RankWaitState::default()
    };
    if let Some(describe) = POINT_TO_POINT.get() {
        describe(&mut posture);
    }
    if tallies::have_missed_messages() {
        (posture.message_counts, posture.sent_envelopes, posture.posted_receives) = (None, None, None);
    }
    if pulse.is_finalizing {
        let stance = ThreadWaitState {
            state: ThreadState::Finalizing,
            call: "MPI_Finalize".into(),
            ..ThreadWaitState::default()
        };
        return RankWaitState { threads: vec![stance], ..posture };
    }
    let mut inside = Vec::new();
    for &thread in &threads {
        if let Some((function, clues)) = call(thread) {
            let waits = function.explain.map_or(Vec::new(), |explain| explain(clues));
            let state = if waits.is_empty() { ThreadState::Busy } else { ThreadState::Waiting };
            posture.threads.push(ThreadWaitState {
                state,
                call: function.name.into(),
                task: task([thread]),
                waits,
            });
            inside.push(thread.id());
        }
    }
    let known: Vec<_> = threads.iter().map(|thread| thread.id()).collect();
    if inside.is_empty() || (is_multiple && !parked::are_all_but(&inside, &known)) {
        let poll = pulse.polls.iter().find(|poll| !before.polls.contains(poll));
        posture.threads.push(ThreadWaitState {
            state: if poll.is_some() { ThreadState::Polling } else { ThreadState::Computing },
            call: poll.map_or("", |poll| poll.0).into(),
            task: task(threads.iter().copied().filter(|thread| !inside.contains(&thread.id()))),
            waits: Vec::new(),
        });
    }
    posture
}

/// That of the first which is in one.
fn task(threads: impl IntoIterator<Item = &'static Thread>) -> String {
    let mut name = names::of(
        threads
            .into_iter()
            .map(|thread| thread.visit().task())
            .find(|&task| task != SymbolId::NONE)
            .unwrap_or(SymbolId::NONE),
    );
    crate::outbox::SECRETS.mask_name(&mut name);
    name
}
