//! Finds where one visit to a function ends and the next begins, from the MPI calls that the function makes.
//!
//! A *burst* is a sequence of the function's MPI calls with none from elsewhere between them. A new burst is always
//! a new visit. Inside a burst, an *iteration* begins each time that the burst's first call site comes again. That
//! is either a loop inside the function or the next visit, and it counts as the next visit only if much of a step's
//! compute time has passed before it.
//!
//! All times here are compute time: the thread's time outside MPI.

use std::collections::VecDeque;

use rankscope_recorder::mpi_function::Caller;

/// This is enough for two visits that each loop over 26 neighbours.
const ITERATIONS_KEPT: usize = 64;

#[derive(Default)]
pub(crate) struct Visits {
    burst: Option<Burst>,
    /// The number of calls in a burst that took so little of its step that it must have been one visit, or 0.
    whole_calls: u64,
    /// When the last visit began.
    began_ns: u64,
    iteration_began_ns: u64,
    /// The lengths of the latest iterations, newest first.
    iterations_ns: VecDeque<u64>,
}

/// The current or the last burst.
#[derive(Clone, Copy)]
struct Burst {
    first: Caller,
    calls: u64,
    /// The time of the burst's first call. The next field is the time of its latest call.
    began_ns: u64,
    latest_ns: u64,
    is_over: bool,
}

impl Visits {
    /// Takes in an MPI call, and returns whether it begins a visit. `caller` is its call site, or `None` for a
    /// call from outside the function, which ends the burst.
    pub(crate) fn begins(&mut self, caller: Option<Caller>, compute_ns: u64) -> bool {
        let Some(caller) = caller else {
            self.burst.iter_mut().for_each(|burst| burst.is_over = true);
            return false;
        };
        let last = self.burst;
        let begins = match &mut self.burst {
            Some(burst) if !burst.is_over => {
                (burst.calls, burst.latest_ns) = (burst.calls + 1, compute_ns);
                if caller != burst.first {
                    return false;
                }
                burst.calls > self.whole_calls
                    && compute_ns.saturating_sub(self.began_ns) >= self.step_ns() / 4
            }
            _ => {
                last.inspect(|last| self.learn_from(last, compute_ns));
                let (began_ns, latest_ns) = (compute_ns, compute_ns);
                self.burst = Some(Burst { first: caller, calls: 1, began_ns, latest_ns, is_over: false });
                true
            }
        };
        if last.is_some() {
            self.iterations_ns.truncate(ITERATIONS_KEPT - 1);
            self.iterations_ns.push_front(compute_ns.saturating_sub(self.iteration_began_ns));
        }
        self.iteration_began_ns = compute_ns;
        if begins {
            self.began_ns = compute_ns;
        }
        begins
    }

    /// Updates `whole_calls` from a finished burst. A long burst with exactly that many calls was merely delayed,
    /// and changes nothing.
    fn learn_from(&mut self, burst: &Burst, next_ns: u64) {
        if burst.latest_ns.saturating_sub(burst.began_ns) < next_ns.saturating_sub(burst.began_ns) / 4 {
            self.whole_calls = burst.calls;
        } else if burst.calls != self.whole_calls {
            self.whole_calls = 0;
        }
    }

    /// Estimates the compute time of a typical step: three quarters of all time is in iterations this long or
    /// longer, however many short ones a loop adds. The longest is left out, because it may be set-up or output.
    fn step_ns(&self) -> u64 {
        let mut iterations_ns = Vec::from(self.iterations_ns.clone());
        iterations_ns.sort_unstable();
        iterations_ns.pop();
        let (all_ns, mut so_far_ns) = (iterations_ns.iter().sum::<u64>(), 0);
        let passes_a_quarter = |ns: &u64| {
            so_far_ns += ns;
            so_far_ns > all_ns / 4
        };
        iterations_ns.into_iter().find(passes_a_quarter).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts the visits found in 100 steps. `step` lists each call's site and the compute time before it.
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
        // Until a step's length is known, each iteration of the loop is taken for a visit.
        assert_eq!(visits(|_| [swaps(1000), vec![(None, 1)]].concat()), 101);
        assert_eq!(visits(|_| swaps(1000)), 102);
        let held_up = |step| {
            vec![(Some(1), 1000), (Some(1), if step > 5 && step % 3 == 0 { 4000 } else { 5 }), (None, 1)]
        };
        assert_eq!(visits(held_up), 101);
        assert_eq!(visits(|step| [swaps(1000), vec![(None, 1); usize::from(step % 10 == 0)]].concat()), 101);
        assert_eq!(visits(|step| vec![(Some(1), if step == 50 { 900_000 } else { 1000 })]), 100);
    }

    #[test]
    fn a_long_loop_counts_once_and_a_costly_step_hides_no_others() {
        for iterations in [4, 6, 26] {
            let faces = |_| [vec![(Some(1), 10_000)], vec![(Some(1), 20); iterations - 1]].concat();
            assert_eq!(visits(faces), 100 + 2 * (iterations - 1));
            assert_eq!(visits(|step| [faces(step), vec![(None, 1)]].concat()), 100 + iterations - 1);
        }
        assert_eq!(visits(|step| vec![(Some(1), if step % 10 == 9 { 20_000 } else { 1000 })]), 100);
    }
}
