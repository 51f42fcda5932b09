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

use crate::{clock, mpi_state, watchdog};

/// A change waits for this many looks, as the ranks post their pages a nap apart.
const SETTLING_POLLS: u32 = 3;
/// Some file systems keep times in whole seconds, so a later page may leave the board's time as it was.
const TIME_GRAIN: Duration = Duration::from_secs(2);
/// A large board gets at most one part in so many of the writer's time.
const SHARE: u32 = 10;
/// A rank looks for a request to confirm its page at least once in the stall time. It gets this much longer.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub(crate) struct StallMonitor {
    pub(crate) stall_file: StallFile,
    /// Whether the file could be made. `None` until the writer's thread has tried.
    has_file: Option<bool>,
    confirmation: Confirmation,
    own_rank: u32,
    ranks: u32,
    world: Members,
    poll_interval: Duration,
    pub(crate) due: Instant,
    changed_at: Option<SystemTime>,
    /// The board is read until then.
    reread_until: Option<Instant>,
    differing_polls: u32,
    /// That of the last look.
    cycle: Vec<u32>,
    /// What the recording says, without its time.
    recorded: Stall,
    /// It is told again whenever it has lasted twice as long.
    repeat_at_ns: u64,
    placed: HashSet<u32>,
}

impl StallMonitor {
    /// `None` if there is no `stall_time` to run out. It runs on the application's thread, so it leaves the making
    /// of the file to [`Self::work`].
    pub(crate) fn new(segment: &Segment, stall_time: Duration, own_rank: u32, ranks: u32) -> Option<Self> {
        (!stall_time.is_zero()).then(|| Self {
            stall_file: StallFile::new(segment),
            has_file: None,
            confirmation: Confirmation::new(stall_time.saturating_add(ANSWER_TIME)),
            own_rank,
            ranks,
            world: (0..mpi_state::world_size()).collect(),
            poll_interval: watchdog::poll_interval(stall_time),
            due: Instant::now(),
            changed_at: None,
            reread_until: None,
            differing_polls: 0,
            cycle: Vec::new(),
            recorded: Stall::default(),
            repeat_at_ns: u64::MAX,
            placed: HashSet::new(),
        })
    }

    /// The records that are due.
    pub(crate) fn work(&mut self) -> Vec<u8> {
        let (started, mut records) = (Instant::now(), Vec::new());
        if started < self.due {
            return records;
        }
        if !*self.has_file.get_or_insert_with(|| create(&self.stall_file)) {
            self.due = started + Duration::from_secs(3600);
            return records;
        }
        let changed_at = self.stall_file.changed_at();
        let may_differ = self.reread_until.take_if(|until| started > *until).or(self.reread_until).is_some();
        let has_changed = std::mem::replace(&mut self.changed_at, changed_at) != changed_at;
        if has_changed {
            self.reread_until = Some(started + TIME_GRAIN);
        }
        let is_unsettled = self.differing_polls > 0 || self.confirmation.is_waiting(started);
        let mut due_records =
            if has_changed || may_differ || is_unsettled { self.read_entries() } else { Vec::new() };
        let at_ns = clock::now_ns();
        if at_ns >= self.repeat_at_ns {
            let since_ns = self.recorded.threads.iter().map(|row| row.since_ns).max();
            self.repeat_at_ns = since_ns.map_or(u64::MAX, |since_ns| at_ns + at_ns.saturating_sub(since_ns));
            due_records.push(Record::Stall(Stall { at_ns, ..self.recorded.clone() }));
        }
        // One that is too large for a record is left out.
        due_records.iter().for_each(|record| _ = rankscope_format::encode(record, &mut records));
        self.due = started + self.poll_interval.max(started.elapsed() * SHARE);
        records
    }

    /// Takes in a change that has settled, and returns the places of the ranks that are new to it.
    fn read_entries(&mut self) -> Vec<Record> {
        // Without a board, no stall can be vouched for.
        let entries = self.stall_file.read(self.ranks).unwrap_or_default();
        let (placements, rounds, wait_states): (Vec<_>, Vec<_>, Vec<_>) =
            entries.into_iter().map(|entry| (entry.placement, entry.round, entry.wait_state)).collect();
        let ask = |round| self.stall_file.begin_round(round).is_ok();
        let Some(stall) = self.confirmation.diagnose(&wait_states, &rounds, &self.world, Instant::now(), ask)
        else {
            // It looks again, however long it takes to read the file.
            self.differing_polls = 1;
            return Vec::new();
        };
        let stall = if self.is_worth_recording(&stall, wait_states.len()) { stall } else { Stall::default() };
        if std::mem::replace(&mut self.cycle, stall.deadlocked.clone()) != stall.deadlocked {
            self.differing_polls = 0;
        }
        self.differing_polls = if stall == self.recorded { 0 } else { self.differing_polls + 1 };
        if self.differing_polls < SETTLING_POLLS {
            return Vec::new();
        }
        if !stall.deadlocked.is_empty() && self.recorded.deadlocked.is_empty() {
            let lines = stall.groups(&stall.threads);
            let causes = &lines[..lines.partition_point(|line| line.is_cause)];
            if !causes.is_empty() {
                log(format_args!("{} `rankscope report` has more.", stall.describe_deadlock(causes)));
            }
        }
        (self.recorded, self.differing_polls, self.repeat_at_ns) = (stall, 0, 0);
        let new = placements.into_iter().filter(|placement| self.placed.insert(placement.rank));
        new.map(Record::Placement).collect()
    }

    /// Ranks may rightly idle while this one moves and the recording with it, or compute while none waits.
    fn is_worth_recording(&self, stall: &Stall, stalled_ranks: usize) -> bool {
        let is_held_up = stalled_ranks == self.ranks as usize
            || stall.threads.iter().any(|row| row.current.state.needs_others());
        !stall.deadlocked.is_empty() || (is_held_up && !stall.threads_of_rank(self.own_rank).is_empty())
    }
}

impl Drop for StallMonitor {
    fn drop(&mut self) {
        if self.has_file == Some(true) {
            self.stall_file.remove();
        }
    }
}

/// Warns if it fails.
fn create(stall_file: &StallFile) -> bool {
    let warn = |error: &std::io::Error| {
        if !disk_full::warn_if_full(&stall_file.path, error) {
            log(format_args!("warning: {}: {error}; stalls go unseen", stall_file.path.display()));
        }
    };
    stall_file.create().inspect_err(warn).is_ok()
}
