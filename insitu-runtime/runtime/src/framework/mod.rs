//! The interface for the adapters of frameworks such as Kokkos, OpenMP and PerfStubs.
//!
//! They record a framework's kernels and timers as tasks (named, timed regions). Every function here is harmless
//! outside a recording.

pub mod task_graph;
pub mod team;

use rankscope_model::limits::{METADATA_BYTES, METADATA_KEYS};
use rankscope_recorder::collectors::process_counters;
pub use rankscope_recorder::collectors::process_counters::count_bytes;
use rankscope_recorder::guard::{catch_panic, lock};
use rankscope_recorder::patch::NO_PATCH;
pub use rankscope_recorder::pthread_local::PthreadLocal;
pub use rankscope_recorder::state::is_forked_child;
use rankscope_recorder::task::{Handle, Naming};
pub use rankscope_recorder::task::{Origin, is_wanted};
use rankscope_recorder::text::Text;
pub use rankscope_recorder::thread::unless_interrupting;
use rankscope_recorder::{state, task};

pub use crate::api::find_recorder;
use crate::api::{HookCall, send_safe};
pub use crate::gpu::ranges;
use crate::host::Process;
use crate::lifecycle::start::EARLY_METADATA;
pub use crate::simulation_codes::end_step_once as step;
pub use crate::task_names::{Label, call_at, function_at};

/// Returns the handle for a task name, or 0 in a forked child.
pub fn register(name: &str, origin: Origin) -> Handle {
    task::register_from(origin, &name.into())
}

/// Returns the handle for a label that is used again and again, from the thread's cache. It works at any time.
pub fn handle(label: Label<'_>) -> Handle {
    task::cached_handle(label)
}

/// Begins a task, and returns the handle to pass to [`end`]. That is 0 if the task has not begun.
#[inline(always)]
pub fn begin(task: impl Naming) -> Handle {
    task::begin::<Process>(task, NO_PATCH)
}

/// Ends the task that [`begin`] returned, unless that is 0.
#[inline(always)]
pub fn end(begun: Handle) {
    if begun != 0 {
        task::end::<Process>(begun);
    }
}

/// Notes a fact about the run. Unlike the metadata hook, it keeps facts from before the recording starts.
pub fn metadata(key: Text<'_>, value: Text<'_>) {
    if !state::is_unstarted() {
        send_safe(HookCall::Metadata { key, value });
    } else if let mut early = lock(&EARLY_METADATA)
        && early.len() <= METADATA_KEYS
    {
        catch_panic(|| early.insert(key.name().into(), value.within(METADATA_BYTES).into()));
    }
}

/// Changes an amount of memory that a framework holds, which is recorded as the gauge `name`. It works before the
/// recording too, so that the amount is right from the start.
pub fn change_level(name: String, bytes: i64) {
    process_counters::change_level::<Process>(name, bytes);
}
