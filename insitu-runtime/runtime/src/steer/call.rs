//! The steering hooks as calls to the process's one recorder. Their layout is frozen, as that of
//! [`crate::api::HookCall`] is.

use rankscope_model::steering::Setting;
use rankscope_model::text::printable;

use super::decree::Value;
use crate::api::Text;
use crate::fault::{catch_panic, warn};
use crate::record::thread;
use crate::{loader, session};

#[repr(C, u32)]
pub enum SteerCall<'a> {
    Hook,
    Integer { name: Text<'a>, value: &'a mut i64, min: i64, max: i64 },
    Real { name: Text<'a>, value: &'a mut f64, min: f64, max: f64 },
    Flag { name: Text<'a>, value: &'a mut bool },
    Command { name: Text<'a>, is_due: &'a mut bool },
}

pub type SteerEntry = unsafe extern "C" fn(&mut SteerCall<'_>);

/// Makes a call on the process's one recorder. A library from before steering ignores it.
///
/// # Safety
/// For [`SteerCall::Hook`], this thread may call MPI.
pub unsafe fn send(mut call: SteerCall<'_>) {
    if let Some(entry) = *loader::STEER_ENTRY {
        // SAFETY: as the caller promises.
        unsafe { entry(&mut call) }
    }
}

/// Makes a call on this copy of the recorder. A rank that has stopped recording still takes part, or it
/// would part ways with the others.
///
/// # Safety
/// As for [`send`].
pub unsafe extern "C" fn perform(call: &mut SteerCall<'_>) {
    if thread::own().is_in_mpi() {
        return warn("steer callback", || {
            "a steering hook was called inside an MPI call; it is ignored".into()
        });
    }
    if !session::is_live() && !session::is_unstarted() {
        return;
    }
    catch_panic(|| match call {
        // SAFETY: as the caller promises.
        SteerCall::Hook => unsafe { super::hook() },
        &mut SteerCall::Integer { ref name, ref mut value, min, max } => {
            let name = tidy(name);
            if let Some(Value::Integer(new)) = super::take_change(&name, Value::Integer(0)) {
                **value = new;
            }
            offer_within(&name, Setting::Integer { value: **value, min, max }, min <= max);
        }
        &mut SteerCall::Real { ref name, ref mut value, min, max } => {
            let name = tidy(name);
            if let Some(Value::Real(new)) = super::take_change(&name, Value::Real(0.0)) {
                **value = new;
            }
            let is_sound = min <= max && min.is_finite() && max.is_finite();
            offer_within(&name, Setting::Real { value: **value, min, max }, is_sound);
        }
        SteerCall::Flag { name, value } => {
            let name = tidy(name);
            if let Some(Value::Flag(new)) = super::take_change(&name, Value::Flag(false)) {
                **value = new;
            }
            super::offer(&name, Some(Setting::Flag { value: **value }));
        }
        SteerCall::Command { name, is_due } => {
            let name = tidy(name);
            **is_due = super::take_change(&name, Value::Command).is_some();
            super::offer(&name, None);
        }
    });
}

/// A name as a user can type it.
fn tidy(name: &Text<'_>) -> String {
    printable(name.name().trim())
}

fn offer_within(name: &str, setting: Setting, range_is_sound: bool) {
    if range_is_sound {
        super::offer(name, Some(setting));
    } else {
        warn("range", || {
            format!(
                "“{name}” is left out: it takes {}, but a range must be finite and in order",
                setting.describe_range()
            )
        });
    }
}
