//! The steer hook. Rank 0 decides and every rank hears the same decrees at the same hook, so a change takes
//! effect on all at one step. Nothing here runs before the first hook.

pub mod call;
mod decree;
mod helm;

use std::mem::discriminant;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use mpi::ffi::{self, MPI_Comm};
use rankscope_model::stall::Wait;
use rankscope_model::steering::Setting;

use self::decree::{Assembly, Decree, Value, Waiting, nap};
use self::helm::Helm;
use crate::fault::{catch_panic, lock, warn};
use crate::mpi_events::{MpiFunction, Timing};
use crate::root::Letters;
use crate::session::{self, Session};
use crate::{clock, mpi_events, setup, watchdog};

/// A broadcast lets rank 0 run ahead. Ranks meet at every so many hooks, so that MPI's queues stay short.
const HOOKS_PER_MEETING: u64 = 256;

/// Waiting for rank 0 is no useful work, so it counts as an MPI call.
static HOOK: MpiFunction = MpiFunction::new(0, "rankscope_steer").with_wait_resolver(|_| vec![Wait::Unknown]);
/// Locks are taken in this order, and the session's last.
static STATE: Mutex<State> = Mutex::new(State::Unused);
static HELM: LazyLock<Mutex<Helm>> = LazyLock::new(Mutex::default);
/// What has been decreed, and the application has yet to ask for.
static CHANGES: Mutex<Vec<(String, Value)>> = Mutex::new(Vec::new());
/// This is rank 0, and the first hook has been called.
static HAS_PANEL: AtomicBool = AtomicBool::new(false);

enum State {
    Unused,
    /// The hook would be called on only a part of the recording's ranks.
    Barred,
    Seated(Seat),
    Over,
}

struct Seat {
    assembly: Assembly,
    /// On rank 0.
    letters: Option<Letters>,
    hooks: u64,
}

/// # Safety
/// This thread may call MPI.
unsafe fn hook() {
    let mut state = lock(&STATE);
    if matches!(*state, State::Unused) {
        with_session(|session| {
            // SAFETY: `leave` gives the seat up before the tree frees its communicator.
            let assembly = unsafe { Assembly::new(session.tree.comm()) };
            *state = State::Seated(Seat { assembly, letters: session.tree.take_letters(), hooks: 0 });
        });
    }
    if matches!(*state, State::Barred) {
        warn("steer part", || {
            "the steer hook does nothing: init was given a part of the world, but `rankscope run` records all"
                .into()
        });
    }
    if let State::Seated(seat) = &mut *state
        && !seat.sit(Waiting::Busy)
    {
        HAS_PANEL.store(false, Relaxed);
        *state = State::Over;
    }
}

/// At the start of `MPI_Finalize`. Rank 0 ends the steering, and a rank that is early sits through the
/// hooks that the others still call.
pub(crate) fn leave() {
    if let State::Seated(mut seat) = std::mem::replace(&mut *lock(&STATE), State::Over) {
        with_session(|session| session.finish(clock::now_ns()));
        while seat.sit(Waiting::Asleep) {}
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
        if setup::refusal(comm).is_some() || !IS_FIRST.swap(false, Relaxed) || !session::is_live() {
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
        *state = State::Barred;
    }
}

impl Seat {
    /// One hook. False if it was the last.
    fn sit(&mut self, waiting: Waiting) -> bool {
        self.hooks += 1;
        let listen = || {
            let decree = self.hear(self.letters.is_none() || arrive(), waiting);
            if decree == Decree::Go && self.hooks.is_multiple_of(HOOKS_PER_MEETING) {
                self.assembly.meet(waiting);
            }
            decree
        };
        let mut decree =
            mpi_events::record(&HOOK, 0, Timing::Always, listen, |_, _| {}).unwrap_or_else(listen);
        if decree == Decree::Hold {
            watchdog::set_held(true);
            with_session(|session| {
                let now_ns = clock::now_ns();
                session.record(|recorder| recorder.hold(now_ns));
                session.pump_from_hook(now_ns);
            });
            decree = self.hear(true, Waiting::Asleep);
            // Ranks wake one after another, which must not pass for waiting in the next step.
            self.assembly.meet(waiting);
            with_session(|session| session.record(|recorder| recorder.release(clock::now_ns())));
            watchdog::set_held(false);
        }
        decree == Decree::Go
    }

    /// Takes in changes, and returns the first decree that is none.
    fn hear(&self, goes_on: bool, waiting: Waiting) -> Decree {
        loop {
            let own =
                self.letters.as_ref().filter(|_| goes_on).and_then(|letters| catch_panic(|| decide(letters)));
            match self.assembly.proclaim(own.unwrap_or(Decree::End), waiting) {
                Decree::Change(name, value) => {
                    let mut changes = lock(&CHANGES);
                    changes.retain(|change| !is_of(change, &name, value));
                    changes.push((name, value));
                }
                decree => return decree,
            }
        }
    }
}

/// Tells the helm where the run stands. False once rank 0 has stopped recording, and so cannot know.
fn arrive() -> bool {
    let mut steps = None;
    with_session(|session| session.record(|recorder| steps = Some(recorder.steps_done())));
    steps.map(|(position, step)| lock(&HELM).arrive(position, step)).is_some()
}

/// Waits for as long as the run stays paused with nothing to tell the other ranks.
fn decide(letters: &Letters) -> Decree {
    loop {
        let mut helm = lock(&HELM);
        let decree = helm.decide(letters.waiting(), clock::now_ns());
        publish(&mut helm, !HAS_PANEL.swap(true, Relaxed));
        drop(helm);
        match decree {
            Some(decree) => return decree,
            None => nap(),
        }
    }
}

fn publish(helm: &mut Helm, anyway: bool) {
    let (now_ns, is_awaited) = (clock::now_ns(), helm.is_awaited());
    let news = helm.news(anyway, now_ns);
    if !news.is_empty() {
        with_session(|session| {
            session.outbox.add_steering(news);
            if is_awaited {
                session.pump_from_hook(now_ns);
            }
        });
    }
}

/// Every rank keeps a panel, but only that of rank 0 counts.
fn offer(name: &str, setting: Option<Setting>) {
    let mut helm = lock(&HELM);
    helm.offer(name, setting);
    if HAS_PANEL.load(Relaxed) {
        publish(&mut helm, false);
    }
}

/// The change that waits for this name, if it is of the same type as `like`.
fn take_change(name: &str, like: Value) -> Option<Value> {
    let mut changes = lock(&CHANGES);
    let index = changes.iter().position(|change| is_of(change, name, like));
    let is_variable = |value: Value| value != Value::Command;
    if index.is_none()
        && is_variable(like)
        && changes.iter().any(|(other, value)| other == name && is_variable(*value))
    {
        warn("steer type", || format!("“{name}” has another type on rank 0, so it keeps its value here"));
    }
    Some(changes.swap_remove(index?).1)
}

fn is_of(change: &(String, Value), name: &str, like: Value) -> bool {
    change.0 == name && discriminant(&change.1) == discriminant(&like)
}

/// A failure in here must not keep the rank from the collective that follows.
fn with_session(work: impl FnOnce(&mut Session)) {
    if !crate::stranding::is_stranded() {
        catch_panic(|| session::with(clock::now_ns(), work));
    }
}
