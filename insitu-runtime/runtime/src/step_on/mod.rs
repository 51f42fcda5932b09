//! Steps for a program without hooks, from the MPI calls of the thread that started the recording.

mod visits;

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use self::visits::Visits;
use crate::fault::{catch_panic, lock, warn};
use crate::record::functions::MpiFunction;
use crate::record::sites::Caller;
use crate::record::thread::{self, Thread};
use crate::stack::on_large_stack;
use crate::symbolise::{Symboliser, locate};
use crate::{clock, session};

static IS_ON: AtomicBool = AtomicBool::new(false);
static STEPPER: Mutex<Option<Stepper>> = Mutex::new(None);

struct Stepper {
    name: String,
    symboliser: Symboliser,
    /// Whether each call site is in the function of that name.
    matches: FxHashMap<Caller, bool>,
    visits: Visits,
    has_stepped: bool,
}

pub fn start(name: &str) {
    if !name.is_empty() {
        let (name, symboliser, matches, visits) =
            (name.into(), Default::default(), Default::default(), Default::default());
        *lock(&STEPPER) = Some(Stepper { name, symboliser, matches, visits, has_stepped: false });
        IS_ON.store(true, Relaxed);
    }
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// The program's own steps are the true ones.
pub fn yield_to_hook() {
    if is_on() && IS_ON.swap(false, Relaxed) && lock(&STEPPER).take().is_some() {
        warn("step-on", || "step-on is ignored from here on, as the program calls the step hook".into());
    }
}

/// For rank 0, at the end.
pub fn warn_if_idle() {
    if let Some(Stepper { name, has_stepped: false, .. }) = lock(&STEPPER).take() {
        warn("step-on", || {
            format!(
                "step-on found no MPI call to “{name}”, or straight from it; `rankscope report` lists call sites"
            )
        });
    }
}

/// Ends a step if this call, which has yet to begin, marks one.
#[cold]
pub fn before_call(thread: &Thread, function: &MpiFunction, caller: Caller) {
    // As part of the call, so that one from a signal handler passes by the locks that are held here.
    catch_panic(|| {
        thread::as_mpi(|| {
            let Some(mpi_ns) = thread.lock().main_mpi_ns() else { return };
            if lock(&STEPPER).as_mut().is_some_and(|stepper| stepper.steps(function, caller, mpi_ns)) {
                let now_ns = clock::now_ns();
                session::with(now_ns, |session| session.step(now_ns, None, None));
            }
        })
    });
}

impl Stepper {
    fn steps(&mut self, function: &MpiFunction, caller: Caller, mpi_ns: u64) -> bool {
        let steps = if self.name.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("MPI_")) {
            function.name.eq_ignore_ascii_case(&self.name)
        } else {
            let is_inside = *self.matches.entry(caller).or_insert_with(|| {
                let callers = on_large_stack(|| self.symboliser.callers(&locate(caller)));
                callers.iter().any(|source| is_named(&source.function, &self.name))
            });
            self.visits.begins(is_inside.then_some(caller), clock::now_ns().saturating_sub(mpi_ns))
        };
        self.has_stepped |= steps;
        steps
    }
}

/// `swap` names `Mesh<3>::swap<double>`, and Fortran's `swap_`.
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
