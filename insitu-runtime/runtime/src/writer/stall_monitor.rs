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

use crate::{clock, mpi_state};

/// A change is recorded only after this many polls, because the ranks write their entries up to a poll apart.
const SETTLING_POLLS: u32 = 3;
/// Some file systems keep times in whole seconds, so a later write may leave the modification time unchanged.
const TIME_GRAIN: Duration = Duration::from_secs(2);
/// Reading a large stall file takes at most 1/10 of the writer's time.
const SHARE: u32 = 10;
/// A rank checks for a request to confirm its entry at least once per stall time. It gets this much longer.
const ANSWER_TIME: Duration = Duration::from_secs(5);
/// A rank that is alive sends something at least once in the stall time. That takes at most this long to arrive.
const DELIVERY_TIME: Duration = Duration::from_secs(3);

/// Returns how long the ranks and the monitor sleep between polls.
pub(crate) fn stall_poll_interval(stall_time: Duration) -> Duration {
    (stall_time / 8).min(Duration::from_secs(1))
}

pub(crate) struct StallMonitor {
    pub(crate) stall_file: StallFile,
    /// Whether the file could be created. It is `None` until that has been tried.
    has_file: Option<bool>,
    confirmation: Confirmation,
    ranks: u32,
    world: Members,
    poll_interval: Duration,
    pub(crate) due: Instant,
    changed_at: Option<SystemTime>,
    /// Until then, the file is read even if its modification time has not changed.
    reread_until: Option<Instant>,
    /// How many polls in a row have found something other than `recorded`.
    differing_polls: u32,
    /// The ranks that have an entry, and when any other rank last sent a batch since there have been such ranks.
    stalled: HashSet<u32>,
    others_heard_at: Instant,
    /// The ranks that have sent their last batch, and so are silent while they work.
    finished: HashSet<u32>,
    /// Whether the other ranks have been silent for `silence_time`, which means that they are dead or stopped.
    are_others_silent: bool,
    silence_time: Duration,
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
    pub(crate) fn new(segment: &Segment, stall_time: Duration, ranks: u32) -> Option<Self> {
        (!stall_time.is_zero()).then(|| Self {
            stall_file: StallFile::new(segment),
            has_file: None,
            confirmation: Confirmation::new(stall_time.saturating_add(ANSWER_TIME)),
            ranks,
            world: (0..mpi_state::world_size()).collect(),
            poll_interval: stall_poll_interval(stall_time),
            due: Instant::now(),
            changed_at: None,
            reread_until: None,
            differing_polls: 0,
            stalled: HashSet::new(),
            others_heard_at: Instant::now(),
            finished: HashSet::new(),
            are_others_silent: false,
            silence_time: stall_time.saturating_add(DELIVERY_TIME),
            cycle: Vec::new(),
            recorded: Stall::default(),
            repeat_at_ns: u64::MAX,
            placed: HashSet::new(),
        })
    }

    /// Notes which ranks are alive, from the `records` that have just arrived.
    pub(crate) fn note(&mut self, records: &[u8]) {
        for batch in rankscope_format::outlines_in(records) {
            self.finished.extend(batch.last.then_some(batch.rank));
            if !self.stalled.is_empty() && !self.stalled.contains(&batch.rank) {
                self.others_heard_at = Instant::now();
            }
        }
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
        if self.stalled.is_empty() {
            self.others_heard_at = started;
        }
        let is_silent = started - self.others_heard_at > self.silence_time;
        let is_unsettled = std::mem::replace(&mut self.are_others_silent, is_silent) != is_silent
            || self.differing_polls > 0
            || self.confirmation.is_waiting(started);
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
        self.stalled = placements.iter().map(|placement| placement.rank).collect();
        let ask = |round| {
            self.stall_file.begin_round(round).or_log("ask the ranks to confirm a deadlock").is_some()
        };
        let Some(stall) = self.confirmation.diagnose(&wait_states, &rounds, &self.world, Instant::now(), ask)
        else {
            // A confirmation is pending, so make the next poll read the file again, however long that takes.
            self.differing_polls = 1;
            return Vec::new();
        };
        let stall = if self.is_worth_recording(&stall) { stall } else { Stall::default() };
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

    /// Whether the stall is a deadlock, or holds up the job. Some ranks may rightly idle while the others make
    /// progress, as a master does.
    fn is_worth_recording(&self, stall: &Stall) -> bool {
        let is_majority = 2 * self.stalled.len() > self.ranks as usize;
        let has_dead_ranks =
            self.are_others_silent && self.stalled.union(&self.finished).count() < self.ranks as usize;
        let is_root_stalled = self.stalled.contains(&mpi_state::world_rank());
        !stall.deadlocked.is_empty() || (is_root_stalled && (is_majority || has_dead_ranks))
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
