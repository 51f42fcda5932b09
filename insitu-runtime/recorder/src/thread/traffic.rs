//! One thread's part of the communication matrix: messages, bytes and time by peer, kind, task and call site.
//!
//! A *task* is a named, timed region of the program. A *frame* is what the rank did over a range of steps or of
//! time.

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::limits::RANKS;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Merge, Table};
use rustc_hash::FxHashMap;

use super::call_sites::{CallSites, SITE_INDEX_BITS};
use crate::hash::hash_index;

/// The position of the [`CallContext`] in a key. The lower bits hold the peer, the kind and the peer's variant.
const CONTEXT_SHIFT: u32 = RANKS.ilog2() + 5;
const CACHE_BITS: u32 = 10;
/// Rows without a message in a frame are dropped once they outnumber the used rows by far, and by more than this.
const IDLE_ROWS: usize = 256;

struct TrafficRow {
    key: u64,
    link: TrafficKey,
    stats: TrafficStats,
}

pub(crate) struct TrafficTable {
    /// The rows are kept from frame to frame, because the next frame tends to need the same ones.
    rows: Vec<TrafficRow>,
    /// `rows` is sorted when `sorted == rows.len()`.
    sorted: usize,
    /// The index of the row for each [`key`].
    indices: FxHashMap<u64, u32>,
    /// For each hash of a key, the row that last had that hash. It saves nearly every look-up in `indices`.
    cache: [u32; 1 << CACHE_BITS],
    /// The rows of all messages of the current call except its last.
    earlier: Vec<u32>,
}

impl Default for TrafficTable {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            sorted: 0,
            indices: FxHashMap::default(),
            cache: [0; _],
            earlier: Vec::new(),
        }
    }
}

/// What all messages of one call share: its task and the index of its call site, shifted into place for a key.
#[derive(Clone, Copy)]
pub(crate) struct CallContext(u64);

impl CallContext {
    /// Packs the two. The limits on names keep a task's ID within its 22 bits.
    #[inline(always)]
    pub(crate) fn new(task: SymbolId, site: u32) -> Self {
        Self((u64::from(task.0) << SITE_INDEX_BITS | u64::from(site)) << CONTEXT_SHIFT)
    }

    fn parts(self) -> (SymbolId, u32) {
        let both = self.0 >> CONTEXT_SHIFT;
        (SymbolId((both >> SITE_INDEX_BITS) as u32), both as u32 % (1 << SITE_INDEX_BITS))
    }
}

/// Packs everything that identifies a row into one word.
#[inline(always)]
fn key(kind: TrafficKind, peer: Peer, context: CallContext) -> u64 {
    let (variant, other) = peer.to_parts();
    context.0 | u64::from(other << 5 | (kind as u32) << 3 | u32::from(variant))
}

impl TrafficTable {
    /// Counts a message, and returns its row.
    #[inline(always)]
    pub(crate) fn count(
        &mut self,
        kind: TrafficKind,
        peer: Peer,
        context: CallContext,
        bytes: u64,
        time_ns: u64,
        sites: &CallSites,
    ) -> u32 {
        let key = key(kind, peer, context);
        let cached = self.cache[hash_index(key, CACHE_BITS)];
        match self.rows.get_mut(cached as usize) {
            Some(TrafficRow { key: known, stats, .. }) if *known == key => {
                stats.messages += 1;
                stats.bytes = stats.bytes.wrapping_add(bytes);
                stats.time_ns += time_ns;
                cached
            }
            _ => self.count_uncached(kind, peer, context, bytes, time_ns, sites),
        }
    }

    #[cold]
    fn count_uncached(
        &mut self,
        kind: TrafficKind,
        peer: Peer,
        context: CallContext,
        bytes: u64,
        time_ns: u64,
        sites: &CallSites,
    ) -> u32 {
        let key = key(kind, peer, context);
        let index = *self.indices.entry(key).or_insert_with(|| {
            let (task, site) = context.parts();
            self.rows.push(TrafficRow {
                key,
                link: TrafficKey { kind, peer, task, site: sites.id(site) },
                stats: TrafficStats::default(),
            });
            self.rows.len() as u32 - 1
        });
        self.cache[hash_index(key, CACHE_BITS)] = index;
        self.rows[index as usize].stats.merge(&TrafficStats { messages: 1, bytes, time_ns });
        index
    }

    /// Keeps the row of a message that is not its call's last, for [`Self::divide_time`].
    #[inline(always)]
    pub(crate) fn defer(&mut self, row: u32) {
        self.earlier.push(row);
    }

    /// Divides a call's time equally between its `last` message and the deferred ones.
    #[inline(always)]
    pub(crate) fn divide_time(&mut self, last: u32, mut ns: u64) {
        if !self.earlier.is_empty() {
            ns = self.divide_with_earlier(ns);
        }
        self.rows[last as usize].stats.time_ns += ns;
    }

    #[inline(never)]
    fn divide_with_earlier(&mut self, ns: u64) -> u64 {
        let each_ns = ns / (self.earlier.len() as u64 + 1);
        self.earlier.drain(..).for_each(|row| self.rows[row as usize].stats.time_ns += each_ns);
        each_ns
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&TrafficKey, &TrafficStats)> {
        self.rows.iter().map(|row| (&row.link, &row.stats))
    }

    /// Returns the rows that had messages, and resets their counts.
    pub(crate) fn take(&mut self) -> Table<TrafficKey, TrafficStats> {
        let used = self.rows.iter().filter(|row| row.stats.messages > 0).count();
        if self.rows.len() > 4 * used + IDLE_ROWS {
            self.rows.retain(|row| row.stats.messages > 0);
            self.sorted = usize::MAX;
        }
        if self.sorted != self.rows.len() {
            self.rows.sort_by_key(|row| row.link);
            self.sorted = self.rows.len();
            self.indices = self.rows.iter().zip(0..).map(|(row, index)| (row.key, index)).collect();
        }
        self.earlier.clear();
        let mut taken = Vec::with_capacity(used);
        let rows = self.rows.iter_mut().filter(|row| row.stats.messages > 0);
        taken.extend(rows.map(|row| (row.link, std::mem::take(&mut row.stats))));
        taken.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn far_more_rows_than_cache_slots_stay_apart() {
        let (mut traffic, sites) = (TrafficTable::default(), CallSites::default());
        for _ in 0..3 {
            for (rank, task) in (0..2000).flat_map(|rank| [(rank, SymbolId(0)), (rank, SymbolId(7))]) {
                let sent = traffic.count(
                    TrafficKind::PointToPoint,
                    Peer::To(rank),
                    CallContext::new(task, 0),
                    rank.into(),
                    0,
                    &sites,
                );
                traffic.defer(sent);
                let received = traffic.count(
                    TrafficKind::PointToPoint,
                    Peer::From(rank),
                    CallContext::new(task, 0),
                    rank.into(),
                    0,
                    &sites,
                );
                traffic.divide_time(received, 10);
            }
        }
        let table = traffic.take();
        assert_eq!(table.len(), 8000);
        for (link, stats) in table.iter() {
            let (Peer::To(rank) | Peer::From(rank)) = link.peer else { panic!("{link:?}") };
            assert_eq!(*stats, TrafficStats { messages: 3, bytes: 3 * u64::from(rank), time_ns: 15 });
        }
        // The first `take` here drops the idle rows, after which the cache points to the wrong rows.
        for _ in 0..3 {
            traffic.count(
                TrafficKind::PointToPoint,
                Peer::To(1999),
                CallContext::new(SymbolId(7), 0),
                5,
                0,
                &sites,
            );
            traffic.count(
                TrafficKind::PointToPoint,
                Peer::To(0),
                CallContext::new(SymbolId(0), 0),
                4,
                0,
                &sites,
            );
            assert_eq!(Vec::from_iter(traffic.take().values().map(|stats| stats.bytes)), [4, 5]);
        }
    }
}
