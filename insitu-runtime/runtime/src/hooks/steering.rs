//! The hooks by which a run is paused and changed from outside.

use std::ops::RangeInclusive;

use crate::api::{SteerCall, send_steer};

/// Lets the run be steered here, and returns when it is not paused. Collective over the recording's ranks,
/// so call it as you would an MPI collective; usually just after [`step`](super::step).
pub fn steer() {
    // SAFETY: as for the calls of rsmpi, which leaves the thread level to the application.
    unsafe { send_steer(SteerCall::Hook) }
}

fn ask(call: SteerCall<'_>) {
    // SAFETY: only the hook itself has conditions.
    unsafe { send_steer(call) }
}

/// Offers a variable, and updates it if it was set at a [`steer`] since the last call. HookCall it after each.
pub fn steer_integer(name: &str, value: &mut i64, range: RangeInclusive<i64>) {
    ask(SteerCall::Integer { name: name.into(), value, min: *range.start(), max: *range.end() });
}

/// As [`steer_integer`], for a real number.
pub fn steer_real(name: &str, value: &mut f64, range: RangeInclusive<f64>) {
    ask(SteerCall::Real { name: name.into(), value, min: *range.start(), max: *range.end() });
}

/// As [`steer_integer`], for a flag.
pub fn steer_flag(name: &str, value: &mut bool) {
    ask(SteerCall::Flag { name: name.into(), value });
}

/// Offers a command, and says whether it was ordered at a [`steer`] since the last call.
#[must_use = "the command is given only once"]
pub fn steer_command(name: &str) -> bool {
    let mut is_due = false;
    ask(SteerCall::Command { name: name.into(), is_due: &mut is_due });
    is_due
}
