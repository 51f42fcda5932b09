//! Connects the recorder's hot path to this process's clock and session.
//!
//! The *session* is the state of this rank's recording. A *tick* is a 10 ms interval, by which counts are cut while
//! there are no steps.

use rankscope_model::steps::StepSource;
use rankscope_recorder::host::Host;
use rankscope_recorder::mpi_function::{Caller, MpiFunction};
use rankscope_recorder::thread;

use crate::{auto_step, clock, session, tree_progress};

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
        tree_progress::from_mpi_call(now_ns);
    }

    #[cold]
    fn cut_for_trace(now_ns: u64) {
        session::with(now_ns, |session| session.record(|cutter| cutter.cut_for_trace(now_ns)));
    }

    /// Ends a step if the `step-on` option selects this MPI call.
    fn begin_mpi_call(function: &MpiFunction, caller: Caller, now_ns: u64) {
        let thread = thread::current();
        if auto_step::is_on()
            && thread.is_main()
            && auto_step::ends_step(function, caller, now_ns.saturating_sub(thread.mpi_ns()))
        {
            session::with(now_ns, |session| session.step(StepSource::StepOn, now_ns, None, None));
        }
    }
}
