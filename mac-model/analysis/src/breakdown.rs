//! Splits each rank's time into categories: each task (a timed region of the application), each MPI function,
//! and other compute.
//!
//! A slice is a range of steps, with each rank's measurements summed over it. Times are in nanoseconds on the
//! slice's basis, which is per step, per second or in total.

use std::collections::BTreeMap;

use rankscope_model::frame::FrameData;
use rankscope_model::samples::Activity;
use rankscope_model::symbols::Symbols;
use rankscope_model::time_category::{TimeCategory, time_by_category};
use rankscope_store::slice::Slice;
use rustc_hash::FxHashMap;

use crate::sampled::owned_times;

/// Finds `rank` in a list that is sorted by rank. Such a list seldom has gaps, so the direct index is tried
/// first.
pub(super) fn index_by<T>(sorted: &[T], rank: u32, rank_of: impl Fn(&T) -> u32) -> Option<usize> {
    let direct = sorted.get(rank as usize).filter(|entry| rank_of(entry) == rank);
    direct.map(|_| rank as usize).or_else(|| sorted.binary_search_by_key(&rank, rank_of).ok())
}

/// The time of every rank in each category.
pub struct Breakdown {
    /// Each category with its mean over the ranks, greatest first.
    pub means: Vec<(TimeCategory, f64)>,
    /// The greatest time of any rank in any category.
    pub longest: f32,
    /// Each rank in ascending order, with the end of its entries in `rows`.
    ranks: Vec<(u32, usize)>,
    /// The entries of all ranks: a category's index in `means`, and the rank's time in it.
    rows: Vec<(u32, f32)>,
}

impl Breakdown {
    /// Computes the breakdown of a slice.
    pub fn new(symbols: &Symbols, slice: &Slice) -> Self {
        Self::of_times(slice, |data| {
            let wait_ns = if data.tasks.is_empty() { data.gpu_wait_ns(symbols.functions()) } else { 0 };
            let without_wait = move |(category, ns): (_, u64)| {
                (category, if category == TimeCategory::Untasked { ns.saturating_sub(wait_ns) } else { ns })
            };
            time_by_category(symbols, data)
                .map(without_wait)
                .chain((wait_ns > 0).then_some((TimeCategory::GpuWait, wait_ns)))
        })
    }

    /// Works as [`Self::new`] does, but splits the compute time by the sampled functions that own it, and not by task.
    /// Returns `None` if the slice has no samples.
    pub fn by_function(symbols: &Symbols, slice: &Slice) -> Option<Self> {
        let times = |data| {
            let functions = owned_times(symbols.functions(), data, |key| {
                key.activity == Activity::Compute && !key.waits_for_gpu(symbols.functions())
            });
            let functions =
                functions.into_iter().map(|(id, sampled)| (TimeCategory::Sampled(id), sampled.time_ns));
            let blocked = [
                (TimeCategory::Io, data.blocked.io_ns),
                (TimeCategory::Idle, data.blocked.idle_ns),
                (TimeCategory::GpuWait, data.gpu_wait_ns(symbols.functions())),
            ];
            let mpi =
                time_by_category(symbols, data).filter(|time| matches!(time.0, TimeCategory::Function(_)));
            functions.chain(blocked.into_iter().filter(|time| time.1 > 0)).chain(mpi)
        };
        slice.ranks.values().any(|data| !data.stacks.is_empty()).then(|| Self::of_times(slice, times))
    }

    fn of_times<'a, I: Iterator<Item = (TimeCategory, u64)>>(
        slice: &'a Slice,
        times: impl Fn(&'a FrameData) -> I,
    ) -> Self {
        let (mut means, mut ranks, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        let mut indices: FxHashMap<TimeCategory, u32> = FxHashMap::default();
        for (&rank, data) in &slice.ranks {
            let divisor = slice.basis().divisor_for(data);
            for (category, ns) in times(data) {
                let index = *indices.entry(category).or_insert_with(|| {
                    means.push((category, 0.0));
                    means.len() as u32 - 1
                });
                means[index as usize].1 += ns as f64 / divisor / slice.ranks.len() as f64;
                rows.push((index, (ns as f64 / divisor) as f32));
            }
            ranks.push((rank, rows.len()));
        }
        // Sorting changes the categories' indices, so the rows are renumbered.
        means.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut sorted = vec![0; means.len()];
        (0..).zip(&means).for_each(|(index, (category, _))| sorted[indices[category] as usize] = index);
        rows.iter_mut().for_each(|(index, _)| *index = sorted[*index as usize]);
        Self { means, longest: rows.iter().fold(0.0, |most, row| row.1.max(most)), ranks, rows }
    }

    /// Subtracts `base`, the breakdown of the run to compare with, which must use the same symbol table. In
    /// the result, the categories that changed most on any rank come first, and `longest` is that greatest
    /// change.
    pub fn minus(&self, base: &Self) -> Self {
        let signed = |all: &Self, rank, sign: f32| -> Vec<(TimeCategory, f32)> {
            all.of_rank(rank).iter().map(|&(index, ns)| (all.means[index as usize].0, sign * ns)).collect()
        };
        let change = |rank| {
            let mut sums: BTreeMap<TimeCategory, f32> = BTreeMap::new();
            let both = [signed(self, rank, 1.0), signed(base, rank, -1.0)].concat();
            both.into_iter().for_each(|(category, ns)| *sums.entry(category).or_default() += ns);
            sums
        };
        // For each category: its greatest change on any rank, and its mean change.
        let mut moved: BTreeMap<TimeCategory, (f32, f64)> = BTreeMap::new();
        for (category, ns) in self.ranks.iter().flat_map(|&(rank, _)| change(rank)) {
            let (most, mean) = moved.entry(category).or_default();
            (*most, *mean) = (most.max(ns.abs()), *mean + f64::from(ns) / self.ranks.len() as f64);
        }
        let mut means: Vec<(TimeCategory, f64)> =
            moved.iter().map(|(&category, &(_, mean))| (category, mean)).collect();
        means.sort_by(|a, b| moved[&b.0].0.total_cmp(&moved[&a.0].0));
        let indices: FxHashMap<TimeCategory, u32> = means.iter().map(|mean| mean.0).zip(0..).collect();
        let (mut ranks, mut rows) = (Vec::new(), Vec::new());
        for &(rank, _) in &self.ranks {
            rows.extend(change(rank).into_iter().map(|(category, ns)| (indices[&category], ns)));
            ranks.push((rank, rows.len()));
        }
        Self { longest: means.first().map_or(0.0, |first| moved[&first.0].0), means, ranks, rows }
    }

    /// Returns a rank's times, each with its category's index in [`Self::means`]. Empty if the rank has no
    /// data.
    pub fn of_rank(&self, rank: u32) -> &[(u32, f32)] {
        let Some(at) = index_by(&self.ranks, rank, |entry| entry.0) else { return &[] };
        &self.rows[at.checked_sub(1).map_or(0, |before| self.ranks[before].1)..self.ranks[at].1]
    }

    /// Returns each category's mean over those of `ranks` that have data, in the order of [`Self::means`].
    /// All are NaN if none has data.
    pub fn mean_of(&self, ranks: impl IntoIterator<Item = u32>) -> Vec<f64> {
        let (mut sums, mut count) = (vec![0.0; self.means.len()], 0_u32);
        for rows in ranks.into_iter().map(|rank| self.of_rank(rank)).filter(|rows| !rows.is_empty()) {
            rows.iter().for_each(|&(index, ns)| sums[index as usize] += f64::from(ns));
            count += 1;
        }
        sums.into_iter().map(|sum| sum / f64::from(count)).collect()
    }

    /// Returns whether any time was spent in a task.
    pub fn has_tasks(&self) -> bool {
        self.means.iter().any(|(category, _)| matches!(category, TimeCategory::Task(_)))
    }
}
