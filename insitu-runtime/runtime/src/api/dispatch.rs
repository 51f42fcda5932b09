//! Runs hook calls on this copy of the recorder. It checks their arguments, and passes them to the calling thread's
//! counters or to the session (the state of this rank's recording).
//!
//! A *task* is a named, timed region of the program, and a *patch* is a box of its simulation domain.

use std::sync::OnceLock;

use mpi::ffi::MPI_Comm;
use rankscope_model::gauge::Gauge;
use rankscope_model::limits::METADATA_BYTES;
use rankscope_model::steps::StepSource;
use rankscope_recorder::guard::{catch_panic, lock, warn};
use rankscope_recorder::host::Host;
use rankscope_recorder::{state, thread};

use super::calls::{HookCall, TaskCall};
use crate::host::Process;
use crate::lifecycle::start;
use crate::lifecycle::start::PENDING_SETTINGS;
use crate::{auto_step, clock, session, simulation_codes, steering, task, tree_progress};

/// Runs a call about a task handle on this copy of the recorder, and returns its result.
pub extern "C" fn perform_task(call: &TaskCall<'_>) -> u64 {
    match call {
        TaskCall::Register { name } => task::register(name).into(),
        &TaskCall::Begin { handle, patch } => task::begin(handle, patch).into(),
    }
}

/// Runs a call on this copy of the recorder, and returns its result.
///
/// # Safety
/// For [`HookCall::Init`], `comm` is a communicator or null, and this thread may call MPI.
pub unsafe extern "C" fn perform(call: &HookCall<'_>) -> u64 {
    match call {
        HookCall::BeginTask { name, patch } => return task::begin(name, *patch).into(),
        HookCall::EndTask { name } => task::end(name),
        &HookCall::CloseTask { token } => task::end(token as task::Handle),
        HookCall::Setting { .. } | HookCall::Init { .. } => {
            // SAFETY: `perform_other` needs a valid `comm` for `Init`, which this function requires too.
            unsafe { perform_other(call) }
        }
        // SAFETY: the call is not `Init`, which is the only one with conditions.
        _ if state::is_recording() => unsafe { perform_other(call) },
        _ => {}
    }
    0
}

/// Runs the less frequent calls, out of line so that the task hooks stay small.
///
/// # Safety
/// For [`HookCall::Init`], `comm` is a communicator or null, and this thread may call MPI.
#[inline(never)]
unsafe fn perform_other(call: &HookCall<'_>) {
    catch_panic(|| {
        match call {
            HookCall::Setting { name, value } if state::is_unstarted() => {
                lock(&PENDING_SETTINGS)
                    .settings
                    .push((name.name().into(), value.within(METADATA_BYTES).into()));
            }
            // SAFETY: this function requires a valid or null `comm`, and a thread that may call MPI.
            &HookCall::Init { comm } => unsafe { init(comm) },
            _ if !state::is_recording() => {}
            _ if !thread::current().is_in_mpi() => record(call, clock::now_ns()),
            // A step, a layout or the end of the recording has no meaning in the middle of an MPI call.
            HookCall::Duration { .. } | HookCall::Metric { .. } => record(call, clock::now_ns()),
            _ => warn("callback", || {
                "a hook other than a task or a metric was called inside an MPI call; it is ignored".into()
            }),
        }
    });
}

/// A function that runs its argument once MPI's functions can be called, or else warns that they cannot.
pub type InitPreparation = fn(&mut dyn FnMut());

static INIT_PREPARATION: OnceLock<InitPreparation> = OnceLock::new();

/// Sets what the init hook does first. The MPI wrappers set it, because they know the process's MPI library.
pub fn prepare_init_with(preparation: InitPreparation) {
    INIT_PREPARATION.get_or_init(|| preparation);
}

/// The init hook, on this copy of the recorder.
///
/// # Safety
/// `comm` is a communicator or null, and this thread may call MPI.
unsafe fn init(comm: MPI_Comm) {
    // SAFETY: this function requires a valid or null `comm`, and a thread that may call MPI.
    let mut start = || unsafe {
        steering::note_init(comm);
        start::start(comm);
    };
    // The program gives its own steps and patches.
    simulation_codes::turn_off();
    INIT_PREPARATION.get().inspect(|prepare| prepare(&mut start));
}

fn step(now_ns: u64, number: Option<i64>, physical_time: Option<f64>) {
    auto_step::disable_for_step_hook();
    session::with(now_ns, |session| session.step(StepSource::Hook, now_ns, number, physical_time));
    tree_progress::from_hook(now_ns);
}

/// Records a call that was made at `now_ns`, during a recording.
fn record(call: &HookCall<'_>, now_ns: u64) {
    let close_due_ticks = || Process::close_ticks_if_due(now_ns);
    match call {
        HookCall::Setting { .. } | HookCall::Init { .. } => {}
        HookCall::BeginTask { .. } | HookCall::EndTask { .. } | HookCall::CloseTask { .. } => {}
        HookCall::Finalize => session::with(now_ns, |session| session.finish(now_ns)),
        HookCall::Step => step(now_ns, None, None),
        &HookCall::StepAt { number, time } => {
            step(now_ns, (number != i64::MIN).then_some(number), time.is_finite().then_some(time));
        }
        HookCall::Duration { name, patch, seconds } if (0.0..1e9).contains(seconds) => {
            close_due_ticks();
            rankscope_recorder::task::report_duration::<Process>(
                name,
                *patch,
                (seconds * 1e9).round() as u64,
            );
        }
        HookCall::Duration { name, seconds, .. } => {
            let name = name.name();
            warn("duration", || format!("a duration of {seconds} s for “{name}” is left out"));
        }
        HookCall::Patches { patches } => {
            let patches = patches.get().unwrap_or_default();
            session::with(now_ns, |session| session.record(|cutter| cutter.set_patches(patches, now_ns)));
        }
        HookCall::Metric { name, unit, patch, value } if value.is_finite() => {
            close_due_ticks();
            rankscope_recorder::task::sample_metric::<Process>(
                name,
                unit,
                *patch,
                Gauge::from_sample(*value, now_ns),
            );
        }
        HookCall::Metric { name, value, .. } => {
            let name = name.name();
            warn("metric", || {
                format!("metric “{name}” was {value}; values that are not finite are left out")
            });
        }
        HookCall::Metadata { key, value } => {
            session::with(now_ns, |session| {
                session.notes.set_metadata(&key.name(), &value.within(METADATA_BYTES))
            });
        }
        HookCall::Snapshot { name } => {
            session::with(now_ns, |session| session.snapshot(&name.name(), now_ns))
        }
    }
}
