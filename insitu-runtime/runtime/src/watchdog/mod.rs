//! A rank that is blocked in MPI runs none of our code, so each has a thread that watches it, and posts its
//! posture on the board once it has stood still for long. That thread never calls MPI.

mod answer;
mod look;
mod parked;
pub mod tallies;
mod threads;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use rankscope_format::stall_file::{StallEntry, StallFile};
use rankscope_model::machine::Placement;
use rankscope_model::stall::RankWaitState;

use self::answer::Answer;
use self::look::Pulse;
pub use self::look::{BlockedArgs, Explain, set_collective_history_source, set_point_to_point_source};
pub use self::parked::{note_mpi_threads, threads_before_mpi_init};
use crate::affinity::{self, Mask};
use crate::clock;
use crate::fault::warn;
use crate::root::spawn_without_signals;

static WORLD_SIZE: AtomicU32 = AtomicU32::new(0);
static WORLD_RANK: AtomicU32 = AtomicU32::new(0);
static STEPS: AtomicU64 = AtomicU64::new(0);
static IS_HELD: AtomicBool = AtomicBool::new(false);
static IS_FINALIZING: AtomicBool = AtomicBool::new(false);

pub fn set_world_size(ranks: u32) {
    WORLD_SIZE.store(ranks, Relaxed);
}

/// For threads that may not ask MPI.
pub fn world_size() -> u32 {
    WORLD_SIZE.load(Relaxed)
}

/// For the watchdog's own thread.
pub fn world_rank() -> u32 {
    WORLD_RANK.load(Relaxed)
}

/// Under the session's lock.
pub fn note_step() {
    STEPS.store(STEPS.load(Relaxed) + 1, Relaxed);
}

/// A pause by steering is no stall.
pub fn set_held(is_held: bool) {
    IS_HELD.store(is_held, Relaxed);
}

/// From now on the rank sends nothing of the application's.
pub fn note_finalize() {
    IS_FINALIZING.store(true, Relaxed);
}

/// How long a watchdog, or the board's reader, sleeps between looks.
pub fn nap(patience: Duration) -> Duration {
    (patience / 8).min(Duration::from_secs(1))
}

pub struct Watchdog {
    pub board: StallFile,
    /// The rank's place in the recording.
    pub index: u32,
    pub placement: Placement,
    pub patience: Duration,
    pub ranks_cpus: Mask,
}

impl Watchdog {
    /// With `is_multiple`, another thread may call MPI while one is blocked in it.
    pub fn start(self, is_multiple: bool) {
        if let Err(error) = spawn_without_signals("rankscope-watch", move || self.watch(is_multiple)) {
            warn("watchdog", || format!("stalls go unseen, as no thread could be started: {error}"));
        }
    }

    fn watch(self, is_multiple: bool) {
        affinity::move_away_from(&self.ranks_cpus);
        WORLD_RANK.store(self.placement.rank, Relaxed);
        // Counted in naps, so that a job that is suspended meanwhile does not run out of it.
        let patience = self.patience.div_duration_f64(nap(self.patience)).ceil() as u64;
        let (mut pulse, mut still_naps, mut since_ns) = (Pulse::default(), 0, 0);
        let (mut seen, mut posted) = (None, None);
        let mut answer = Answer::default();
        loop {
            std::thread::sleep(nap(self.patience));
            let before = std::mem::replace(&mut pulse, Pulse::take());
            still_naps = if pulse.has_moved_since(&before) { 0 } else { still_naps + 1 };
            if still_naps == 0 {
                since_ns = clock::now_ns();
            }
            let look = || RankWaitState {
                rank: self.placement.rank,
                since_ns,
                ..look::posture(&pulse, &before, is_multiple)
            };
            let last_seen = std::mem::replace(&mut seen, (still_naps + 1 >= patience).then(look));
            let is_due = match &seen {
                None => true,
                // Its task may change all the time, and the file system is shared.
                Some(posture) if can_go_on(posture) => {
                    still_naps % patience == 0 || posted.as_ref().is_some_and(|posted| !can_go_on(posted))
                }
                // A look is no snapshot, so what may become a deadlock must be seen twice.
                Some(_) => seen == last_seen,
            };
            if seen != posted {
                answer = Answer::default();
                // Nobody could be told of a failure. The rank counts as unheard, and tries again.
                if is_due && self.post(seen.as_ref(), 0) {
                    posted.clone_from(&seen);
                }
            } else if let Some(posture) = seen.as_ref().filter(|&it| !can_go_on(it) && !pulse.is_finalizing) {
                answer.after_look(&self.board, patience, |round| self.post(Some(posture), round));
            }
            if pulse.is_finalizing && still_naps > patience {
                return;
            }
        }
    }

    /// Returns whether the page could be written.
    fn post(&self, posture: Option<&RankWaitState>, round: u64) -> bool {
        let page = posture.cloned().map(|posture| StallEntry {
            placement: self.placement.clone(),
            wait_state: posture,
            round,
        });
        self.board.write_entry(self.index, page).is_ok()
    }
}

fn can_go_on(posture: &RankWaitState) -> bool {
    posture.threads.iter().any(|thread| !thread.state.needs_others())
}
