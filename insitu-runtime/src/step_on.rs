//! Steps for a program without hooks, from the MPI calls of the thread that started the recording.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use crate::fault::{contain, lock, warn};
use crate::record::functions::Function;
use crate::record::sites::Caller;
use crate::record::thread::Thread;
use crate::session;
use crate::symbolise::{Symboliser, locate};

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
pub fn before_call(thread: &Thread, function: &Function, caller: Caller) {
    contain(|| {
        let Some(mpi_ns) = thread.lock().main_mpi_ns() else { return };
        let now_ns = session::settled_now_ns();
        let compute_ns = now_ns.saturating_sub(mpi_ns);
        if lock(&STEPPER).as_mut().is_some_and(|stepper| stepper.steps(function, caller, compute_ns)) {
            session::with(now_ns, |session| session.step(now_ns, None, None));
        }
    });
}

impl Stepper {
    fn steps(&mut self, function: &Function, caller: Caller, compute_ns: u64) -> bool {
        let steps = if self.name.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("MPI_"))
            && function.name.eq_ignore_ascii_case(&self.name)
        {
            true
        } else {
            let is_inside = *self.matches.entry(caller).or_insert_with(|| {
                let callers = self.symboliser.callers(&locate(caller));
                callers.iter().any(|source| is_named(&source.function, &self.name))
            });
            self.visits.begins(is_inside.then_some(caller), compute_ns)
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

/// Tells one visit to a function from the next, by the MPI calls that it makes.
#[derive(Default)]
struct Visits {
    /// The first call of the visit in progress.
    first: Option<Caller>,
    /// The compute time at the start of the last visit, and that between the starts of the last three.
    began_ns: Option<u64>,
    lengths_ns: Vec<u64>,
    /// How many visits in a row have followed a call from elsewhere.
    plain: u32,
}

impl Visits {
    /// `caller` is `None` for a call from elsewhere, which ends a visit. Without one, the first call may come
    /// again from a loop inside the function, or from the next visit; only that follows much of a step's work.
    fn begins(&mut self, caller: Option<Caller>, compute_ns: u64) -> bool {
        let length_ns = self.began_ns.map(|began_ns| compute_ns.saturating_sub(began_ns));
        let begins = match (self.first, caller) {
            (_, None) => {
                self.first = None;
                false
            }
            (None, Some(_)) => {
                self.plain = self.plain.saturating_add(1);
                true
            }
            (first, _) if first == caller && length_ns >= Some(self.usual_ns() / 4) => {
                // After many plain visits, one long turn of the loop is more likely a lost time slice.
                self.began_ns = Some(compute_ns);
                std::mem::take(&mut self.plain) < 3
            }
            _ => false,
        };
        if begins {
            (self.first, self.began_ns) = (caller, Some(compute_ns));
            self.lengths_ns.drain(..self.lengths_ns.len().saturating_sub(2));
            self.lengths_ns.extend(length_ns);
        }
        begins
    }

    /// The median, or of two the greater.
    fn usual_ns(&self) -> u64 {
        match self.lengths_ns[..] {
            [a, b, c] => a.clamp(b.min(c), b.max(c)),
            _ => self.lengths_ns.iter().copied().max().unwrap_or(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The visits found in 100 steps, each of these callers after this much work.
    fn visits(step: impl Fn(u64) -> Vec<(Option<Caller>, u64)>) -> usize {
        let (mut visits, mut compute_ns) = (Visits::default(), 5_000_000);
        let begins = |&(caller, work_ns): &(Option<Caller>, u64)| {
            compute_ns += work_ns;
            visits.begins(caller, compute_ns)
        };
        (0..100).flat_map(step).filter(begins).count()
    }

    #[test]
    fn a_visit_counts_once_whether_or_not_other_calls_come_between() {
        let swaps = |work_ns| vec![(Some(1), work_ns), (Some(2), 1), (Some(1), 5), (Some(2), 1)];
        // Until a step's length is known, the loop's second turn passes for a visit.
        assert_eq!(visits(|_| [swaps(1000), vec![(None, 1)]].concat()), 101);
        assert_eq!(visits(|_| swaps(1000)), 101);
        let held_up =
            |step| vec![(Some(1), 1000), (Some(1), if step % 10 == 9 { 4000 } else { 5 }), (None, 1)];
        assert_eq!(visits(held_up), 101);
        assert_eq!(visits(|step| [swaps(1000), vec![(None, 1); usize::from(step % 10 == 0)]].concat()), 101);
        assert_eq!(visits(|step| vec![(Some(1), if step == 50 { 900_000 } else { 1000 })]), 100);
    }

    #[test]
    fn a_name_may_leave_out_scopes_templates_and_case() {
        assert!(
            ["swap", "Mesh::swap", "SWAP()"].iter().all(|name| is_named("a::Mesh<b::C>::swap<int>", name))
        );
        assert!(is_named("swap_", "swap") && !is_named("unswap", "swap") && !is_named("swap::all", "swap"));
    }
}
