//! The `step-on` option, which gives steps to a program that has no step hook.
//!
//! With `auto`, the reference ranks count the order of their MPI calls, and a reader infers the steps from that.
//! They do so too when the option names a function, so that the reader can check the choice.
//!
//! If the named function is an MPI function, each call to it ends a step. Otherwise each visit to
//! (execution of) the named function ends one. Visits are inferred from the MPI calls that the function makes. Only
//! the thread that started the recording counts.

mod visits;

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::steps::{StepOn, is_named, names_mpi_function};
use rankscope_recorder::code_address::locate;
use rankscope_recorder::guard::{lock, warn};
use rankscope_recorder::mpi_function::{Caller, MpiFunction};
use rankscope_recorder::stack::on_large_stack;
use rankscope_recorder::state;
use rankscope_recorder::thread::call_order;
use rustc_hash::FxHashMap;
use visits::Visits;

use crate::symbolise::Symboliser;

static IS_ON: AtomicBool = AtomicBool::new(false);
static IS_AUTO: AtomicBool = AtomicBool::new(false);
static STEPPER: Mutex<Option<Stepper>> = Mutex::new(None);

struct Stepper {
    /// The function that the option names.
    name: String,
    symboliser: Symboliser,
    /// For each call site seen so far, whether it is inside that function.
    matches: FxHashMap<Caller, bool>,
    visits: Visits,
    has_stepped: bool,
}

/// Applies the option on this rank.
pub(crate) fn start(choice: &StepOn, is_reference_rank: bool) {
    if is_reference_rank && *choice != StepOn::None {
        call_order::start();
    }
    IS_AUTO.store(*choice == StepOn::Auto, Relaxed);
    if let StepOn::Function(name) = choice {
        let (name, symboliser, matches, visits) =
            (name.into(), Default::default(), Default::default(), Default::default());
        *lock(&STEPPER) = Some(Stepper { name, symboliser, matches, visits, has_stepped: false });
        IS_ON.store(true, Relaxed);
        state::watch_every_call(true);
    }
}

#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Whether a framework may end the steps.
pub(crate) fn is_auto() -> bool {
    IS_AUTO.load(Relaxed)
}

/// Turns the detection off with a warning, because the program has called the step hook itself.
pub(crate) fn disable_for_step_hook() {
    if is_on() && IS_ON.swap(false, Relaxed) && lock(&STEPPER).take().is_some() {
        state::watch_every_call(false);
        warn("step-on", || "step-on is ignored from here on, as the program calls the step hook".into());
    }
}

/// Warns if no step was ever found. Rank 0 calls it at the end.
pub(crate) fn warn_if_unmatched() {
    if let Some(Stepper { name, has_stepped: false, .. }) = lock(&STEPPER).take() {
        warn("step-on", || {
            format!(
                "step-on found no MPI call to “{name}”, and none made directly by that function; \
                 `rankscope report` lists call sites"
            )
        });
    }
}

impl Stepper {
    fn steps(&mut self, function: &MpiFunction, caller: Caller, compute_ns: u64) -> bool {
        let steps = if names_mpi_function(&self.name) {
            function.name.eq_ignore_ascii_case(&self.name)
        } else {
            let is_inside = *self.matches.entry(caller).or_insert_with(|| {
                let callers = on_large_stack(|| self.symboliser.callers(&locate(caller)));
                callers.iter().any(|source| is_named(&source.function, &self.name))
            });
            self.visits.begins(is_inside.then_some(caller), compute_ns)
        };
        self.has_stepped |= steps;
        steps
    }
}

/// Whether this MPI call, which is beginning, ends a step. `compute_ns` is the thread's time outside MPI so far.
pub(crate) fn ends_step(function: &MpiFunction, caller: Caller, compute_ns: u64) -> bool {
    lock(&STEPPER).as_mut().is_some_and(|stepper| stepper.steps(function, caller, compute_ns))
}
