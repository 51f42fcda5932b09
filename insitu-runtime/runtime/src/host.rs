//! Connects the recorder's hot path to this process's clock and session.
//!
//! The *session* is the state of this rank's recording. A *tick* is a 10 ms interval, by which counts are cut while
//! there are no steps.

use rankscope_recorder::guard::catch_panic;
use rankscope_recorder::host::Host;
use rankscope_recorder::mpi_function::{Caller, MpiFunction};
use rankscope_recorder::thread;

use crate::{auto_step, clock, session};

/// The [`Host`] of a real rank.
pub struct Process;

impl Host for Process {
    #[inline(always)]
    fn now_ns() -> u64 {
        clock::now_ns()
    }

    #[inline(always)]
    fn read_cost_ns() -> u64 {
        clock::read_cost_ns()
    }

    #[inline(always)]
    fn close_due_ticks(now_ns: u64) {
        session::close_due_ticks(now_ns);
    }

    #[inline(always)]
    fn progress_if_due(now_ns: u64) {
        session::progress_if_due(now_ns);
    }

    #[inline(always)]
    fn before_mpi_call(function: &MpiFunction, caller: Caller) {
        if auto_step::is_on() {
            step_if_call_matches(function, caller);
        }
    }
}

/// Ends a step if the `step-on` option selects this MPI call, which has yet to begin.
#[cold]
fn step_if_call_matches(function: &MpiFunction, caller: Caller) {
    // The thread counts as inside MPI, so that an MPI call from a signal handler skips the locks that are held here.
    catch_panic(|| {
        thread::as_mpi(|| {
            let Some(mpi_ns) = thread::current().lock().main_mpi_ns() else { return };
            if auto_step::ends_step(function, caller, mpi_ns) {
                let now_ns = clock::now_ns();
                session::with(now_ns, |session| session.step(now_ns, None, None));
            }
        })
    });
}
