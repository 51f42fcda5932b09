//! Reads the board on the writer's thread, and records a stall as it begins, changes and ends.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use rankscope_model::communication::Members;
use rankscope_model::disk;
use rankscope_model::machine::Placement;
use rankscope_model::message::Message;
use rankscope_model::stall::{Board, Stall, diagnose};
use rankscope_model::stream::{self, Segment};
use rankscope_model::text::say;

use crate::{clock, watchdog};

/// A change waits for this many looks, as the ranks post their pages a nap apart.
const SETTLING_LOOKS: u32 = 3;
/// Some file systems keep times in whole seconds, so a later page may leave the board's time as it was.
const TIME_GRAIN: Duration = Duration::from_secs(2);
/// A large board gets at most one part in so many of the writer's time.
const SHARE: u32 = 10;

pub struct Sentry {
    pub board: Board,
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
    /// Puts up the board, unless there is no `patience` to run out.
    pub fn post(segment: &Segment, patience: Duration, own_rank: u32, ranks: u32) -> Option<Self> {
        let warn = |error| {
            if !disk::warn_if_full(&segment.folder, &error) {
                say(format_args!("warning: {}: {error}; stalls go unseen", segment.folder.display()));
            }
        };
        let board = (!patience.is_zero()).then(|| Board::create(segment))?.map_err(warn).ok()?;
        Some(Self {
            board,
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
        let changed_at = self.board.changed_at();
        let may_differ = self.stirs_until.take_if(|until| started > *until).or(self.stirs_until).is_some();
        let has_changed = std::mem::replace(&mut self.changed_at, changed_at) != changed_at;
        if has_changed {
            self.stirs_until = Some(started + TIME_GRAIN);
        }
        let mut messages =
            if has_changed || may_differ || self.differing_looks > 0 { self.look() } else { Vec::new() };
        let at_ns = clock::now_ns();
        if at_ns >= self.again_ns {
            let since_ns = self.told.rows.iter().map(|row| row.since_ns).max();
            self.again_ns = since_ns.map_or(u64::MAX, |since_ns| at_ns + at_ns.saturating_sub(since_ns));
            messages.push(Message::Stall(Stall { at_ns, ..self.told.clone() }));
        }
        // One that is too large for a record is left out.
        messages.iter().for_each(|message| _ = stream::encode(message, &mut records));
        self.due = started + self.nap.max(started.elapsed() * SHARE);
        records
    }

    /// Takes in a change that has settled, and returns the places of the ranks that are new to it.
    fn look(&mut self) -> Vec<Message> {
        // Without a board, no stall can be vouched for.
        let pages = self.board.read(self.ranks).unwrap_or_default();
        let (placements, postures): (Vec<Placement>, Vec<_>) =
            pages.into_iter().map(|page| (page.placement, page.posture)).unzip();
        let stall =
            Some(diagnose(&postures, &self.world)).filter(|stall| self.matters(stall, postures.len()));
        let stall = stall.unwrap_or_default();
        if std::mem::replace(&mut self.cycle, stall.cycle.clone()) != stall.cycle {
            self.differing_looks = 0;
        }
        self.differing_looks = if stall == self.told { 0 } else { self.differing_looks + 1 };
        if self.differing_looks < SETTLING_LOOKS {
            return Vec::new();
        }
        if !stall.cycle.is_empty()
            && self.told.cycle.is_empty()
            && let Some(finding) = stall.finding()
        {
            say(format_args!("{} `rankscope report` has more.", finding.message));
        }
        (self.told, self.differing_looks, self.again_ns) = (stall, 0, 0);
        let new = placements.into_iter().filter(|placement| self.placed.insert(placement.rank));
        new.map(Message::Placement).collect()
    }

    /// Ranks may rightly idle while this one moves and the recording with it, or compute while none waits.
    fn matters(&self, stall: &Stall, still_ranks: usize) -> bool {
        let is_held_up =
            still_ranks == self.ranks as usize || stall.rows.iter().any(|row| row.doing.state.needs_others());
        !stall.cycle.is_empty() || (is_held_up && !stall.rows_of(self.own_rank).is_empty())
    }
}

impl Drop for Sentry {
    fn drop(&mut self) {
        self.board.remove();
    }
}
