//! One thread's share of the matrix.

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::limits::RANKS;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Merge, Table};
use rustc_hash::FxHashMap;

use super::sites::{PLACE_BITS, Sites};

/// Below it lie the peer, the kind and the peer's variant.
const ORIGIN_SHIFT: u32 = RANKS.ilog2() + 5;
const GUESS_BITS: u32 = 10;
/// Rows that had no message in a frame are dropped once there are many more than this.
const IDLE_ROWS: usize = 256;

struct Row {
    key: u64,
    link: TrafficKey,
    volume: TrafficStats,
}

pub struct Links {
    /// They outlive a sweep, as the next frame tends to need the same ones. They are in order if `sorted` is their number.
    rows: Vec<Row>,
    sorted: usize,
    places: FxHashMap<u64, u32>,
    /// By a hash of the key, the row that last had that hash. It spares nearly every look-up.
    guesses: [u32; 1 << GUESS_BITS],
    /// The rows of the messages of the call in progress, but for its last.
    earlier: Vec<u32>,
}

impl Default for Links {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            sorted: 0,
            places: FxHashMap::default(),
            guesses: [0; _],
            earlier: Vec::new(),
        }
    }
}

/// What the messages of one call have in common: its task, and the place of its site in the thread's table.
#[derive(Clone, Copy)]
pub struct Origin(u64);

impl Origin {
    /// The limits on names keep a task's id within its 22 bits.
    #[inline(always)]
    pub fn new(task: SymbolId, site: u32) -> Self {
        Self((u64::from(task.0) << PLACE_BITS | u64::from(site)) << ORIGIN_SHIFT)
    }

    fn parts(self) -> (SymbolId, u32) {
        let both = self.0 >> ORIGIN_SHIFT;
        (SymbolId((both >> PLACE_BITS) as u32), both as u32 % (1 << PLACE_BITS))
    }
}

/// The link in one word.
#[inline(always)]
fn key(kind: TrafficKind, peer: Peer, origin: Origin) -> u64 {
    let (variant, other) = peer.to_parts();
    origin.0 | u64::from(other << 5 | (kind as u32) << 3 | u32::from(variant))
}

/// The place of `key` in a table of 2^`bits`.
#[inline(always)]
pub fn hash_index(key: u64, bits: u32) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bits)) as usize
}

impl Links {
    /// Counts a message, and returns its row.
    #[inline(always)]
    pub fn count(
        &mut self,
        kind: TrafficKind,
        peer: Peer,
        origin: Origin,
        bytes: u64,
        time_ns: u64,
        sites: &Sites,
    ) -> u32 {
        let key = key(kind, peer, origin);
        let guess = self.guesses[hash_index(key, GUESS_BITS)];
        match self.rows.get_mut(guess as usize) {
            Some(Row { key: known, volume, .. }) if *known == key => {
                volume.messages += 1;
                volume.bytes = volume.bytes.wrapping_add(bytes);
                volume.time_ns += time_ns;
                guess
            }
            _ => self.count_unguessed(kind, peer, origin, bytes, time_ns, sites),
        }
    }

    #[cold]
    fn count_unguessed(
        &mut self,
        kind: TrafficKind,
        peer: Peer,
        origin: Origin,
        bytes: u64,
        time_ns: u64,
        sites: &Sites,
    ) -> u32 {
        let key = key(kind, peer, origin);
        let place = *self.places.entry(key).or_insert_with(|| {
            let (task, site) = origin.parts();
            self.rows.push(Row {
                key,
                link: TrafficKey { kind, peer, task, site: sites.id(site) },
                volume: TrafficStats::default(),
            });
            self.rows.len() as u32 - 1
        });
        self.guesses[hash_index(key, GUESS_BITS)] = place;
        self.rows[place as usize].volume.merge(&TrafficStats { messages: 1, bytes, time_ns });
        place
    }

    /// Keeps the row of a message that is not its call's last.
    #[inline(always)]
    pub fn remember(&mut self, row: u32) {
        self.earlier.push(row);
    }

    /// Shares a call's time among its messages.
    #[inline(always)]
    pub fn share(&mut self, last: u32, mut ns: u64) {
        if !self.earlier.is_empty() {
            ns = self.share_with_earlier(ns);
        }
        self.rows[last as usize].volume.time_ns += ns;
    }

    #[inline(never)]
    fn share_with_earlier(&mut self, ns: u64) -> u64 {
        let each_ns = ns / (self.earlier.len() as u64 + 1);
        self.earlier.drain(..).for_each(|row| self.rows[row as usize].volume.time_ns += each_ns);
        each_ns
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TrafficKey, &TrafficStats)> {
        self.rows.iter().map(|row| (&row.link, &row.volume))
    }

    pub fn take(&mut self) -> Table<TrafficKey, TrafficStats> {
        let used = self.rows.iter().filter(|row| row.volume.messages > 0).count();
        if self.rows.len() > 4 * used + IDLE_ROWS {
            self.rows.retain(|row| row.volume.messages > 0);
            self.sorted = usize::MAX;
        }
        if self.sorted != self.rows.len() {
            self.rows.sort_by_key(|row| row.link);
            self.sorted = self.rows.len();
            self.places = self.rows.iter().zip(0..).map(|(row, place)| (row.key, place)).collect();
        }
        self.earlier.clear();
        let mut taken = Vec::with_capacity(used);
        let rows = self.rows.iter_mut().filter(|row| row.volume.messages > 0);
        taken.extend(rows.map(|row| (row.link, std::mem::take(&mut row.volume))));
        taken.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn far_more_links_than_guesses_stay_apart() {
        let (mut links, sites) = (Links::default(), Sites::default());
        for _ in 0..3 {
            for (rank, task) in (0..2000).flat_map(|rank| [(rank, SymbolId(0)), (rank, SymbolId(7))]) {
                let sent = links.count(
                    TrafficKind::PointToPoint,
                    Peer::To(rank),
                    Origin::new(task, 0),
                    rank.into(),
                    0,
                    &sites,
                );
                links.remember(sent);
                let received = links.count(
                    TrafficKind::PointToPoint,
                    Peer::From(rank),
                    Origin::new(task, 0),
                    rank.into(),
                    0,
                    &sites,
                );
                links.share(received, 10);
            }
        }
        let table = links.take();
        assert_eq!(table.len(), 8000);
        for (link, volume) in table.iter() {
            let (Peer::To(rank) | Peer::From(rank)) = link.peer else { panic!("{link:?}") };
            assert_eq!(*volume, TrafficStats { messages: 3, bytes: 3 * u64::from(rank), time_ns: 15 });
        }
        // The first of these sweeps drops the idle rows, and the guesses then point astray.
        for _ in 0..3 {
            links.count(TrafficKind::PointToPoint, Peer::To(1999), Origin::new(SymbolId(7), 0), 5, 0, &sites);
            links.count(TrafficKind::PointToPoint, Peer::To(0), Origin::new(SymbolId(0), 0), 4, 0, &sites);
            assert_eq!(Vec::from_iter(links.take().values().map(|volume| volume.bytes)), [4, 5]);
        }
    }
}
