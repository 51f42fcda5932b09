//! The steer hook, at which a user can pause the run, change its variables and give it commands.
//!
//! At each hook, rank 0 reads the users' requests and broadcasts its decisions. Every rank gets the same decisions
//! at the same hook, so a change takes effect on all ranks at one step. Nothing here runs before the first hook.
//!
//! `controller` makes rank 0's decisions, and `broadcast` sends them. The *session* is the state of this rank's
//! recording.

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
use crate::mpi_events::MpiFunction;
use crate::session::Session;
use crate::writer::ControlInbox;
use crate::{clock, mpi_state, session, tree_progress, watchdog};

/// A broadcast lets rank 0 run ahead. A barrier at every this many hooks keeps MPI's queues short.
const HOOKS_PER_BARRIER: u64 = 256;

/// The hook is recorded as an MPI call, because waiting for rank 0 is not useful work.
static HOOK: MpiFunction = MpiFunction::new(0, "rankscope_steer").with_wait_resolver(|_| vec![Wait::Unknown]);
/// Locks are taken in the order in which they are declared here, and the session's lock last.
static STATE: Mutex<State> = Mutex::new(State::Unused);
static CONTROLLER: LazyLock<Mutex<SteeringController>> = LazyLock::new(Mutex::default);
/// The changes that have been broadcast, and that the application has not asked for yet.
static CHANGES: Mutex<Vec<(String, Value)>> = Mutex::new(Vec::new());
/// The users' requests, on rank 0, until the first hook takes them.
pub(crate) static INBOX: Mutex<Option<ControlInbox>> = Mutex::new(None);
/// Whether this is rank 0, and steering has begun and not ended.
static PUBLISHES_STATE: AtomicBool = AtomicBool::new(false);

enum State {
    /// No hook has been called yet.
    Unused,
    /// The hook does nothing, because only some of the recorded ranks would call it.
    Disabled,
    Active(Participant),
    Over,
}

/// This rank's part in the collective of the hook.
struct Participant {
    comm: SteeringComm,
    /// The users' requests. Only rank 0 has them.
    inbox: Option<ControlInbox>,
    hooks: u64,
}

/// Runs the steer hook, and returns when the run is not paused.
///
/// # Safety
/// MPI's thread level allows this thread to call MPI now.
pub(crate) unsafe fn hook() {
    let mut state = lock(&STATE);
    if matches!(*state, State::Unused)
        && let Some(comm) = tree_progress::comm()
    {
        // SAFETY: `leave` drops the participant before the tree frees its communicator, and only the hook and
        // `leave` use it, on threads that may call MPI.
        let comm = unsafe { SteeringComm::new(comm) };
        *state = State::Active(Participant { comm, inbox: lock(&INBOX).take(), hooks: 0 });
    }
    if matches!(*state, State::Disabled) {
        warn("steer part", || {
            "the steer hook does nothing: init was given a part of the world, but `rankscope run` records all ranks"
                .into()
        });
    }
    let State::Active(participant) = &mut *state else { return };
    if !participant.run_hook(Waiting::Busy) {
        PUBLISHES_STATE.store(false, Relaxed);
        *state = State::Over;
    }
}

/// Ends steering at the start of `MPI_Finalize`. Rank 0 broadcasts the end. A rank that is early takes part in the
/// hooks that the others still call.
pub(crate) fn leave() {
    if let State::Active(mut participant) = std::mem::replace(&mut *lock(&STATE), State::Over) {
        with_session(|session| session.finish(clock::now_ns()));
        while participant.run_hook(Waiting::Asleep) {}
    }
}

/// Disables steering if the first init hook is given only part of a world that `rankscope run` is recording. Such
/// a program would call the steer hook on only some ranks, which would wait for the rest for ever.
///
/// # Safety
/// `comm` is a communicator or null, and this thread may call MPI.
pub(crate) unsafe fn note_init(comm: MPI_Comm) {
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    // SAFETY: `comm` is a communicator or null, as this function requires, and `refusal` rules out null.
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
    /// Runs one hook, including any pause in it. Returns false if steering has ended.
    fn run_hook(&mut self, waiting: Waiting) -> bool {
        self.hooks += 1;
        let exchange = || {
            let decision = self.exchange_decisions(self.inbox.is_none() || arrive(), waiting);
            if decision == SteeringBroadcast::Continue && self.hooks.is_multiple_of(HOOKS_PER_BARRIER) {
                self.comm.barrier(waiting);
            }
            decision
        };
        let mut recorded = None;
        mpi_call::record::<Process, _>(|| &HOOK, 0, |_| recorded = Some(exchange()), |(), _| {});
        let mut decision = recorded.unwrap_or_else(exchange);
        if decision == SteeringBroadcast::Pause {
            watchdog::set_paused(true);
            with_session(|session| session.record(|cutter| cutter.hold(clock::now_ns())));
            decision = self.exchange_decisions(true, Waiting::Asleep);
            // Ranks wake one after another. The barrier keeps that delay out of the next step's waiting time.
            self.comm.barrier(waiting);
            with_session(|session| session.record(|cutter| cutter.release(clock::now_ns())));
            watchdog::set_paused(false);
        }
        decision == SteeringBroadcast::Continue
    }

    /// Broadcasts rank 0's decisions, and stores each change. Returns the first decision that is not a change. If
    /// `can_decide` is false on rank 0, the decision is to end steering.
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

/// Gives the controller the current step. Returns false if rank 0 has stopped recording, and so does not know it.
fn arrive() -> bool {
    let mut steps = None;
    with_session(|session| session.record(|cutter| steps = Some(cutter.steps_done())));
    steps.map(|(position, step)| lock(&CONTROLLER).arrive(position, step)).is_some()
}

/// Returns rank 0's next decision. It waits for as long as the run stays paused with nothing to broadcast.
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

/// Records the steering state if it has changed or `force` is set.
fn publish(controller: &mut SteeringController, force: bool) {
    let records = controller.take_records(force, clock::now_ns());
    if !records.is_empty() {
        with_session(|session| session.notes.add_steering(records));
    }
}

/// Offers a variable or, with no `setting`, a command. Every rank keeps the list, but only rank 0 publishes it.
pub(crate) fn offer(name: &str, setting: Option<Setting>) {
    let mut controller = lock(&CONTROLLER);
    controller.offer(name, setting);
    if PUBLISHES_STATE.load(Relaxed) {
        publish(&mut controller, false);
    }
}

/// Removes and returns the pending change for `name`, if it has the same type as `like`.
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
    let (_, value) = changes.swap_remove(index?);
    Some(value)
}

fn is_change_of((changed_name, value): &(String, Value), name: &str, like: Value) -> bool {
    changed_name == name && discriminant(value) == discriminant(&like)
}

/// Runs `work` on the session. A panic in it is caught, so that the rank still reaches the next collective.
fn with_session(work: impl FnOnce(&mut Session)) {
    if !session::is_abandoned() {
        catch_panic(|| session::with(clock::now_ns(), work));
    }
}
