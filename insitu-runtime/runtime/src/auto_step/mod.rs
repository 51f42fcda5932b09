//! The `step-on` option, which finds steps in a program that has no step hook.
//!
//! The option names a function. If that is an MPI function, each call to it ends a step. Otherwise each visit to
//! (execution of) the named function ends one. Visits are inferred from the MPI calls that the function makes. Only
//! the thread that started the recording counts.

mod visits;

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_recorder::code_address::locate;
use rankscope_recorder::guard::{lock, warn};
use rankscope_recorder::mpi_function::{Caller, MpiFunction};
use rankscope_recorder::stack::on_large_stack;
use rankscope_recorder::state;
use rustc_hash::FxHashMap;
use visits::Visits;

use crate::symbolise::Symboliser;

static IS_ON: AtomicBool = AtomicBool::new(false);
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

/// Turns the detection of steps on, unless `name` is empty.
pub(crate) fn start(name: &str) {
    if !name.is_empty() {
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
        let steps = if self.name.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("MPI_")) {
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

/// Whether `wanted` names `function`, ignoring scopes, templates and case. For example, `swap` names
/// `Mesh<3>::swap<double>` and Fortran's `swap_`.
fn is_named(function: &str, wanted: &str) -> bool {
    let plain = |name: &str| {
        let mut depth = 0;
        let outside_templates = name.chars().filter(|&c| {
            depth += i32::from(c == '<') - i32::from(c == '>');
            depth == 0 && c != '>'
        });
        format!(
            "::{}",
            outside_templates.collect::<String>().to_lowercase().trim_end_matches(['_', '(', ')'])
        )
    };
    plain(function).ends_with(&plain(wanted))
}

/// Whether this MPI call, which is beginning, ends a step. `compute_ns` is the thread's time outside MPI so far.
pub(crate) fn ends_step(function: &MpiFunction, caller: Caller, compute_ns: u64) -> bool {
    lock(&STEPPER).as_mut().is_some_and(|stepper| stepper.steps(function, caller, compute_ns))
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_leave_out_scopes_templates_and_case() {
        assert!(
            ["swap", "Mesh::swap", "SWAP()"].iter().all(|name| is_named("a::Mesh<b::C>::swap<int>", name))
        );
        assert!(is_named("swap_", "swap") && !is_named("unswap", "swap") && !is_named("swap::all", "swap"));
    }
}
