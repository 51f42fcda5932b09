//! Records the parallel regions of a threading runtime such as OpenMP.
//!
//! A region is a task (a named, timed interval) of the thread that leads it, so the rank's tables have its wall
//! time. The workers of its team record their time only in their own per-thread rows.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use rankscope_model::symbols::OPENMP_WAIT_TASK;

use crate::host::Host;
use crate::patch::NO_PATCH;
use crate::task::{Handle, Origin, time_if, with_recorder};
pub use crate::thread::team::Team;
use crate::{state, task};

/// A time that is later than the end of any team that has ended. It is earlier than `u64::MAX`, which is the end
/// time of a team that still runs.
const BY_NOW: u64 = u64::MAX - 1;

/// The task for the time that a thread waits at a barrier or the like.
static WAITING: LazyLock<Handle> =
    LazyLock::new(|| task::register_from(Origin::Framework, &OPENMP_WAIT_TASK.into()));

/// A parallel region that the calling thread leads, until this is dropped.
pub struct Region<H: Host> {
    host: PhantomData<H>,
    /// The region's task, or 0 if it did not begin.
    begun: Handle,
    /// The team for the workers to [`join`], if the region is recorded.
    pub team: Option<Arc<Team>>,
}

impl<H: Host> Region<H> {
    /// Begins the region as the task `task` of the calling thread.
    pub fn begin(task: Handle) -> Self {
        let begun = task::begin::<H>(task, NO_PATCH);
        let team = with_recorder::<H, _>(|recorder| recorder.team().filter(|_| begun != 0));
        Self { host: PhantomData, begun, team: team.flatten().map(Arc::new) }
    }
}

impl<H: Host> Drop for Region<H> {
    fn drop(&mut self) {
        if self.begun != 0 {
            task::end::<H>(self.begun);
        }
        if let Some(team) = &self.team {
            team.ended_ns.store(if team.is_timed { H::now_ns() } else { 0 }, Relaxed);
        }
    }
}

/// Makes the calling thread worker number `index` of `team`, which is `None` for a region outside any task. It leaves
/// the team by itself after the region has ended.
pub fn join<H: Host>(team: Option<&Arc<Team>>, index: u32) {
    if state::is_recording() {
        with_recorder::<H, _>(|recorder| {
            recorder.leave_team(BY_NOW);
            if let Some(team) = team {
                recorder.change_tasks(time_if::<H>(team.is_timed), |recorder| recorder.join(team, index));
            }
        });
    }
}

/// Begins a wait, and returns whether it is recorded. A wait inside a task that is not timed is not recorded.
pub fn begin_wait<H: Host>() -> bool {
    if !state::is_recording() {
        return false;
    }
    let wait = *WAITING;
    let begun = with_recorder::<H, _>(|recorder| {
        let admitted = if recorder.innermost_is_timed() { recorder.admit(wait, NO_PATCH) } else { None };
        if let Some(admitted @ (_, is_timed)) = admitted {
            recorder.change_tasks(time_if::<H>(is_timed), |recorder| {
                recorder.begin_task(wait, NO_PATCH, admitted);
                recorder.note_wait();
            });
        }
        admitted.is_some()
    });
    begun == Some(true)
}

/// Ends the calling thread's wait, unless the end of its team has already done so.
pub fn end_wait<H: Host>() {
    if state::is_recording() {
        let still_waits = with_recorder::<H, _>(|recorder| {
            recorder.leave_team(BY_NOW);
            recorder.innermost_is(*WAITING)
        });
        if still_waits == Some(true) {
            task::end::<H>(*WAITING);
        }
    }
}
