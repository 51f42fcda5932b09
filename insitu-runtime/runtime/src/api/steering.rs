//! The steering hooks as calls to the process's one recorder. Their layout is frozen, as that of
//! [`crate::api::HookCall`] is.

use rankscope_model::steering::Setting;
use rankscope_model::text::printable;
use rankscope_recorder::guard::{catch_panic, warn};
use rankscope_recorder::text::Text;
use rankscope_recorder::{state, thread};

use crate::api::calls::SteerCall;
use crate::steering;
use crate::steering::Value;

/// Makes a call on this copy of the recorder. A rank that has stopped recording still takes part, or it
/// would part ways with the others.
///
/// # Safety
/// As for [`send`].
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
        // SAFETY: as the caller promises.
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

/// A name as a user can type it.
fn tidy(name: &Text<'_>) -> String {
    printable(name.name().trim())
}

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
