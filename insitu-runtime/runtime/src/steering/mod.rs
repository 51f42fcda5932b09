//! The steer hook. Rank 0 decides and every rank hears the same decrees at the same hook, so a change takes
//! effect on all at one step. Nothing here runs before the first hook.

mod broadcast;
mod controller;

use std::mem::discriminant;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

pub(crate) use broadcast::Value;
use broadcast::{SteeringBroadcast, SteeringComm, Waiting, sleep_and_progress};
use controller::SteeringController;
use mpi::ffi;
use mpi::ffi::MPI_Comm;
use rankscope_model::stall::Wait;
use rankscope_model::steering::Setting;
use rankscope_recorder::guard::{catch_panic, lock, warn};
use rankscope_recorder::{mpi_call, state};

use crate::host::Process;
use crate::mpi_events::{MpiFunction, Timing};
use crate::session::Session;
use crate::writer::ControlInbox;
use crate::{clock, mpi_state, session, watchdog};

/// A broadcast lets rank 0 run ahead. Ranks meet at every so many hooks, so that MPI's queues stay short.
const HOOKS_PER_BARRIER: u64 = 256;

/// Waiting for rank 0 is no useful work, so it counts as an MPI call.
static HOOK: MpiFunction = MpiFunction::new(0, "rankscope_steer").with_wait_resolver(|_| vec![Wait::Unknown]);
/// Locks are taken in this order, and the session's last.
static STATE: Mutex<State> = Mutex::new(State::Unused);
static CONTROLLER: LazyLock<Mutex<SteeringController>> = LazyLock::new(Mutex::default);
/// What has been decreed, and the application has yet to ask for.
static CHANGES: Mutex<Vec<(String, Value)>> = Mutex::new(Vec::new());
/// This is rank 0, and the first hook has been called.
static PUBLISHES_STATE: AtomicBool = AtomicBool::new(false);

enum State {
    Unused,
    /// The hook would be called on only a part of the recording's ranks.
    Disabled,
    Active(Participant),
    Over,
}

struct Participant {
    comm: SteeringComm,
    /// On rank 0.
    inbox: Option<ControlInbox>,
    hooks: u64,
}

/// # Safety
/// This thread may call MPI.
pub(crate) unsafe fn hook() {
    let mut state = lock(&STATE);
    if matches!(*state, State::Unused) {
        with_session(|session| {
            // SAFETY: `leave` gives the seat up before the tree frees its communicator.
            let comm = unsafe { SteeringComm::new(session.tree.comm()) };
            *state = State::Active(Participant { comm, inbox: session.tree.take_inbox(), hooks: 0 });
        });
    }
    if matches!(*state, State::Disabled) {
        warn("steer part", || {
            "the steer hook does nothing: init was given a part of the world, but `rankscope run` records all"
                .into()
        });
    }
    if let State::Active(participant) = &mut *state
        && !participant.run_hook(Waiting::Busy)
    {
        PUBLISHES_STATE.store(false, Relaxed);
        *state = State::Over;
    }
}

/// At the start of `MPI_Finalize`. Rank 0 ends the steering, and a rank that is early sits through the
/// hooks that the others still call.
pub(crate) fn leave() {
    if let State::Active(mut participant) = std::mem::replace(&mut *lock(&STATE), State::Over) {
        with_session(|session| session.finish(clock::now_ns()));
        while participant.run_hook(Waiting::Asleep) {}
    }
}

/// Under `rankscope run` the world is recorded. A program that gives its first init hook less than that
/// would call the steer hook on only some ranks, and wait for the rest for ever.
///
/// # Safety
/// `comm` is a communicator or null, and this thread may call MPI.
pub(crate) unsafe fn note_init(comm: MPI_Comm) {
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    // SAFETY: as the caller promises; only live communicators are asked about.
    let is_part = unsafe {
        if mpi_state::refusal(comm).is_some() || !IS_FIRST.swap(false, Relaxed) || !state::is_live() {
            return;
        }
        let (mut given, mut world) = (0, 0);
        ffi::PMPI_Comm_size(comm, &mut given);
        ffi::PMPI_Comm_size(ffi::RSMPI_COMM_WORLD, &mut world);
        given < world
    };
    if let state @ State::Unused = &mut *lock(&STATE)
        && is_part
    {
        *state = State::Disabled;
    }
}

impl Participant {
    /// One hook. False if it was the last.
    fn run_hook(&mut self, waiting: Waiting) -> bool {
        self.hooks += 1;
        let exchange = || {
            let decision = self.exchange_decisions(self.inbox.is_none() || arrive(), waiting);
            if decision == SteeringBroadcast::Continue && self.hooks.is_multiple_of(HOOKS_PER_BARRIER) {
                self.comm.barrier(waiting);
            }
            decision
        };
        let mut decision = mpi_call::record::<Process, _>(&HOOK, 0, Timing::Always, exchange, |_, _| {})
            .unwrap_or_else(exchange);
        if decision == SteeringBroadcast::Pause {
            watchdog::set_paused(true);
            with_session(|session| {
                let now_ns = clock::now_ns();
                session.record(|cutter| cutter.hold(now_ns));
                session.progress_from_hook(now_ns);
            });
            decision = self.exchange_decisions(true, Waiting::Asleep);
            // Ranks wake one after another, which must not pass for waiting in the next step.
            self.comm.barrier(waiting);
            with_session(|session| session.record(|cutter| cutter.release(clock::now_ns())));
            watchdog::set_paused(false);
        }
        decision == SteeringBroadcast::Continue
    }

    /// Takes in changes, and returns the first decree that is none.
    fn exchange_decisions(&self, can_decide: bool, waiting: Waiting) -> SteeringBroadcast {
        loop {
            let own =
                self.inbox.as_ref().filter(|_| can_decide).and_then(|inbox| catch_panic(|| decide(inbox)));
            match self.comm.broadcast_decision(own.unwrap_or(SteeringBroadcast::End), waiting) {
                SteeringBroadcast::Change(name, value) => {
                    let mut changes = lock(&CHANGES);
                    changes.retain(|change| !is_change_of(change, &name, value));
                    changes.push((name, value));
                }
                decision => return decision,
            }
        }
    }
}

/// Tells the helm where the run stands. False once rank 0 has stopped recording, and so cannot know.
fn arrive() -> bool {
    let mut steps = None;
    with_session(|session| session.record(|cutter| steps = Some(cutter.steps_done())));
    steps.map(|(position, step)| lock(&CONTROLLER).arrive(position, step)).is_some()
}

/// Waits for as long as the run stays paused with nothing to tell the other ranks.
fn decide(inbox: &ControlInbox) -> SteeringBroadcast {
    loop {
        let mut controller = lock(&CONTROLLER);
        let decision = controller.decide(inbox.waiting(), clock::now_ns());
        publish(&mut controller, !PUBLISHES_STATE.swap(true, Relaxed));
        drop(controller);
        match decision {
            Some(decision) => return decision,
            None => sleep_and_progress(),
        }
    }
}

fn publish(controller: &mut SteeringController, force: bool) {
    let (now_ns, is_awaited) = (clock::now_ns(), controller.is_awaited());
    let records = controller.take_records(force, now_ns);
    if !records.is_empty() {
        with_session(|session| {
            session.send_queue.add_steering(records);
            if is_awaited {
                session.progress_from_hook(now_ns);
            }
        });
    }
}

/// Every rank keeps a panel, but only that of rank 0 counts.
pub(crate) fn offer(name: &str, setting: Option<Setting>) {
    let mut controller = lock(&CONTROLLER);
    controller.offer(name, setting);
    if PUBLISHES_STATE.load(Relaxed) {
        publish(&mut controller, false);
    }
}

/// The change that waits for this name, if it is of the same type as `like`.
pub(crate) fn take_change(name: &str, like: Value) -> Option<Value> {
    let mut changes = lock(&CHANGES);
    let index = changes.iter().position(|change| is_change_of(change, name, like));
    let is_variable = |value: Value| value != Value::Command;
    if index.is_none()
        && is_variable(like)
        && changes.iter().any(|(other, value)| other == name && is_variable(*value))
    {
        warn("steer type", || format!("“{name}” has another type on rank 0, so it keeps its value here"));
    }
    Some(changes.swap_remove(index?).1)
}

fn is_change_of(change: &(String, Value), name: &str, like: Value) -> bool {
    change.0 == name && discriminant(&change.1) == discriminant(&like)
}

/// A failure in here must not keep the rank from the collective that follows.
fn with_session(work: impl FnOnce(&mut Session)) {
    if !session::is_abandoned() {
        catch_panic(|| session::with(clock::now_ns(), work));
    }
}
