//! A lane as one of several: its own rows in a frame, and its part in a team that another thread leads.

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

/// Those of the threads other than the main one.
static NUMBERS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// The first free number from `wanted` on.
fn claim_number(wanted: u32) -> u32 {
    let mut taken = lock(&NUMBERS);
    (wanted.max(1)..=u32::MAX).find(|&number| taken.insert(number)).unwrap_or(u32::MAX)
}

impl ThreadRecorder {
    pub(crate) fn other_threads_have_had_tasks() -> bool {
        !lock(&NUMBERS).is_empty()
    }

    /// A team for the innermost task, if there is one.
    pub(crate) fn team(&self) -> Option<Team> {
        let (task, is_timed) = (self.innermost.task, self.innermost.is_timed);
        (task != SymbolId::NONE).then(|| Team { task, is_timed, ended_ns: u64::MAX.into() })
    }

    /// The lane must have been charged, if the team is timed.
    pub(crate) fn join(&mut self, team: Arc<Team>, worker: u32) {
        if self.outer.len() < TASK_DEPTH {
            self.membership.number.get_or_insert_with(|| claim_number(worker));
            let (index, is_timed) = (self.tasks.team_node(team.task), team.is_timed);
            self.membership.team = Some((team, self.outer.len()));
            self.begin_task(0, NO_PATCH, (index, is_timed));
        }
    }

    /// Leaves a team that had ended by `now_ns`, as of the moment when it did.
    pub(crate) fn leave_ended_team(&mut self, now_ns: u64) {
        let ended = self.membership.team.take_if(|(team, _)| team.ended_ns.load(Relaxed) <= now_ns);
        if let Some((team, depth)) = ended {
            self.attribute_time(team.ended_ns.load(Relaxed));
            if let Some(before) = self.outer.drain(depth.min(self.outer.len())..).next() {
                self.innermost = before;
            }
        }
    }

    pub(crate) fn innermost_is_timed(&self) -> bool {
        self.innermost.is_timed
    }

    pub(crate) fn innermost_is(&self, handle: Handle) -> bool {
        self.innermost.handle == handle
    }

    /// A wait is one thread's affair, so the rank has the one that has just begun as part of the task around it.
    pub(crate) fn note_wait(&mut self) {
        if let Some(around) = self.outer.last().filter(|around| around.index != self.innermost.index) {
            let nodes = &mut self.tasks.nodes;
            let is_workers = self.membership.team.is_some();
            nodes[self.innermost.index as usize].rank_task =
                if is_workers { SymbolId::NONE } else { around.task };
        }
    }

    /// Adds this thread's rows, before [`Self::collect`] adds them to the rank's.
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
