//! The task hooks, which are the hot ones. Outside a recording they are a load and a branch.

use crate::api::Text;
use crate::fault::catch_panic;
use crate::latch::SpinLockGuard;
pub use crate::record::handles::Handle;
use crate::record::handles::Origin;
use crate::record::lane::Lane;
use crate::record::thread::Thread;
use crate::record::{handles, thread};
pub use crate::session::{PHASE, is_recording};
use crate::{clock, fork, session};

/// A way to name a task.
pub trait Naming: Copy {
    #[doc(hidden)]
    fn handle(self, lane: &mut Lane) -> Handle;
}

impl Naming for Handle {
    #[inline(always)]
    fn handle(self, _: &mut Lane) -> Handle {
        self
    }
}

impl Naming for &Text<'_> {
    #[inline(always)]
    fn handle(self, lane: &mut Lane) -> Handle {
        lane.handle(self)
    }
}

/// Works at any time. A name always gives the same handle.
pub fn register(name: &Text<'_>) -> Handle {
    register_from(Origin::Hook, name)
}

pub(crate) fn register_from(origin: Origin, name: &Text<'_>) -> Handle {
    if fork::is_forked_child() {
        0
    } else {
        catch_panic(|| handles::register(&name.name(), origin)).unwrap_or(0)
    }
}

/// Returns the task's handle, or 0 if it has not begun.
#[inline(always)]
pub fn begin(task: impl Naming, patch: u64) -> Handle {
    if is_recording() { begin_recorded(task, patch) } else { 0 }
}

#[inline(always)]
pub fn end(task: impl Naming) {
    if is_recording() {
        end_recorded(task);
    }
}

// These two never unwind, and say so by their ABI, so that their callers can simply jump to them.

#[inline(never)]
extern "C" fn begin_recorded<N: Naming>(task: N, patch: u64) -> Handle {
    let begun = metered(
        #[inline(always)]
        |thread, mut lane| {
            let handle = task.handle(&mut lane);
            if let Some(admitted @ (_, is_timed)) = lane.admit(handle, patch) {
                if is_timed {
                    lane = charged(thread, lane);
                }
                lane.begin_task(handle, patch, admitted);
            }
            (lane, handle)
        },
    );
    begun.unwrap_or(0)
}

#[inline(never)]
extern "C" fn end_recorded<N: Naming>(task: N) {
    metered(
        #[inline(always)]
        |thread, mut lane| {
            let handle = task.handle(&mut lane);
            if lane.end_is_timed(handle) {
                lane = charged(thread, lane);
            }
            lane.end_task(handle);
            (lane, ())
        },
    );
}

type Locked = SpinLockGuard<'static, Lane>;

/// Runs a hook on the calling thread's lane, and now and then measures what that costs.
#[inline(always)]
pub(crate) fn metered<T>(hook: impl FnOnce(&'static Thread, Locked) -> (Locked, T)) -> Option<T> {
    catch_panic(
        #[inline(always)]
        || {
            let thread = thread::own();
            let mut lane = thread.lock();
            let started_ns = lane.meter.start();
            let (mut lane, answer) = hook(thread, lane);
            if let Some(started_ns) = started_ns {
                lane.stop_meter(started_ns);
            }
            answer
        },
    )
}

/// Charges the lane up to now, once the ticks before that are closed.
#[inline(always)]
pub(crate) fn charged(thread: &'static Thread, mut lane: Locked) -> Locked {
    let now_ns = clock::now_ns();
    // In a callback from MPI, the session may be held by the very call that runs it.
    if session::tick_is_due(now_ns) && !thread.is_in_mpi() {
        std::hint::cold_path();
        drop(lane);
        session::settle(now_ns);
        lane = thread.lock();
    }
    thread.charge(&mut lane, now_ns);
    lane
}
