//! The requests and matched messages whose traffic is counted later than the call that made them.
//!
//! Ordinary sends are not here: they count when posted. That matters, as MPI may give one handle to many.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use mpi::ffi::MPI_Request;
use rankscope_model::symbols::Id;
use rankscope_runtime::probe::{Traffic, lock};
use rustc_hash::FxHashMap;

use crate::arguments::{Arguments, Handle, Word};
use crate::peers::Peers;
use crate::spec::Role;
use crate::transfer::{Effect, apply};

/// Far more than threads can have between their return from MPI and their look at the table.
const MOST_DISPLACED: usize = 1 << 16;

/// A receive or a file read, whose size only its status tells.
#[derive(Clone)]
pub struct Arrival {
    /// The function that its bytes are credited to.
    pub function: Id,
    /// `None` for a file.
    pub peers: Option<Arc<Peers>>,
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
#[derive(Default)]
pub struct Table {
    pub moment: u64,
    requests: FxHashMap<Word, Pending>,
    /// Each with its handle, and the moment at which that was given out again.
    displaced: VecDeque<(Word, u64, Pending)>,
    pub messages: FxHashMap<Word, Arc<Peers>>,
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Notes that the request which had this handle at `moment` is complete, and perhaps freed. Returns its
    /// arrival, unless that has been counted.
    pub fn complete(&mut self, key: Word, moment: u64, freed: bool) -> Option<Arrival> {
        let pending = match self.requests.get_mut(&key).filter(|pending| pending.made_at <= moment) {
            Some(pending) if pending.persistent && !freed => {
                return std::mem::take(&mut pending.active).then(|| pending.arrival.clone())?;
            }
            Some(_) => self.requests.remove(&key)?,
            None => {
                let was_it = |(handle, until, old): &(Word, u64, Pending)| {
                    *handle == key && (old.made_at..*until).contains(&moment)
                };
                self.displaced.remove(self.displaced.iter().position(was_it)?)?.2
            }
        };
        pending.arrival.filter(|_| pending.active)
    }

    fn displace(&mut self, key: Word) {
        self.moment += 1;
        if let Some(old) = self.requests.remove(&key) {
            self.displaced.push_front((key, self.moment, old));
            self.displaced.truncate(MOST_DISPLACED);
        }
    }

    fn insert(&mut self, key: Word, pending: Pending) {
        self.moment += 1;
        self.requests.insert(key, Pending { made_at: self.moment, ..pending });
    }
}

pub fn table() -> MutexGuard<'static, Table> {
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
    lock(&TABLE)
}

fn new_key(arguments: &Arguments<'_>) -> Option<Word> {
    arguments.handle_at::<MPI_Request>(Role::Request, 0).map(Handle::key)
}

/// First of all after a successful call: if it made a request, that handle is no longer an older one's.
pub fn note_new(arguments: &Arguments<'_>) {
    if let Some(key) = new_key(arguments) {
        table().displace(key);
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
pub fn key(arguments: &Arguments<'_>, index: usize) -> Option<Word> {
    let request = arguments.handle_at::<MPI_Request>(Role::Requests, index);
    request.or_else(|| arguments.handle(Role::Polled)).map(Handle::key)
}

pub fn keys(arguments: &Arguments<'_>) -> impl Iterator<Item = Word> {
    let count = if arguments.has(Role::Count) { arguments.count(Role::Count).unwrap_or(0) } else { 1 };
    (0..count as usize).map_while(|index| key(arguments, index))
}

/// After a successful `MPI_Start` or `MPI_Startall`, which the bytes are credited to.
pub fn start(arguments: &Arguments<'_>, traffic: &mut Traffic<'_>) {
    let mut table = table();
    for key in keys(arguments) {
        if let Some(pending) = table.requests.get_mut(&key) {
            pending.active = true;
            pending.effects.iter().for_each(|&effect| apply(effect, arguments, traffic));
            if let Some(arrival) = &mut pending.arrival {
                arrival.function = arguments.spec.function.id();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_that_is_reused_before_its_completion_is_noted_confuses_neither_request() {
        let receive = |id| Pending {
            arrival: Some(Arrival { function: Id(id), peers: None }),
            active: true,
            ..Pending::default()
        };
        let mut table = Table::default();
        table.insert(7, receive(1));
        let first_wait = table.moment;
        // Another thread gets the handle for a send, and then for a receive.
        table.displace(7);
        assert!(table.complete(7, table.moment, true).is_none());
        table.displace(7);
        table.insert(7, receive(2));
        assert_eq!(table.complete(7, first_wait, true).unwrap().function, Id(1));
        assert_eq!(table.complete(7, table.moment, true).unwrap().function, Id(2));
    }
}
