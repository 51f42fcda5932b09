//! The time in each task over one bin of the overview, in about 9 bytes for each task.
//!
//! A task is a named, timed region of the application, and a bin sums up all ranks over a range of steps. A run can
//! have thousands of tasks in each of hundreds of bins. The rows therefore stay packed while bins are merged, written
//! to the index and loaded from it. Only a reader that looks up single tasks in a bin unpacks that bin.

use std::sync::OnceLock;

use rankscope_format::columns::{read_number, read_number_as, write_number};
use rankscope_model::symbols::SymbolId;
use serde::{Deserialize, Serialize};

/// One task over all ranks in a bin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TaskStats {
    /// The compute time, excluding nested tasks.
    pub compute_ns: u64,
    /// The compute and MPI time, including nested tasks.
    pub total_ns: u64,
    /// The highest rank's total time per step or per second.
    pub peak_ns: f32,
}

/// Rows of [`TaskStats`], sorted by task.
///
/// A row is the number of IDs skipped since the last row, the compute time and the zigzag-coded difference of the
/// total time from it, all in LEB128, and then the four bytes of the peak.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PackedTasks {
    #[serde(with = "serde_bytes")]
    bytes: Box<[u8]>,
    count: u32,
    #[serde(skip)]
    unpacked: OnceLock<Box<[(SymbolId, TaskStats)]>>,
}

impl PackedTasks {
    /// Packs `rows`, which must be sorted by task and have no task twice.
    pub(crate) fn new(rows: impl Iterator<Item = (SymbolId, TaskStats)>) -> Self {
        let (mut bytes, mut count, mut next_id) = (Vec::with_capacity(1024), 0, 0);
        for (SymbolId(id), TaskStats { compute_ns, total_ns, peak_ns }) in rows {
            let difference = total_ns.wrapping_sub(compute_ns);
            write_number(u64::from(id) - next_id, &mut bytes);
            write_number(compute_ns, &mut bytes);
            write_number(difference << 1 ^ (difference.cast_signed() >> 63).cast_unsigned(), &mut bytes);
            bytes.extend_from_slice(&peak_ns.to_le_bytes());
            (count, next_id) = (count + 1, u64::from(id) + 1);
        }
        // The bytes are copied, because shrinking an oversized buffer would leave holes in the heap.
        Self { bytes: bytes.as_slice().into(), count, unpacked: OnceLock::new() }
    }

    /// Returns the number of rows.
    pub(crate) fn len(&self) -> usize {
        self.count as usize
    }

    /// Returns the rows in order. The index's checksums keep malformed rows out; the first one would end the list.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (SymbolId, TaskStats)> {
        let (mut bytes, mut next_id) = (&*self.bytes, 0);
        std::iter::from_fn(move || {
            let id = read_number_as::<u32>(&mut bytes).ok()?.checked_add(next_id)?;
            let (compute_ns, difference) = (read_number(&mut bytes).ok()?, read_number(&mut bytes).ok()?);
            let total_ns = compute_ns.wrapping_add(difference >> 1 ^ (difference & 1).wrapping_neg());
            let peak;
            (peak, bytes) = bytes.split_first_chunk()?;
            next_id = id.checked_add(1)?;
            Some((SymbolId(id), TaskStats { compute_ns, total_ns, peak_ns: f32::from_le_bytes(*peak) }))
        })
    }

    /// Returns the row of `task`, or zeros if it has none. The first call unpacks all rows.
    pub(crate) fn get(&self, task: SymbolId) -> TaskStats {
        let rows = self.unpacked.get_or_init(|| self.rows().collect());
        rows.binary_search_by_key(&task, |row| row.0).map_or_else(|_| TaskStats::default(), |at| rows[at].1)
    }

    /// Returns `combine(own row, other row)` for every task that either has. A missing row is passed as zeros.
    pub(crate) fn combined(&self, other: &Self, combine: impl Fn(TaskStats, TaskStats) -> TaskStats) -> Self {
        let (mut own, mut theirs) = (self.rows(), other.rows());
        let (mut a, mut b, zeros) = (own.next(), theirs.next(), TaskStats::default());
        Self::new(std::iter::from_fn(|| {
            let task = match (a, b) {
                (Some(a), Some(b)) => a.0.min(b.0),
                _ => a.or(b)?.0,
            };
            let [left, right] = [a, b].map(|row| row.filter(|row| row.0 == task).map(|row| row.1));
            if left.is_some() {
                a = own.next();
            }
            if right.is_some() {
                b = theirs.next();
            }
            Some((task, combine(left.unwrap_or(zeros), right.unwrap_or(zeros))))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(task: u32, compute_ns: u64, total_ns: u64) -> (SymbolId, TaskStats) {
        (SymbolId(task), TaskStats { compute_ns, total_ns, peak_ns: total_ns as f32 / 3.0 })
    }

    #[test]
    fn rows_come_back_as_they_were_packed() {
        let rows = [row(0, 0, 0), row(1, u64::MAX, 0), row(300, 5, u64::MAX), row(u32::MAX - 1, 9, 7)];
        let packed = PackedTasks::new(rows.into_iter());
        assert_eq!((packed.len(), Vec::from_iter(packed.rows())), (4, rows.into()));
        assert_eq!([300, 299].map(|task| packed.get(SymbolId(task))), [rows[2].1, TaskStats::default()]);
    }

    #[test]
    fn combining_passes_zeros_for_a_task_that_one_side_lacks() {
        let [own, theirs] = [[row(1, 1, 0), row(4, 2, 0)], [row(4, 0, 3), row(9, 0, 6)]];
        let [own, theirs] = [own, theirs].map(|rows| PackedTasks::new(rows.into_iter()));
        let both = own.combined(&theirs, |own, theirs| TaskStats { compute_ns: own.compute_ns, ..theirs });
        assert_eq!(Vec::from_iter(both.rows()), [row(1, 1, 0), row(4, 2, 3), row(9, 0, 6)]);
    }
}
