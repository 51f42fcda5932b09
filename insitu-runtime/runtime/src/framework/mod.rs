//! The interface for the adapters of frameworks such as Kokkos, OpenMP and PerfStubs.
//!
//! They record a framework's kernels and timers as tasks (named, timed regions). Every function here is harmless
//! outside a recording.

mod naming;
pub mod team;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::limits::{METADATA_BYTES, METADATA_KEYS};
use rankscope_recorder::collectors::process_counters;
pub use rankscope_recorder::collectors::process_counters::count_bytes;
use rankscope_recorder::guard::{catch_panic, lock};
use rankscope_recorder::host::Host;
use rankscope_recorder::patch::NO_PATCH;
pub use rankscope_recorder::pthread_local::PthreadLocal;
pub use rankscope_recorder::state::is_forked_child;
use rankscope_recorder::task::{Handle, Naming};
pub use rankscope_recorder::task::{Origin, is_wanted};
use rankscope_recorder::text::Text;
pub use rankscope_recorder::thread::unless_interrupting;
use rankscope_recorder::{state, task, thread};

pub use self::naming::{Label, call_at, function_at};
pub use crate::api::find_recorder;
use crate::api::{HookCall, send_safe};
use crate::host::Process;
use crate::lifecycle::start::EARLY_METADATA;
use crate::{auto_step, session, tree_progress};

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

/// Ends the step with this number, unless it has ended already, or a hook or `step-on` ends the steps.
pub fn step(number: i64) {
    static ENDED_HERE: AtomicU64 = AtomicU64::new(0);
    if !state::is_recording() || auto_step::is_on() || thread::current().is_in_mpi() {
        return;
    }
    catch_panic(|| {
        let (now_ns, mut done) = (Process::now_after_closing_ticks(), (0, 0));
        session::with(now_ns, |session| {
            session.record(|cutter| done = cutter.steps_done());
            let (steps, last_number) = done;
            if steps == ENDED_HERE.load(Relaxed) && (steps == 0 || number != last_number) {
                ENDED_HERE.store(steps + 1, Relaxed);
                session.step(now_ns, Some(number), None);
            }
        });
        tree_progress::from_hook(now_ns);
    });
}

/// Changes an amount of memory that a framework holds, which is recorded as the gauge `name`. It works before the
/// recording too, so that the amount is right from the start.
pub fn change_level(name: String, bytes: i64) {
    process_counters::change_level::<Process>(name, bytes);
}
