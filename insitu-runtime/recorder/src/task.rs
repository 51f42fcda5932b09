//! The hooks that begin and end tasks, which are the most frequent hooks.
//!
//! A task is a named, timed region of the program. Tasks nest, and may be placed on a patch (a box of the
//! simulation's domain). Outside a recording, a hook costs one load and one branch.

use rankscope_config::overhead::TaskFilter;
use rankscope_model::gauge::Gauge;

use crate::guard::catch_panic;
use crate::host::Host;
use crate::state::is_recording;
pub use crate::task_handles::{Handle, Origin, register as register_name};
use crate::text::Text;
use crate::thread::recorder::ThreadRecorder;
use crate::thread::task_tree::TASK_FILTER;
use crate::{state, task_handles, thread};

/// Something that identifies a task: its name, or a handle that was registered for the name.
pub trait Naming: Copy {
    /// Returns the task's handle, using the calling thread's cache of names.
    fn handle(self, recorder: &mut ThreadRecorder) -> Handle;
}

impl Naming for Handle {
    #[inline(always)]
    fn handle(self, _: &mut ThreadRecorder) -> Handle {
        self
    }
}

impl Naming for &Text<'_> {
    #[inline(always)]
    fn handle(self, recorder: &mut ThreadRecorder) -> Handle {
        recorder.handle(self)
    }
}

/// Returns the handle for a task name, which is always the same. It works before the recording too.
pub fn register(name: &Text<'_>) -> Handle {
    register_from(Origin::Hook, name)
}

/// Returns the handle for a name from this `origin`, or 0 in a forked child or after a panic.
pub fn register_from(origin: Origin, name: &Text<'_>) -> Handle {
    if state::is_forked_child() {
        0
    } else {
        catch_panic(|| task_handles::register(&name.name(), origin)).unwrap_or(0)
    }
}

/// Returns the handle for a task, from the calling thread's cache. It works before the recording too. Returns 0 in
/// a forked child or after a panic.
pub fn cached_handle(task: impl Naming) -> Handle {
    let find = || Some(task.handle(&mut *thread::current().recorder()?));
    if state::is_forked_child() { 0 } else { catch_panic(find).flatten().unwrap_or(0) }
}

/// Begins a task on `patch`, which may be `NO_PATCH`. Returns the task's handle, or 0 if it has not begun.
#[inline(always)]
pub fn begin<H: Host>(task: impl Naming, patch: u64) -> Handle {
    if is_recording() { begin_recorded::<H, _>(task, patch) } else { 0 }
}

/// Ends a task of the calling thread, along with any that were left open inside it.
#[inline(always)]
pub fn end<H: Host>(task: impl Naming) {
    if is_recording() {
        end_recorded::<H, _>(task);
    }
}

// The next two functions never unwind. Their C ABI says so, which lets their callers jump to them.

#[inline(never)]
extern "C" fn begin_recorded<H: Host, N: Naming>(task: N, patch: u64) -> Handle {
    let begun = with_recorder::<H, _>(
        #[inline(always)]
        |recorder| {
            let handle = task.handle(recorder);
            if let Some(admitted @ (_, is_timed)) = recorder.admit(handle, patch) {
                recorder.change_tasks(
                    time_if::<H>(is_timed),
                    #[inline(always)]
                    |recorder| recorder.begin_task(handle, patch, admitted),
                );
            }
            handle
        },
    );
    begun.unwrap_or(0)
}

#[inline(never)]
extern "C" fn end_recorded<H: Host, N: Naming>(task: N) {
    with_recorder::<H, _>(
        #[inline(always)]
        |recorder| {
            let handle = task.handle(recorder);
            recorder.change_tasks(
                time_if::<H>(recorder.end_is_timed(handle)),
                #[inline(always)]
                |recorder| recorder.end_task(handle),
            );
        },
    );
}

/// Runs a hook on the calling thread's counters, and measures the cost of a sample of the hooks. Returns `None` if
/// the hook panics, or if a signal handler calls it in the middle of another.
#[inline(always)]
pub(crate) fn with_recorder<H: Host, T>(hook: impl FnOnce(&mut ThreadRecorder) -> T) -> Option<T> {
    catch_panic(
        #[inline(always)]
        || {
            let mut recorder = thread::current().recorder()?;
            let started_ns = recorder.overhead.start::<H>();
            let answer = hook(&mut recorder);
            if let Some(started_ns) = started_ns {
                recorder.finish_overhead_sample::<H>(started_ns);
            }
            Some(answer)
        },
    )?
}

/// Returns the time for a change of tasks that `is_timed`, after closing the 10 ms ticks that have ended.
#[inline(always)]
pub(crate) fn time_if<H: Host>(is_timed: bool) -> Option<u64> {
    if is_timed { Some(H::now_after_closing_ticks()) } else { None }
}

/// Adds a duration that the application measured itself, as a child of the calling thread's open task.
pub fn report_duration<H: Host>(name: &Text<'_>, patch: u64, ns: u64) {
    with_recorder::<H, _>(|recorder| {
        let handle = recorder.handle(name);
        recorder.report_duration(handle, patch, ns);
    });
}

/// Adds a sample of one of the application's metrics. A null `unit` stands for no unit.
pub fn sample_metric<H: Host>(name: &Text<'_>, unit: &Text<'_>, patch: u64, sample: Gauge) {
    with_recorder::<H, _>(|recorder| {
        let unit = unit.get().map(|_| unit.name()).unwrap_or_default();
        recorder.sample(&name.name(), &unit, patch, sample);
    });
}

/// Sets which tasks are recorded, and the overhead budget. Only the first call has an effect.
pub fn set_filter(filter: TaskFilter) {
    TASK_FILTER.get_or_init(|| filter);
}

/// Whether the job's `include` and `exclude` patterns let tasks of this name be recorded.
pub fn is_wanted(name: &str) -> bool {
    TASK_FILTER.get().is_none_or(|filter| filter.records(name))
}
