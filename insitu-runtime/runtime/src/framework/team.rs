//! Parallel regions. A region is a task of the thread that leads it, so the rank has its wall time; the workers'
//! time in it is theirs alone.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use rankscope_model::builtin::OPENMP_WAIT_TASK;

use super::{Origin, register};
use crate::api::NO_PATCH;
pub use crate::record::lane::Team;
use crate::task::{self, Handle, charged, metered};
use crate::{clock, session};

/// Later than the end of any team that has ended.
const BY_NOW: u64 = u64::MAX - 1;

static WAITING: LazyLock<Handle> = LazyLock::new(|| register(OPENMP_WAIT_TASK, Origin::Framework));

/// A region that the calling thread leads, until this is dropped.
pub struct Region {
    begun: Handle,
    pub team: Option<Arc<Team>>,
}

impl Region {
    pub fn begin(task: Handle) -> Self {
        let begun = super::begin(task);
        let team = metered(|_, lane| {
            let team = lane.team().filter(|_| begun != 0);
            (lane, team)
        });
        Self { begun, team: team.flatten().map(Arc::new) }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        super::end(self.begun);
        if let Some(team) = &self.team {
            team.ended_ns.store(if team.is_timed { clock::now_ns() } else { 0 }, Relaxed);
        }
    }
}

/// The calling thread starts work as number `index` of the team. It leaves by itself when the region ends.
pub fn join(team: &Arc<Team>, index: u32) {
    if session::is_recording() {
        metered(|thread, mut lane| {
            lane.leave_ended_team(BY_NOW);
            if team.is_timed {
                lane = charged(thread, lane);
            }
            lane.join(team.clone(), index);
            (lane, ())
        });
    }
}

/// Returns whether the wait is recorded. One inside a task that is not timed is not.
pub fn begin_wait() -> bool {
    if !session::is_recording() {
        return false;
    }
    let wait = *WAITING;
    let begun = metered(|thread, mut lane| {
        let admitted = if lane.innermost_is_timed() { lane.admit(wait, NO_PATCH) } else { None };
        if let Some(admitted @ (_, is_timed)) = admitted {
            if is_timed {
                lane = charged(thread, lane);
            }
            lane.begin_task(wait, NO_PATCH, admitted);
            lane.note_wait();
        }
        (lane, admitted.is_some())
    });
    begun == Some(true)
}

pub fn end_wait() {
    if session::is_recording() {
        let still_waits = metered(|_, mut lane| {
            lane.leave_ended_team(BY_NOW);
            let still_waits = lane.innermost_is(*WAITING);
            (lane, still_waits)
        });
        if still_waits == Some(true) {
            task::end(*WAITING);
        }
    }
}
