//! One thread's calls and time for each call site, which is an MPI function and the address that calls it.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use rankscope_model::call_site::CallSite;
use rankscope_model::communication::CallStats;
use rankscope_model::limits::CALL_SITES;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::{Merge, Table};
use rustc_hash::FxHashMap;

use crate::code_address::locate;
use crate::guard::warn;
use crate::hash::hash_index;
use crate::mpi_function::{Caller, MAX_FUNCTIONS, MpiFunction};
use crate::symbols;

const CACHE_BITS: u32 = 9;
/// The bits needed for a [`SiteRow::index`]. Past the limit on sites, each function gets one more, unnamed site.
pub(crate) const SITE_INDEX_BITS: u32 = (CALL_SITES + MAX_FUNCTIONS).next_power_of_two().ilog2();

/// One call site's counts since the last frame.
pub(crate) struct SiteRow {
    key: u64,
    /// The row's position in its table.
    pub(crate) index: u32,
    id: SymbolId,
    pub(crate) calls: u64,
    pub(crate) time_ns: u64,
}

pub(crate) struct CallSites {
    rows: Vec<SiteRow>,
    /// The index of the row for each [`key`].
    indices: FxHashMap<u64, u32>,
    /// For each hash of a key, the row that last had that hash. It saves nearly every look-up in `indices`.
    cache: [u32; 1 << CACHE_BITS],
}

impl Default for CallSites {
    fn default() -> Self {
        Self { rows: Vec::new(), indices: FxHashMap::default(), cache: [0; _] }
    }
}

/// Packs a call site into one word. It includes the function, as one address can call several through a pointer.
#[inline(always)]
fn key(function: &MpiFunction, caller: Caller) -> u64 {
    (caller as u64).wrapping_mul(MAX_FUNCTIONS as u64) | function.index() as u64
}

impl CallSites {
    /// Returns the row of a call site, and creates it on first use.
    #[inline(always)]
    pub(crate) fn row_for(&mut self, function: &MpiFunction, caller: Caller) -> &mut SiteRow {
        let key = key(function, caller);
        let cached = self.cache[hash_index(key, CACHE_BITS)] as usize;
        if self.rows.get(cached).is_some_and(|row| row.key == key) {
            return &mut self.rows[cached];
        }
        self.look_up(function, caller)
    }

    #[cold]
    fn look_up(&mut self, function: &MpiFunction, caller: Caller) -> &mut SiteRow {
        let key = key(function, caller);
        if caller != 0 && self.rows.len() >= CALL_SITES && !self.indices.contains_key(&key) {
            warn("call sites", || {
                format!("MPI is called from more than {CALL_SITES} places; the rest go unnamed")
            });
            return self.row_for(function, 0);
        }
        let index = *self.indices.entry(key).or_insert_with(|| {
            let site = CallSite { function: function.name.into(), address: locate(caller) };
            let index = self.rows.len() as u32;
            self.rows.push(SiteRow {
                key,
                index,
                id: symbols::fixed(Symbol::Site(site)),
                calls: 0,
                time_ns: 0,
            });
            index
        });
        self.cache[hash_index(key, CACHE_BITS)] = index;
        &mut self.rows[index as usize]
    }

    #[inline(always)]
    pub(crate) fn add_time(&mut self, index: u32, ns: u64) {
        self.rows[index as usize].time_ns += ns;
    }

    /// Returns the symbol of the site at `index`.
    pub(crate) fn id(&self, index: u32) -> SymbolId {
        self.rows.get(index as usize).map_or(SymbolId::NONE, |row| row.id)
    }

    /// Moves the counts into a frame's table.
    pub(crate) fn collect(&mut self, into: &mut Table<SymbolId, CallStats>) {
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
        let (mut sites, code) = (CallSites::default(), locate as *const () as Caller);
        for caller in (code..code + CALL_SITES).chain(code..code + CALL_SITES) {
            [&SEND, &RECV].into_iter().for_each(|function| sites.row_for(function, caller).calls += 1);
        }
        assert_eq!(sites.rows.len(), CALL_SITES + 2);
        let mut table = Table::default();
        sites.collect(&mut table);
        assert_eq!(table.values().map(|site| site.calls).sum::<u64>(), 4 * CALL_SITES as u64);
    }
}
