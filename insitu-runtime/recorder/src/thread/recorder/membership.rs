//! What a thread's recorder does in a rank with several threads: it has its own rows in each frame, and it can
//! work in a team, which is the set of threads that run one parallel region for a leading thread.
//!
//! A *task* is a named, timed region of the program. A *frame* is what the rank did over a range of steps or of
//! time.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rankscope_model::frame::FrameData;
use rankscope_model::limits::TASK_DEPTH;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;

use super::ThreadRecorder;
use crate::guard::lock;
use crate::patch::NO_PATCH;
use crate::task_handles::Handle;
use crate::thread::team::Team;

/// The thread numbers that are in use. The main thread is number 0, and is not listed.
static NUMBERS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Takes the first free thread number from `wanted` on.
fn claim_number(wanted: u32) -> u32 {
    let mut taken = lock(&NUMBERS);
    (wanted.max(1)..=u32::MAX).find(|&number| taken.insert(number)).unwrap_or(u32::MAX)
}

impl ThreadRecorder {
    /// Whether any thread but the main one has had a task. If not, frames need no per-thread rows.
    pub(crate) fn other_threads_have_had_tasks() -> bool {
        !lock(&NUMBERS).is_empty()
    }

    /// Creates a team that works inside this thread's innermost task, if it is in a task.
    #[inline]
    pub(crate) fn team(&self) -> Option<Team> {
        let (task, is_timed) = (self.innermost.task, self.innermost.is_timed);
        (task != SymbolId::NONE).then(|| Team { task, is_timed, ended_ns: u64::MAX.into() })
    }

    /// Enters the team's task as number `worker`. If the team is timed, the time so far must have been attributed.
    pub(crate) fn join(&mut self, team: Arc<Team>, worker: u32) {
        if self.outer.len() < TASK_DEPTH {
            self.membership.number.get_or_insert_with(|| claim_number(worker));
            let (index, is_timed) = (self.tasks.team_node(team.task), team.is_timed);
            self.membership.team = Some((team, self.outer.len()));
            self.begin_task(0, NO_PATCH, (index, is_timed));
        }
    }

    /// Leaves the team if it had ended by `now_ns`. The team's task gets the time only up to that end.
    #[inline]
    pub(crate) fn leave_ended_team(&mut self, now_ns: u64) {
        let ended = self.membership.team.take_if(|(team, _)| team.ended_ns.load(Relaxed) <= now_ns);
        if let Some((team, depth)) = ended {
            self.attribute_time(team.ended_ns.load(Relaxed));
            if let Some(before) = self.outer.drain(depth.min(self.outer.len())..).next() {
                self.innermost = before;
            }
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
            let nodes = &mut self.tasks.nodes;
            let is_workers = self.membership.team.is_some();
            nodes[self.innermost.index as usize].rank_task =
                if is_workers { SymbolId::NONE } else { around.task };
        }
    }

    /// Adds this thread's own rows to the frame. Call it before [`Self::collect`], which resets the counts.
    pub(crate) fn collect_thread_rows(&mut self, into: &mut FrameData) {
        self.overhead.ask_for_cpu();
        let rows = self.tasks.uncollected();
        if rows.is_empty() {
            return;
        }
        let number =
            if self.is_main { 0 } else { *self.membership.number.get_or_insert_with(|| claim_number(1)) };
        for (task, time) in rows {
            into.thread_tasks.row((number, task)).merge(&time);
            if let Some(cpu) = self.overhead.cpu {
                into.thread_cpus.row((number, cpu)).merge(&time.total_ns());
            }
        }
    }
}
