//! The requests and matched messages whose traffic is counted later than the call that made them.
//!
//! Ordinary sends are not here: they count when posted. That matters, as MPI may give one handle to many.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use mpi::ffi::MPI_Request;
use rankscope_model::symbols::Id;
use rankscope_runtime::probe::{Traffic, lock};
use rustc_hash::FxHashMap;

use crate::arguments::{Arguments, Handle, Word};
use crate::peers::Peers;
use crate::spec::Role;
use crate::transfer::{Effect, apply};

/// A receive or a file read, whose size only its status tells.
#[derive(Clone)]
pub struct Arrival {
    /// The function that its bytes are credited to.
    pub function: Id,
    /// `None` for a file.
    pub peers: Option<Arc<Peers>>,
}

#[derive(Default)]
pub struct Pending {
    /// Tells this request from a later one with the same handle, made by another thread.
    pub serial: u64,
    pub arrival: Option<Arrival>,
    pub persistent: bool,
    pub active: bool,
    /// What each start of a persistent request does.
    effects: Vec<Effect>,
}

#[derive(Default)]
pub struct Table {
    serials: u64,
    pub requests: FxHashMap<Word, Pending>,
    pub messages: FxHashMap<Word, Arc<Peers>>,
}

pub fn table() -> MutexGuard<'static, Table> {
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
    lock(&TABLE)
}

fn keep(arguments: &Arguments<'_>, pending: Pending) {
    if let Some(request) = arguments.handle_at::<MPI_Request>(Role::Request, 0) {
        let mut table = table();
        table.serials += 1;
        let (serial, persistent) = (table.serials, arguments.spec.persistent);
        table.requests.insert(request.key(), Pending { serial, persistent, active: !persistent, ..pending });
    }
}

pub fn keep_effects(arguments: &Arguments<'_>, effects: Vec<Effect>) {
    keep(arguments, Pending { effects, ..Pending::default() });
}

pub fn keep_arrival(arguments: &Arguments<'_>, arrival: Arrival) {
    keep(arguments, Pending { arrival: Some(arrival), ..Pending::default() });
}

/// The handles of the requests that a call acts on.
pub fn keys(arguments: &Arguments<'_>) -> impl Iterator<Item = Word> {
    let count = if arguments.has(Role::Count) { arguments.count(Role::Count).unwrap_or(0) } else { 1 };
    (0..count as usize)
        .map_while(|index| arguments.handle_at::<MPI_Request>(Role::Requests, index).map(Handle::key))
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
