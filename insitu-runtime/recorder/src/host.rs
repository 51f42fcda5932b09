//! What the recorder needs from the code around it: a clock, and a way to do the work that falls due.
//!
//! The hot path is generic over [`Host`], whose functions take no `self`, so the indirection costs nothing. The
//! runtime passes the processor's clock, and tests pass a clock that they set themselves.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use crate::mpi_function::{Caller, MpiFunction};
use crate::state;

/// The surroundings of the recorder.
pub trait Host: 'static {
    /// Returns the nanoseconds since the recording began.
    fn now_ns() -> u64;

    /// Returns how long one call of [`Self::now_ns`] takes.
    fn read_cost_ns() -> u64;

    /// Closes the frames of the ticks (10 ms intervals) that ended by `now_ns`.
    fn close_due_ticks(now_ns: u64);

    /// Moves records between nodes if that is due. It is only called on a thread that may call MPI.
    fn progress_if_due(now_ns: u64);

    /// Runs as an MPI call begins at `now_ns`, and may end a step there. It runs for every recorded call only after
    /// [`state::watch_every_call`].
    fn begin_mpi_call(function: &MpiFunction, caller: Caller, now_ns: u64);

    /// Has the cutter make a [cut](crate::frames::FrameCutter::cut_for_trace), as the first call of a trace begins.
    fn cut_for_trace(now_ns: u64);

    /// Returns the time, after closing the ticks that ended before it. Counters may then be changed at that time
    /// without the change falling into an earlier tick's frame.
    #[inline(always)]
    fn now_after_closing_ticks() -> u64 {
        let now_ns = Self::now_ns();
        Self::close_ticks_if_due(now_ns);
        now_ns
    }

    /// Closes the ticks that ended by `now_ns`, if there are any.
    #[inline(always)]
    fn close_ticks_if_due(now_ns: u64) {
        if state::tick_is_due(now_ns) {
            Self::close_due_ticks(now_ns);
        }
    }
}
