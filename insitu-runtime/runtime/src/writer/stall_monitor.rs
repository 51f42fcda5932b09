//! Records a stall as it begins, changes and ends, and prints a deadlock. It runs on rank 0's writer thread.
//!
//! Each rank that has made no progress for the stall time describes its wait in its entry of the shared *stall
//! file*. This polls that file, and has the ranks of a suspected deadlock confirm their entries.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use rankscope_deadlock::Confirmation;
use rankscope_format::stall_file::StallFile;
use rankscope_format::{Segment, disk_full};
use rankscope_log::{OrLog, log};
use rankscope_model::communication::Members;
use rankscope_model::record::Record;
use rankscope_model::stall::Stall;

use crate::{clock, mpi_state, watchdog};

/// A change is recorded only after this many polls, because the ranks write their entries up to a poll apart.
const SETTLING_POLLS: u32 = 3;
/// Some file systems keep times in whole seconds, so a later write may leave the modification time unchanged.
const TIME_GRAIN: Duration = Duration::from_secs(2);
/// Reading a large stall file takes at most 1/10 of the writer's time.
const SHARE: u32 = 10;
/// A rank checks for a request to confirm its entry at least once per stall time. It gets this much longer.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub(crate) struct StallMonitor {
    pub(crate) stall_file: StallFile,
    /// Whether the file could be created. It is `None` until that has been tried.
    has_file: Option<bool>,
    confirmation: Confirmation,
    own_rank: u32,
    ranks: u32,
    world: Members,
    poll_interval: Duration,
    pub(crate) due: Instant,
    changed_at: Option<SystemTime>,
    /// Until then, the file is read even if its modification time has not changed.
    reread_until: Option<Instant>,
    /// How many polls in a row have found something other than `recorded`.
    differing_polls: u32,
    /// The deadlocked ranks at the last poll.
    cycle: Vec<u32>,
    /// The stall that was last recorded, without its time.
    recorded: Stall,
    /// When to record the stall again, which is each time that it has lasted twice as long.
    repeat_at_ns: u64,
    /// The ranks whose placement has been recorded from the file. Their own records may be stuck on the way to rank
    /// 0.
    placed: HashSet<u32>,
}

impl StallMonitor {
    /// Returns `None` if `stall_time` is zero, which turns detection off. The first [`Self::work`] creates the
    /// file, so that the start of the job does not wait for that.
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

    /// Polls the file if that is due, and returns the encoded records to append.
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
        // A stall that is too large for a record is left out.
        for record in &due_records {
            rankscope_format::encode(record, &mut records).or_log("encode a stall");
        }
        self.due = started + self.poll_interval.max(started.elapsed() * SHARE);
        records
    }

    /// Reads the file. If it shows a change that has settled, updates `recorded`, and returns the placements of
    /// the ranks that appear for the first time.
    fn read_entries(&mut self) -> Vec<Record> {
        // If the file cannot be read, there is no evidence of a stall.
        let entries = self.stall_file.read(self.ranks).or_log("read the stall file").unwrap_or_default();
        let (placements, rounds, wait_states): (Vec<_>, Vec<_>, Vec<_>) =
            entries.into_iter().map(|entry| (entry.placement, entry.round, entry.wait_state)).collect();
        let ask = |round| {
            self.stall_file.begin_round(round).or_log("ask the ranks to confirm a deadlock").is_some()
        };
        let Some(stall) = self.confirmation.diagnose(&wait_states, &rounds, &self.world, Instant::now(), ask)
        else {
            // A confirmation is pending, so make the next poll read the file again, however long that takes.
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

    /// Whether the stall is a deadlock, or holds up rank 0. Other ranks may rightly idle while rank 0 makes
    /// progress, and some ranks may rightly compute for long while none waits.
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

/// Creates the stall file, and returns whether that worked. A failure gets a warning.
fn create(stall_file: &StallFile) -> bool {
    let warn = |error: &std::io::Error| {
        if !disk_full::warn_if_full(&stall_file.path, error) {
            log(format_args!("warning: {}: {error}; stalls will not be detected", stall_file.path.display()));
        }
    };
    stall_file.create().inspect_err(warn).is_ok()
}
