//! The task hooks, which are the hot ones. Outside a recording they are a load and a branch.

use rankscope_config::overhead::TaskFilter;
use rankscope_model::gauge::Gauge;

use crate::guard::catch_panic;
use crate::host::Host;
use crate::spin_lock::SpinLockGuard;
use crate::state::is_recording;
pub use crate::task_handles::{Handle, Origin, register as register_name};
use crate::text::Text;
use crate::thread::Thread;
use crate::thread::recorder::ThreadRecorder;
use crate::thread::task_tree::TASK_FILTER;
use crate::{state, task_handles, thread};

/// A way to name a task.
pub trait Naming: Copy {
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

/// Works at any time. A name always gives the same handle.
pub fn register(name: &Text<'_>) -> Handle {
    register_from(Origin::Hook, name)
}

pub fn register_from(origin: Origin, name: &Text<'_>) -> Handle {
    if state::is_forked_child() {
        0
    } else {
        catch_panic(|| task_handles::register(&name.name(), origin)).unwrap_or(0)
    }
}

/// Returns the task's handle, or 0 if it has not begun.
#[inline(always)]
pub fn begin<H: Host>(task: impl Naming, patch: u64) -> Handle {
    if is_recording() { begin_recorded::<H, _>(task, patch) } else { 0 }
}

#[inline(always)]
pub fn end<H: Host>(task: impl Naming) {
    if is_recording() {
        end_recorded::<H, _>(task);
    }
}

// These two never unwind, and say so by their ABI, so that their callers can simply jump to them.

#[inline(never)]
extern "C" fn begin_recorded<H: Host, N: Naming>(task: N, patch: u64) -> Handle {
    let begun = with_recorder::<H, _>(
        #[inline(always)]
        |thread, mut recorder| {
            let handle = task.handle(&mut recorder);
            if let Some(admitted @ (_, is_timed)) = recorder.admit(handle, patch) {
                if is_timed {
                    recorder = attribute_until_now::<H>(thread, recorder);
                }
                recorder.begin_task(handle, patch, admitted);
            }
            (recorder, handle)
        },
    );
    begun.unwrap_or(0)
}

#[inline(never)]
extern "C" fn end_recorded<H: Host, N: Naming>(task: N) {
    with_recorder::<H, _>(
        #[inline(always)]
        |thread, mut recorder| {
            let handle = task.handle(&mut recorder);
            if recorder.end_is_timed(handle) {
                recorder = attribute_until_now::<H>(thread, recorder);
            }
            recorder.end_task(handle);
            (recorder, ())
        },
    );
}

type Locked = SpinLockGuard<'static, ThreadRecorder>;

/// Runs a hook on the calling thread's lane, and now and then measures what that costs.
#[inline(always)]
pub(crate) fn with_recorder<H: Host, T>(
    hook: impl FnOnce(&'static Thread, Locked) -> (Locked, T),
) -> Option<T> {
    catch_panic(
        #[inline(always)]
        || {
            let thread = thread::current();
            let mut recorder = thread.lock();
            let started_ns = recorder.overhead.start::<H>();
            let (mut recorder, answer) = hook(thread, recorder);
            if let Some(started_ns) = started_ns {
                recorder.finish_overhead_sample::<H>(started_ns);
            }
            answer
        },
    )
}

/// Charges the lane up to now, once the ticks before that are closed.
#[inline(always)]
pub(crate) fn attribute_until_now<H: Host>(thread: &'static Thread, mut recorder: Locked) -> Locked {
    let now_ns = H::now_ns();
    // In a callback from MPI, the session may be held by the very call that runs it.
    if state::tick_is_due(now_ns) && !thread.is_in_mpi() {
        std::hint::cold_path();
        drop(recorder);
        H::close_due_ticks(now_ns);
        recorder = thread.lock();
    }
    thread.attribute_time(&mut recorder, now_ns);
    recorder
}

/// Adds a duration that the application measured itself, as a child of the calling thread's open task.
pub fn report_duration<H: Host>(name: &Text<'_>, patch: u64, ns: u64) {
    with_recorder::<H, _>(|_, mut recorder| {
        let handle = recorder.handle(name);
        recorder.report_duration(handle, patch, ns);
        (recorder, ())
    });
}

/// Adds a sample of one of the application's metrics. A null `unit` stands for no unit.
pub fn sample_metric<H: Host>(name: &Text<'_>, unit: &Text<'_>, patch: u64, sample: Gauge) {
    with_recorder::<H, _>(|_, mut recorder| {
        let unit = unit.get().map(|_| unit.name()).unwrap_or_default();
        recorder.sample(&name.name(), &unit, patch, sample);
        (recorder, ())
    });
}

/// Sets which tasks are recorded, and the overhead budget. Only the first call has an effect.
pub fn set_filter(filter: TaskFilter) {
    TASK_FILTER.get_or_init(|| filter);
}

/// Whether the job's patterns let tasks of this name be recorded.
pub fn is_wanted(name: &str) -> bool {
    TASK_FILTER.get().is_none_or(|thrift| thrift.records(name))
}
