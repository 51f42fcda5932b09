//! The C hooks for steering. `rankscope.h` is generated from this file, comments and all.
//!
//! Every string is null or a C string, and every other pointer is null or points to a value.

use std::ffi::{c_char, c_int};

use rankscope_runtime::api::{SteerCall, send_steer};

use crate::hooks::text;

/// Lets the run be steered here, and returns when it is not paused. Collective over the recording's ranks,
/// so call it as you would an MPI collective; usually just after rankscope_step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_steer() {
    // SAFETY: the application calls this as it would an MPI collective.
    unsafe { send_steer(SteerCall::Hook) }
}

/// Offers a variable with both ends of its range, and updates it if it was set at a rankscope_steer since
/// the last call. Call it after each. The pointer is not kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_steer_integer(name: *const c_char, value: *mut i64, min: i64, max: i64) {
    // SAFETY: a C string, and a value or null.
    unsafe {
        if let Some(value) = value.as_mut() {
            send_steer(SteerCall::Integer { name: text(name), value, min, max });
        }
    }
}

/// rankscope_steer_integer, for a real number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_steer_real(name: *const c_char, value: *mut f64, min: f64, max: f64) {
    // SAFETY: a C string, and a value or null.
    unsafe {
        if let Some(value) = value.as_mut() {
            send_steer(SteerCall::Real { name: text(name), value, min, max });
        }
    }
}

/// rankscope_steer_integer, for a flag. It is set to 0 or 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_steer_flag(name: *const c_char, value: *mut c_int) {
    // SAFETY: a C string, and a value or null.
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

/// Offers a command, and returns 1 if it was ordered at a rankscope_steer since the last call, else 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_steer_command(name: *const c_char) -> c_int {
    let mut is_due = false;
    // SAFETY: a C string.
    unsafe { send_steer(SteerCall::Command { name: text(name), is_due: &mut is_due }) };
    is_due.into()
}
