//! The requests and matched messages whose traffic is counted later than the call that made them.
//!
//! Ordinary sends are not here: they count when posted. That matters, as MPI may give one handle to many.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use mpi::ffi::MPI_Request;
use rankscope_runtime::mpi_events::{MpiFunction, SpinLock, SpinLockGuard, Traffic, hash_index};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::arguments::{Arguments, Handle, Word};
use crate::ranks::Ranks;
use crate::receive::Arrival;
use crate::spec::Role;
use crate::transfer::{Effect, apply};

/// Far more than threads can have between their return from MPI and their look at the table.
const MOST_DISPLACED: usize = 1 << 16;
const RECEIVE_BITS: u32 = 10;

static TABLE: SpinLock<Table> = SpinLock::new(Table::new());
/// Changed only under the table's lock.
static MOMENT: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub fn moment() -> u64 {
    MOMENT.load(Acquire)
}

/// An ordinary receive, which nearly every entry is.
struct Receive {
    key: Word,
    made_at: u64,
    function: &'static MpiFunction,
    ranks: Ranks,
}

impl From<Receive> for Pending {
    fn from(Receive { made_at, function, ranks, .. }: Receive) -> Self {
        Self {
            made_at,
            arrival: Some(Arrival { function, ranks: Some(ranks) }),
            active: true,
            ..Self::default()
        }
    }
}

#[derive(Default)]
struct Pending {
    made_at: u64,
    arrival: Option<Arrival>,
    persistent: bool,
    active: bool,
    /// What each start of a persistent request does.
    effects: Vec<Effect>,
}

/// MPI may give a handle to another thread as soon as a request completes, before the completing thread has
/// been here. So each entry is valid for a span of `moment`, and a call looks up the moment that it began.
pub struct Table {
    /// By a hash of the handle. One whose place is taken is among the `requests`.
    receives: [Option<Receive>; 1 << RECEIVE_BITS],
    requests: FxHashMap<Word, Pending>,
    /// Each with its handle, and the moment at which that was given out again. The newest is first.
    displaced: VecDeque<(Word, u64, Pending)>,
    pub messages: FxHashMap<Word, Ranks>,
}

#[inline(always)]
fn place(key: Word) -> usize {
    hash_index(key as u64, RECEIVE_BITS)
}

impl Table {
    const fn new() -> Self {
        Self {
            receives: [const { None }; _],
            requests: FxHashMap::with_hasher(FxBuildHasher),
            displaced: VecDeque::new(),
            messages: FxHashMap::with_hasher(FxBuildHasher),
        }
    }

    #[inline(always)]
    fn next_moment(&mut self) -> u64 {
        let moment = MOMENT.load(Relaxed) + 1;
        MOMENT.store(moment, Relaxed);
        moment
    }

    /// Whether it holds any request that [`Self::complete_receive`] does not find.
    #[inline(always)]
    pub fn has_others(&self) -> bool {
        self.requests.len() | self.displaced.len() != 0
    }

    /// The handles of the receives that have been posted or started, and not completed.
    pub fn open_receives(&self) -> impl Iterator<Item = Word> {
        let is_open = |it: &Pending| it.active && it.arrival.as_ref().is_some_and(|it| it.ranks.is_some());
        let others = self.requests.iter().filter(move |(_, pending)| is_open(pending)).map(|(&key, _)| key);
        self.receives.iter().flatten().map(|receive| receive.key).chain(others)
    }

    /// The quick part of [`Self::complete`], which finds nearly every ordinary receive.
    #[inline(always)]
    pub fn complete_receive(&mut self, key: Word, moment: u64) -> Option<(&'static MpiFunction, Ranks)> {
        let receive =
            self.receives[place(key)].take_if(|receive| receive.key == key && receive.made_at <= moment)?;
        Some((receive.function, receive.ranks))
    }

    /// Notes that the request which had this handle at `moment` is complete, and perhaps freed. Returns its
    /// arrival, unless that has been counted.
    pub fn complete(&mut self, key: Word, moment: u64, freed: bool) -> Option<Arrival> {
        if let Some((function, ranks)) = self.complete_receive(key, moment) {
            return Some(Arrival { function, ranks: Some(ranks) });
        }
        let pending = match self.requests.get_mut(&key).filter(|pending| pending.made_at <= moment) {
            Some(pending) if pending.persistent && !freed => {
                return std::mem::take(&mut pending.active).then(|| pending.arrival.clone())?;
            }
            Some(_) => self.requests.remove(&key)?,
            None => {
                // Only the few that were displaced during this call are looked at. Older ones pile up if a
                // call that we do not see completes the requests.
                let mut recent = self.displaced.iter().take_while(|(_, until, _)| *until > moment);
                let index = recent.position(|(handle, _, old)| *handle == key && old.made_at <= moment)?;
                self.displaced.remove(index)?.2
            }
        };
        pending.arrival.filter(|_| pending.active)
    }

    /// The handle has been given out again.
    #[inline(always)]
    fn displace(&mut self, key: Word) {
        if self.receives[place(key)].is_some() || !self.requests.is_empty() {
            self.displace_if_known(key);
        }
    }

    #[cold]
    fn displace_if_known(&mut self, key: Word) {
        let receive = self.receives[place(key)].take_if(|receive| receive.key == key);
        if let Some(old) = receive.map(Pending::from).or_else(|| self.requests.remove(&key)) {
            let until = self.next_moment();
            self.displaced.push_front((key, until, old));
            self.displaced.truncate(MOST_DISPLACED);
        }
    }

    fn insert(&mut self, key: Word, pending: Pending) {
        let made_at = self.next_moment();
        self.requests.insert(key, Pending { made_at, ..pending });
    }

    #[inline(always)]
    fn post(&mut self, key: Word, function: &'static MpiFunction, ranks: Ranks) {
        self.displace(key);
        let made_at = self.next_moment();
        match &mut self.receives[place(key)] {
            free @ None => *free = Some(Receive { key, made_at, function, ranks }),
            Some(_) => self.post_elsewhere(key, function, ranks),
        }
    }

    #[cold]
    fn post_elsewhere(&mut self, key: Word, function: &'static MpiFunction, ranks: Ranks) {
        self.insert(key, Receive { key, made_at: 0, function, ranks }.into());
    }
}

#[inline(always)]
pub fn table() -> SpinLockGuard<'static, Table> {
    TABLE.lock()
}

/// For a request that is gone with nothing to count.
#[inline(never)]
pub fn forget(key: Word, moment: u64) {
    if table().complete(key, moment, true).is_some() {
        crate::clues::note_freed_receive();
    }
}

#[inline(always)]
fn new_key(arguments: &Arguments<'_>) -> Option<Word> {
    arguments.handle_at::<MPI_Request>(Role::Request, 0).map(Handle::key)
}

/// First of all after a successful call: if it made a request, that handle is no longer an older one's.
#[inline(always)]
pub fn note_new(arguments: &Arguments<'_>) {
    if let Some(key) = new_key(arguments) {
        table().displace(key);
    }
}

/// In place of [`note_new`], for an ordinary receive.
#[inline(always)]
pub fn keep_receive(arguments: &Arguments<'_>, ranks: Ranks) {
    if let Some(key) = new_key(arguments) {
        table().post(key, &arguments.spec.function, ranks);
    }
}

fn keep(arguments: &Arguments<'_>, pending: Pending) {
    if let Some(key) = new_key(arguments) {
        let persistent = arguments.spec.persistent;
        table().insert(key, Pending { persistent, active: !persistent, ..pending });
    }
}

pub fn keep_effects(arguments: &Arguments<'_>, effects: Vec<Effect>) {
    keep(arguments, Pending { effects, ..Pending::default() });
}

pub fn keep_arrival(arguments: &Arguments<'_>, arrival: Arrival) {
    keep(arguments, Pending { arrival: Some(arrival), ..Pending::default() });
}

/// The handle of a request that a call acts on.
#[inline(always)]
pub fn key(arguments: &Arguments<'_>, index: usize) -> Option<Word> {
    if arguments.has(Role::Polled) {
        arguments.handle::<MPI_Request>(Role::Polled).map(Handle::key)
    } else {
        arguments.handle_at::<MPI_Request>(Role::Requests, index).map(Handle::key)
    }
}

/// How many requests it acts on.
#[inline(always)]
pub fn count(arguments: &Arguments<'_>) -> usize {
    if !arguments.has(Role::Polled) && arguments.address::<Word>(Role::Requests, 0).is_none() {
        0
    } else if arguments.has(Role::Count) {
        arguments.int(Role::Count).unwrap_or(0).max(0) as usize
    } else {
        1
    }
}

/// After a successful `MPI_Start` or `MPI_Startall`, which the bytes are credited to.
pub fn start(arguments: &Arguments<'_>, traffic: &mut Traffic<'_>) {
    let mut table = table();
    for key in (0..count(arguments)).map_while(|index| key(arguments, index)) {
        if let Some(pending) = table.requests.get_mut(&key) {
            pending.active = true;
            pending.effects.iter().for_each(|&effect| apply(effect, arguments, traffic));
            if let Some(arrival) = &mut pending.arrival {
                arrival.function = &arguments.spec.function;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_that_is_reused_before_its_completion_is_noted_confuses_neither_request() {
        static FIRST: MpiFunction = MpiFunction::new(1, "first");
        static SECOND: MpiFunction = MpiFunction::new(2, "second");
        // With none pending, and with so many that the handle's place is taken.
        for pending in [0, 20_000] {
            let mut table = Table::new();
            (100..100 + pending).for_each(|key| table.post(key, &FIRST, Ranks(None)));
            table.post(7, &FIRST, Ranks(None));
            let first_wait = moment();
            // Another thread gets the handle for a send, and then for a receive.
            table.displace(7);
            assert!(table.complete(7, moment(), true).is_none());
            table.post(7, &SECOND, Ranks(None));
            assert!(table.has_others());
            assert!(std::ptr::eq(table.complete(7, first_wait, true).unwrap().function, &FIRST));
            assert!(std::ptr::eq(table.complete(7, moment(), true).unwrap().function, &SECOND));
            assert!((100..100 + pending).all(|key| table.complete(key, moment(), true).is_some()));
            assert!(!table.has_others() && table.receives.iter().all(Option::is_none));
        }
    }
}
