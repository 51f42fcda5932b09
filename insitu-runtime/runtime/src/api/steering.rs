//! Runs steering calls on this copy of the recorder. Each call for a variable or a command first takes any change
//! that a user has made to it, and then offers it, so that viewers show its current value.

use rankscope_model::steering::Setting;
use rankscope_model::text::printable;
use rankscope_recorder::guard::{catch_panic, warn};
use rankscope_recorder::text::Text;
use rankscope_recorder::{state, thread};

use crate::api::calls::SteerCall;
use crate::steering;
use crate::steering::Value;

/// Runs a steering call. A rank that has stopped recording still takes part, because the hook is collective and
/// its variables must stay equal to the other ranks'.
///
/// # Safety
/// For [`SteerCall::Hook`], MPI's thread level allows this thread to call MPI now.
pub unsafe extern "C" fn perform_steer(call: &mut SteerCall<'_>) {
    if thread::current().is_in_mpi() {
        return warn("steer callback", || {
            "a steering hook was called inside an MPI call; it is ignored".into()
        });
    }
    if !state::is_live() && !state::is_unstarted() {
        return;
    }
    catch_panic(|| match call {
        // SAFETY: this function requires that this thread may call MPI.
        SteerCall::Hook => unsafe { steering::hook() },
        &mut SteerCall::Integer { ref name, ref mut value, min, max } => {
            let name = tidy(name);
            if let Some(Value::Integer(new)) = steering::take_change(&name, Value::Integer(0)) {
                **value = new;
            }
            offer_within(&name, Setting::Integer { value: **value, min, max }, min <= max);
        }
        &mut SteerCall::Real { ref name, ref mut value, min, max } => {
            let name = tidy(name);
            if let Some(Value::Real(new)) = steering::take_change(&name, Value::Real(0.0)) {
                **value = new;
            }
            let is_sound = min <= max && min.is_finite() && max.is_finite();
            offer_within(&name, Setting::Real { value: **value, min, max }, is_sound);
        }
        SteerCall::Flag { name, value } => {
            let name = tidy(name);
            if let Some(Value::Flag(new)) = steering::take_change(&name, Value::Flag(false)) {
                **value = new;
            }
            steering::offer(&name, Some(Setting::Flag { value: **value }));
        }
        SteerCall::Command { name, is_due } => {
            let name = tidy(name);
            **is_due = steering::take_change(&name, Value::Command).is_some();
            steering::offer(&name, None);
        }
    });
}

/// Returns a name without surrounding spaces or control characters, so that a user can type it.
fn tidy(name: &Text<'_>) -> String {
    printable(name.name().trim())
}

/// Offers a variable, or warns if its range is invalid.
fn offer_within(name: &str, setting: Setting, range_is_sound: bool) {
    if range_is_sound {
        steering::offer(name, Some(setting));
    } else {
        warn("range", || {
            format!(
                "“{name}” is left out: it takes {}, but a range must be finite and in order",
                setting.describe_range()
            )
        });
    }
}
