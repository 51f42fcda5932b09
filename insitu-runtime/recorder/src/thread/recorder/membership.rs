//! What a thread does to work in a team, which is the set of threads that run one parallel region for a leading
//! thread.
//!
//! A *task* is a named, timed region of the program.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::limits::TASK_DEPTH;
use rankscope_model::symbols::SymbolId;

use super::ThreadRecorder;
use crate::guard::lock;
use crate::patch::NO_PATCH;
use crate::task_handles::Handle;
use crate::thread::team::Team;

impl ThreadRecorder {
    /// Creates a team that works inside this thread's innermost task, if it is in a task.
    #[inline]
    pub(crate) fn team(&self) -> Option<Team> {
        let (task, is_timed) = (self.innermost.task, self.innermost.is_timed);
        (task != SymbolId::NONE).then(|| Team { task, is_timed, ended_ns: u64::MAX.into() })
    }

    /// Enters the team's task as number `worker`. It is a change of tasks, which is timed if the team is.
    pub(crate) fn join(&mut self, team: &Arc<Team>, worker: u32) {
        if self.outer.len() < TASK_DEPTH {
            self.thread.number(worker);
            *lock(&self.thread.team) = Some(team.clone());
            self.thread.is_in_team.store(true, Relaxed);
            self.team = Some((team.clone(), self.outer.len()));
            let index = self.tasks.team_node(team.task);
            self.begin_task(0, NO_PATCH, (index, team.is_timed));
        }
    }

    /// Leaves the team if it had ended by `now_ns`. The team's task gets the time only up to that end.
    #[inline]
    pub(crate) fn leave_team(&mut self, now_ns: u64) {
        if let Some((team, depth)) = self.team.take_if(|(team, _)| team.ended_ns.load(Relaxed) <= now_ns) {
            self.change_tasks(Some(team.ended_ns.load(Relaxed)), |own| {
                own.thread.is_in_team.store(false, Relaxed);
                own.innermost = own.outer.drain(depth.min(own.outer.len())..).next().unwrap_or(own.innermost);
            });
        }
    }

    #[inline]
    pub(crate) fn innermost_is_timed(&self) -> bool {
        self.innermost.is_timed
    }

    #[inline]
    pub(crate) fn innermost_is(&self, handle: Handle) -> bool {
        self.innermost.handle == handle
    }

    /// Marks the task that has just begun as a wait, which shows only in this thread's rows. In the rank's table,
    /// a leader's wait counts for the task around it, and a worker's wait does not count.
    #[inline]
    pub(crate) fn note_wait(&mut self) {
        if let Some(around) = self.outer.last().filter(|around| around.index != self.innermost.index) {
            let rank_task = if self.team.is_some() { SymbolId::NONE } else { around.task };
            self.tasks.nodes[self.innermost.index as usize].counters.rank_task.store(rank_task.0, Relaxed);
        }
    }
}
