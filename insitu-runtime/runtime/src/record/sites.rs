//! One thread's counts of call sites.

use rankscope_model::call_site::CallSite;
use rankscope_model::communication::CallStats;
use rankscope_model::limits::CALL_SITES;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::{Merge, Table};
use rustc_hash::FxHashMap;

use super::functions::{FUNCTIONS, MpiFunction};
use super::links::hash_index;
use super::names;
use crate::fault::warn;
use crate::symbolise::locate;

const GUESS_BITS: u32 = 9;
/// The bits of a [`Row::place`]. Past the limit, each function has one more site.
pub const PLACE_BITS: u32 = (CALL_SITES + FUNCTIONS).next_power_of_two().ilog2();

/// A return address in the application. 0 where the processor's is not known.
pub type Caller = usize;

pub struct Row {
    key: u64,
    pub place: u32,
    id: SymbolId,
    pub calls: u64,
    pub time_ns: u64,
}

pub struct Sites {
    rows: Vec<Row>,
    places: FxHashMap<u64, u32>,
    /// By a hash of the key, the row that last had that hash.
    guesses: [u32; 1 << GUESS_BITS],
}

impl Default for Sites {
    fn default() -> Self {
        Self { rows: Vec::new(), places: FxHashMap::default(), guesses: [0; _] }
    }
}

/// One address can call several functions, through a pointer.
#[inline(always)]
fn key(function: &MpiFunction, caller: Caller) -> u64 {
    (caller as u64).wrapping_mul(FUNCTIONS as u64) | function.index() as u64
}

impl Sites {
    #[inline(always)]
    pub fn of(&mut self, function: &MpiFunction, caller: Caller) -> &mut Row {
        let key = key(function, caller);
        let guess = self.guesses[hash_index(key, GUESS_BITS)] as usize;
        if self.rows.get(guess).is_some_and(|row| row.key == key) {
            return &mut self.rows[guess];
        }
        self.unguessed(function, caller)
    }

    #[cold]
    fn unguessed(&mut self, function: &MpiFunction, caller: Caller) -> &mut Row {
        let key = key(function, caller);
        if caller != 0 && self.rows.len() >= CALL_SITES && !self.places.contains_key(&key) {
            warn("call sites", || {
                format!("MPI is called from more than {CALL_SITES} places; the rest go unnamed")
            });
            return self.of(function, 0);
        }
        let place = *self.places.entry(key).or_insert_with(|| {
            let site = CallSite { function: function.name.into(), address: locate(caller) };
            let place = self.rows.len() as u32;
            self.rows.push(Row { key, place, id: names::fixed(Symbol::Site(site)), calls: 0, time_ns: 0 });
            place
        });
        self.guesses[hash_index(key, GUESS_BITS)] = place;
        &mut self.rows[place as usize]
    }

    #[inline(always)]
    pub fn add_time(&mut self, place: u32, ns: u64) {
        self.rows[place as usize].time_ns += ns;
    }

    pub fn id(&self, place: u32) -> SymbolId {
        self.rows.get(place as usize).map_or(SymbolId::NONE, |row| row.id)
    }

    pub fn sweep(&mut self, into: &mut Table<SymbolId, CallStats>) {
        for row in self.rows.iter_mut().filter(|row| row.calls | row.time_ns > 0) {
            let (calls, time_ns) = (std::mem::take(&mut row.calls), std::mem::take(&mut row.time_ns));
            into.row(row.id).merge(&CallStats { calls, time_ns, bytes: 0 });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_every_call_still_counts_under_its_function() {
        static SEND: MpiFunction = MpiFunction::new(1, "MPI_Send");
        static RECV: MpiFunction = MpiFunction::new(2, "MPI_Recv");
        let (mut sites, code) = (Sites::default(), locate as *const () as Caller);
        for caller in (code..code + CALL_SITES).chain(code..code + CALL_SITES) {
            [&SEND, &RECV].into_iter().for_each(|function| sites.of(function, caller).calls += 1);
        }
        assert_eq!(sites.rows.len(), CALL_SITES + 2);
        let mut table = Table::default();
        sites.sweep(&mut table);
        assert_eq!(table.values().map(|site| site.calls).sum::<u64>(), 4 * CALL_SITES as u64);
    }
}
