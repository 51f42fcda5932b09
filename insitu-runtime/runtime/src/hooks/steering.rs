//! The Rust hooks that let a user pause a run and change its variables from outside.

use std::ops::RangeInclusive;
use std::sync::Once;

use rankscope_log::log;

use crate::api::{SteerCall, send_steer};
use crate::mpi_state::{mpi_is_running, thread_level_forbids_this_thread};

/// Lets the run be steered here, and returns when it is not paused. Collective over the recording's ranks,
/// so call it as you would an MPI collective; usually just after [`step`](super::step).
///
/// On a thread that MPI's thread level does not allow to call MPI, it warns and does nothing.
pub fn steer() {
    static WARNING: Once = Once::new();
    // SAFETY: the second call is made only while MPI is running.
    if mpi_is_running() && unsafe { thread_level_forbids_this_thread() } {
        return WARNING.call_once(|| {
            log("warning: the steer hook is ignored on a thread that may not call MPI; call it on the main thread")
        });
    }
    // SAFETY: the thread level allows this thread to call MPI, as was checked above. Under `MPI_THREAD_SERIALIZED` this
    // relies, as rsmpi's own calls do, on the application not to overlap two calls.
    unsafe { send_steer(SteerCall::Hook) }
}

fn ask(call: SteerCall<'_>) {
    // SAFETY: only `SteerCall::Hook` has conditions, and no caller in this file passes it.
    unsafe { send_steer(call) }
}

/// Offers a variable, and updates it if it was set at a [`steer`] since the last call. Call it after each
/// [`steer`].
pub fn steer_integer(name: &str, value: &mut i64, range: RangeInclusive<i64>) {
    ask(SteerCall::Integer { name: name.into(), value, min: *range.start(), max: *range.end() });
}

/// Offers and updates a real variable, as [`steer_integer`] does for an integer.
pub fn steer_real(name: &str, value: &mut f64, range: RangeInclusive<f64>) {
    ask(SteerCall::Real { name: name.into(), value, min: *range.start(), max: *range.end() });
}

/// Offers and updates a flag, as [`steer_integer`] does for an integer.
pub fn steer_flag(name: &str, value: &mut bool) {
    ask(SteerCall::Flag { name: name.into(), value });
}

/// Offers a command, and returns whether a user gave it at a [`steer`] since the last call.
#[must_use = "the command is given only once"]
pub fn steer_command(name: &str) -> bool {
    let mut is_due = false;
    ask(SteerCall::Command { name: name.into(), is_due: &mut is_due });
    is_due
}
