//! Reports ranks that stall, so that rank 0 can find deadlocks.
//!
//! Each rank has a watchdog thread, apart from its helper thread because a file system can hang. After the
//! *stall time* (the option `stall-seconds`) passes with no progress, the thread writes what the rank is waiting
//! for to the rank's entry in the *stall file*, which all ranks share. The thread never calls MPI.

mod confirmation;
mod idle_threads;
mod observe;
mod proc_threads;

use std::time::Duration;

use confirmation::Confirmer;
pub use idle_threads::{note_mpi_threads, threads_before_mpi_init};
use observe::ProgressCounters;
pub(crate) use observe::{note_finalize, set_paused};
pub use observe::{set_collective_history_source, set_point_to_point_source};
use rankscope_format::stall_file::{StallEntry, StallFile};
use rankscope_log::OrLog;
use rankscope_model::machine::Placement;
use rankscope_model::stall::RankWaitState;
use rankscope_recorder::guard::warn;

use crate::clock;
use crate::machine::affinity;
use crate::machine::affinity::Mask;
use crate::spawn::spawn_without_signals;
use crate::writer::stall_poll_interval;

pub(crate) struct Watchdog {
    pub(crate) stall_file: StallFile,
    /// This rank's number among the recorded ranks, which selects its entry in the stall file.
    pub(crate) index: u32,
    pub(crate) placement: Placement,
    pub(crate) stall_time: Duration,
    /// The CPUs that this node's ranks are bound to, which the thread avoids.
    pub(crate) ranks_cpus: Mask,
}

impl Watchdog {
    /// Starts the thread.
    pub(crate) fn start(self) {
        if let Err(error) = spawn_without_signals("rankscope-watch", move || self.watch()) {
            warn("threads", || {
                format!("stalls will not be detected, because no thread could be started: {error}")
            });
        }
    }

    fn watch(self) {
        affinity::move_away_from(&self.ranks_cpus);
        // The stall time is counted in polls, so that a job which is suspended meanwhile does not use it up.
        let timeout_polls =
            self.stall_time.div_duration_f64(stall_poll_interval(self.stall_time)).ceil() as u64;
        let (mut progress, mut idle_polls, mut since_ns) = (ProgressCounters::default(), 0, 0);
        let (mut seen, mut written) = (None, None);
        let mut confirmer = Confirmer::default();
        loop {
            std::thread::sleep(stall_poll_interval(self.stall_time));
            let before = std::mem::replace(&mut progress, ProgressCounters::take());
            idle_polls = if progress.has_advanced_since(&before) { 0 } else { idle_polls + 1 };
            if idle_polls == 0 {
                since_ns = clock::now_ns();
            }
            let observe = || RankWaitState {
                rank: self.placement.rank,
                since_ns,
                ..observe::wait_state(&progress, &before)
            };
            let last_seen = std::mem::replace(&mut seen, (idle_polls + 1 >= timeout_polls).then(observe));
            let is_due = match &seen {
                None => true,
                // A computing rank may change its task (the named region that it is in) all the time, so its entry
                // is rewritten only once per stall time, to spare the shared file system.
                Some(wait_state) if can_progress_alone(wait_state) => {
                    idle_polls % timeout_polls == 0
                        || written.as_ref().is_some_and(|written| !can_progress_alone(written))
                }
                // An observation is not atomic, so a state that may be part of a deadlock must be seen twice.
                Some(_) => seen == last_seen,
            };
            if seen != written {
                confirmer = Confirmer::default();
                // A blocked rank cannot send a warning. If the write fails, it is tried again at the next poll.
                if is_due && self.write_entry(seen.as_ref(), 0) {
                    written.clone_from(&seen);
                }
            } else if let Some(wait_state) =
                seen.as_ref().filter(|&it| !can_progress_alone(it) && !progress.is_finalizing)
            {
                confirmer.after_poll(&self.stall_file, timeout_polls, |round| {
                    self.write_entry(Some(wait_state), round)
                });
            }
            if progress.is_finalizing && idle_polls > timeout_polls {
                return;
            }
        }
    }

    /// Writes this rank's entry, or clears it if `wait_state` is `None`. Returns whether that worked.
    fn write_entry(&self, wait_state: Option<&RankWaitState>, round: u64) -> bool {
        let entry = wait_state.cloned().map(|wait_state| StallEntry {
            placement: self.placement.clone(),
            wait_state,
            round,
        });
        self.stall_file.write_entry(self.index, entry).or_log("write to the stall file").is_some()
    }
}

/// Whether some thread of the rank can continue without another rank's help.
fn can_progress_alone(wait_state: &RankWaitState) -> bool {
    wait_state.threads.iter().any(|thread| !thread.state.needs_others())
}
