//! A table of cumulative counters that one thread adds to, and whose growth another thread collects.
//!
//! The [`Writer`] finds a row by its key, in a hash table that only it uses. The [`Reader`] knows each row by a
//! label. The counters lie side by side in a *block* of fixed size. When that is full, the writer starts an empty
//! one, and the reader frees the old one once it has read its final values. That is how the table grows, and also
//! how it forgets keys that are no longer used.

use std::collections::BTreeSet;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use crate::counter::{Counter, growth};
use crate::sync::{Arc, AtomicBool, Mutex};

const FIRST_ROWS: usize = 16;
/// A small block has this many slots, so that the few keys of a hot loop seldom collide.
const MIN_SLOTS: usize = 512;
/// A block of this many rows is followed by a larger one only if most of its keys were ones that the table had
/// forgotten. A program may use new keys without end, such as the ids of new patches.
const MANY_ROWS: usize = 4096;
/// A block of this many rows takes 18 MB with its slots, and is never followed by a larger one.
const MOST_ROWS: usize = 1 << 18;
/// Only a block that fills in less than this is followed by a larger one.
const GROWTH_NS: u64 = 2_000_000_000;

/// The key of a row.
pub type Key = [u64; 2];
/// The counters of a row.
pub type Row = [Counter; 3];

/// What the writer has added to the table.
enum Addition<L> {
    Block(Arc<Box<[Row]>>),
    Row(L),
}

/// The additions that the reader has yet to see, oldest first.
struct Additions<L> {
    /// Whether the list has any. It saves the reader the lock.
    has_any: AtomicBool,
    list: Mutex<Vec<Addition<L>>>,
}

/// A position of the writer's hash table.
#[derive(Clone, Copy)]
struct Slot {
    key: Key,
    /// A row of the writer's block, or null if the slot is empty.
    row: *const Row,
}

// SAFETY: the pointer is only used as a shared reference to counters, which any thread may have.
unsafe impl Send for Slot {}

const EMPTY: Slot = Slot { key: [0; 2], row: std::ptr::null() };

/// A sample of the keys that were added lately, which shows whether forgotten keys come back.
#[derive(Default)]
struct RecentKeys {
    keys: BTreeSet<Key>,
    since_ns: u64,
    /// How many of the current block's keys were sampled, and how many of those had been added before.
    sampled: u32,
    repeated: u32,
}

impl RecentKeys {
    fn note(&mut self, key: Key, now_ns: u64) {
        if now_ns.saturating_sub(self.since_ns) > 2 * GROWTH_NS {
            *self = Self { since_ns: now_ns, ..Self::default() };
        }
        if hash(key).is_multiple_of(256) {
            self.sampled += 1;
            self.repeated += u32::from(!self.keys.insert(key));
        }
    }

    /// Returns whether most keys of the block that has just filled had been added before.
    fn end_block(&mut self) -> bool {
        2 * std::mem::take(&mut self.repeated) > std::mem::take(&mut self.sampled)
    }
}

/// The side of the table that counts.
pub struct Writer<L> {
    /// An open-addressed hash table with at least twice as many slots as the block has rows. Its size is a power of two.
    slots: Box<[Slot]>,
    block: Arc<Box<[Row]>>,
    used_rows: usize,
    /// When the block got its first row.
    begun_ns: u64,
    recent: RecentKeys,
    additions: Arc<Additions<L>>,
}

/// The side of the table that collects.
pub struct Reader<L> {
    block: Arc<Box<[Row]>>,
    /// The label of each row of the block, and its counts at the last collection.
    rows: Vec<(L, [u64; 3])>,
    additions: Arc<Additions<L>>,
}

/// Returns the two sides of an empty table.
pub fn new<L>() -> (Writer<L>, Reader<L>) {
    let block = Arc::new(Box::<[Row]>::default());
    let additions = Arc::new(Additions { has_any: AtomicBool::new(false), list: Mutex::new(Vec::new()) });
    let reader = Reader { block: block.clone(), rows: Vec::new(), additions: additions.clone() };
    (
        Writer {
            slots: [EMPTY].into(),
            block,
            used_rows: 0,
            begun_ns: 0,
            recent: RecentKeys::default(),
            additions,
        },
        reader,
    )
}

#[inline(always)]
fn hash([first, second]: Key) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let product = u128::from(first ^ GOLDEN_RATIO) * u128::from(second ^ GOLDEN_RATIO.rotate_left(23));
    ((product >> 64) as u64 ^ product as u64) as usize
}

impl<L> Writer<L> {
    /// Returns the row of `key`, or `None` if it has to be [added](Self::add).
    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<&Row> {
        let mut at = hash(key);
        loop {
            // SAFETY: there is at least one slot, and the mask makes the index less than their number.
            let slot = unsafe { self.slots.get_unchecked(at & (self.slots.len() - 1)) };
            if (slot.key[0] == key[0] && slot.key[1] == key[1]) || slot.row.is_null() {
                // SAFETY: the slots are emptied whenever the block is replaced, and `self` keeps the block alive.
                return unsafe { slot.row.as_ref() };
            }
            std::hint::cold_path();
            at = at.wrapping_add(1);
        }
    }

    /// Adds a row for `key`, which [`Self::find`] has not found. The time decides whether a full table grows.
    pub fn add(&mut self, key: Key, label: L, now_ns: u64) -> &Row {
        let is_full = self.used_rows == self.block.len();
        self.recent.note(key, now_ns);
        if is_full {
            let is_needed = self.recent.end_block() || self.block.len() < MANY_ROWS;
            let grows = is_needed && now_ns.saturating_sub(self.begun_ns) < GROWTH_NS;
            let rows = (self.block.len() << u32::from(grows)).clamp(FIRST_ROWS, MOST_ROWS);
            self.block = Arc::new((0..rows).map(|_| Row::default()).collect());
            (self.slots, self.used_rows, self.begun_ns) =
                (vec![EMPTY; MIN_SLOTS.max(2 * rows)].into(), 0, now_ns);
        }
        let (mask, row) = (self.slots.len() - 1, &self.block[self.used_rows]);
        let mut at = hash(key) & mask;
        while !self.slots[at].row.is_null() {
            at = (at + 1) & mask;
        }
        (self.slots[at], self.used_rows) = (Slot { key, row }, self.used_rows + 1);

        let mut list = self.additions.list.lock().unwrap_or_else(PoisonError::into_inner);
        list.extend(is_full.then(|| Addition::Block(self.block.clone())));
        list.push(Addition::Row(label));
        self.additions.has_any.store(true, Relaxed);
        row
    }
}

impl<L> Reader<L> {
    /// Passes each row that has grown since the last call to `take`, with its growth. A label can come several times.
    #[inline]
    pub fn collect(&mut self, mut take: impl FnMut(&L, [u64; 3])) {
        if self.additions.has_any.load(Relaxed) {
            let mut list = self.additions.list.lock().unwrap_or_else(PoisonError::into_inner);
            self.additions.has_any.store(false, Relaxed);
            let additions = std::mem::take(&mut *list);
            drop(list);
            for addition in additions {
                match addition {
                    Addition::Row(label) => self.rows.push((label, [0; 3])),
                    Addition::Block(block) => {
                        self.collect_block(&mut take);
                        (self.block, self.rows) = (block, Vec::new());
                    }
                }
            }
        }
        self.collect_block(&mut take);
    }

    #[inline]
    fn collect_block(&mut self, take: &mut impl FnMut(&L, [u64; 3])) {
        for (counters, (label, last)) in self.block.iter().zip(&mut self.rows) {
            if let Some(growth) = growth(counters, last) {
                take(label, growth);
            }
        }
    }
}
