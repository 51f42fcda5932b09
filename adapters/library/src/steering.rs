//! The C hooks for steering, which lets a user pause a run, change its variables and issue commands to it.
//!
//! `rankscope.h` is generated from this file, and the hooks' doc comments become its comments. So they have no `#
//! Safety` sections. Every string is null or a C string, and every other pointer is null or points to a variable.

use std::ffi::{c_char, c_int};

use rankscope_runtime::api::{SteerCall, send_steer};

use crate::hooks::text;

/// Applies steering changes, and blocks while the run is paused. It is collective over the recorded ranks, so call
/// it as you would an MPI collective, usually just after rankscope_step.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_steer() {
    // SAFETY: this hook is collective, so every recorded rank calls it on a thread that may call MPI.
    unsafe { send_steer(SteerCall::Hook) }
}

/// Declares a steerable integer, with a range from `min` to `max` inclusive. If a rankscope_steer has changed it
/// since the last call, it stores the new value. Call it after each rankscope_steer. The pointer is not kept.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_steer_integer(name: *const c_char, value: *mut i64, min: i64, max: i64) {
    // SAFETY: `name` is null or a C string, and `value` is null or points to a variable. This call does not use MPI.
    unsafe {
        if let Some(value) = value.as_mut() {
            send_steer(SteerCall::Integer { name: text(name), value, min, max });
        }
    }
}

/// Does the same as rankscope_steer_integer, for a real number.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_steer_real(name: *const c_char, value: *mut f64, min: f64, max: f64) {
    // SAFETY: `name` is null or a C string, and `value` is null or points to a variable. This call does not use MPI.
    unsafe {
        if let Some(value) = value.as_mut() {
            send_steer(SteerCall::Real { name: text(name), value, min, max });
        }
    }
}

/// Does the same as rankscope_steer_integer, for a flag. A changed flag is set to 0 or 1.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_steer_flag(name: *const c_char, value: *mut c_int) {
    // SAFETY: `name` is null or a C string, and `value` is null or points to a variable. This call does not use MPI.
    unsafe {
        if let Some(value) = value.as_mut() {
            let mut flag = *value != 0;
            send_steer(SteerCall::Flag { name: text(name), value: &mut flag });
            if flag != (*value != 0) {
                *value = flag.into();
            }
        }
    }
}

/// Declares a command. Returns 1 if the user has issued it at a rankscope_steer since the last call, and otherwise
/// 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_steer_command(name: *const c_char) -> c_int {
    let mut is_due = false;
    // SAFETY: `name` is null or a C string. This call does not use MPI.
    unsafe { send_steer(SteerCall::Command { name: text(name), is_due: &mut is_due }) };
    is_due.into()
}
