//! Reads the board on the writer's thread, and records a stall as it begins, changes and ends.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use rankscope_deadlock::Confirmation;
use rankscope_format::stall_file::StallFile;
use rankscope_format::{Segment, disk_full};
use rankscope_log::log;
use rankscope_model::communication::Members;
use rankscope_model::record::Record;
use rankscope_model::stall::Stall;

use crate::{clock, watchdog};

/// A change waits for this many looks, as the ranks post their pages a nap apart.
const SETTLING_LOOKS: u32 = 3;
/// Some file systems keep times in whole seconds, so a later page may leave the board's time as it was.
const TIME_GRAIN: Duration = Duration::from_secs(2);
/// A large board gets at most one part in so many of the writer's time.
const SHARE: u32 = 10;
/// A rank looks for a request to confirm its page at least once in the stall time. It gets this much longer.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub struct Sentry {
    pub board: StallFile,
    /// Whether the file could be made. `None` until the writer's thread has tried.
    has_file: Option<bool>,
    confirmation: Confirmation,
    own_rank: u32,
    ranks: u32,
    world: Members,
    nap: Duration,
    pub due: Instant,
    changed_at: Option<SystemTime>,
    /// The board is read until then.
    stirs_until: Option<Instant>,
    differing_looks: u32,
    /// That of the last look.
    cycle: Vec<u32>,
    /// What the recording says, without its time.
    told: Stall,
    /// It is told again whenever it has lasted twice as long.
    again_ns: u64,
    placed: HashSet<u32>,
}

impl Sentry {
    /// `None` if there is no `patience` to run out. It runs on the application's thread, so it leaves the making
    /// of the file to [`Self::work`].
    pub fn post(segment: &Segment, patience: Duration, own_rank: u32, ranks: u32) -> Option<Self> {
        (!patience.is_zero()).then(|| Self {
            board: StallFile::new(segment),
            has_file: None,
            confirmation: Confirmation::new(patience.saturating_add(ANSWER_TIME)),
            own_rank,
            ranks,
            world: (0..watchdog::world_size()).collect(),
            nap: watchdog::nap(patience),
            due: Instant::now(),
            changed_at: None,
            stirs_until: None,
            differing_looks: 0,
            cycle: Vec::new(),
            told: Stall::default(),
            again_ns: u64::MAX,
            placed: HashSet::new(),
        })
    }

    /// The records that are due.
    pub fn work(&mut self) -> Vec<u8> {
        let (started, mut records) = (Instant::now(), Vec::new());
        if started < self.due {
            return records;
        }
        if !*self.has_file.get_or_insert_with(|| create(&self.board)) {
            self.due = started + Duration::from_secs(3600);
            return records;
        }
        let changed_at = self.board.changed_at();
        let may_differ = self.stirs_until.take_if(|until| started > *until).or(self.stirs_until).is_some();
        let has_changed = std::mem::replace(&mut self.changed_at, changed_at) != changed_at;
        if has_changed {
            self.stirs_until = Some(started + TIME_GRAIN);
        }
        let is_unsettled = self.differing_looks > 0 || self.confirmation.is_waiting(started);
        let mut messages = if has_changed || may_differ || is_unsettled { self.look() } else { Vec::new() };
        let at_ns = clock::now_ns();
        if at_ns >= self.again_ns {
            let since_ns = self.told.threads.iter().map(|row| row.since_ns).max();
            self.again_ns = since_ns.map_or(u64::MAX, |since_ns| at_ns + at_ns.saturating_sub(since_ns));
            messages.push(Record::Stall(Stall { at_ns, ..self.told.clone() }));
        }
        // One that is too large for a record is left out.
        messages.iter().for_each(|message| _ = rankscope_format::encode(message, &mut records));
        self.due = started + self.nap.max(started.elapsed() * SHARE);
        records
    }

    /// Takes in a change that has settled, and returns the places of the ranks that are new to it.
    fn look(&mut self) -> Vec<Record> {
        // Without a board, no stall can be vouched for.
        let pages = self.board.read(self.ranks).unwrap_or_default();
        let (placements, rounds, postures): (Vec<_>, Vec<_>, Vec<_>) =
            pages.into_iter().map(|page| (page.placement, page.round, page.wait_state)).collect();
        let ask = |round| self.board.begin_round(round).is_ok();
        let Some(stall) = self.confirmation.diagnose(&postures, &rounds, &self.world, Instant::now(), ask)
        else {
            // It looks again, however long it takes to read the file.
            self.differing_looks = 1;
            return Vec::new();
        };
        let stall = if self.matters(&stall, postures.len()) { stall } else { Stall::default() };
        if std::mem::replace(&mut self.cycle, stall.deadlocked.clone()) != stall.deadlocked {
            self.differing_looks = 0;
        }
        self.differing_looks = if stall == self.told { 0 } else { self.differing_looks + 1 };
        if self.differing_looks < SETTLING_LOOKS {
            return Vec::new();
        }
        if !stall.deadlocked.is_empty() && self.told.deadlocked.is_empty() {
            let lines = stall.groups(&stall.threads);
            let causes = &lines[..lines.partition_point(|line| line.is_cause)];
            if !causes.is_empty() {
                log(format_args!("{} `rankscope report` has more.", stall.describe_deadlock(causes)));
            }
        }
        (self.told, self.differing_looks, self.again_ns) = (stall, 0, 0);
        let new = placements.into_iter().filter(|placement| self.placed.insert(placement.rank));
        new.map(Record::Placement).collect()
    }

    /// Ranks may rightly idle while this one moves and the recording with it, or compute while none waits.
    fn matters(&self, stall: &Stall, still_ranks: usize) -> bool {
        let is_held_up = still_ranks == self.ranks as usize
            || stall.threads.iter().any(|row| row.current.state.needs_others());
        !stall.deadlocked.is_empty() || (is_held_up && !stall.threads_of_rank(self.own_rank).is_empty())
    }
}

impl Drop for Sentry {
    fn drop(&mut self) {
        if self.has_file == Some(true) {
            self.board.remove();
        }
    }
}

/// Warns if it fails.
fn create(board: &StallFile) -> bool {
    let warn = |error: &std::io::Error| {
        if !disk_full::warn_if_full(&board.path, error) {
            log(format_args!("warning: {}: {error}; stalls go unseen", board.path.display()));
        }
    };
    board.create().inspect_err(warn).is_ok()
}
