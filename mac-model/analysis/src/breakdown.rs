//! Where a rank's time went: by task, and by MPI function.

use std::collections::BTreeMap;

use rankscope_model::symbols::Symbols;
use rankscope_model::time_category::{TimeCategory, time_by_category};
use rankscope_store::slice::Slice;
use rustc_hash::FxHashMap;

/// The place of `rank` in a list that is sorted by rank, and mostly has no gaps.
pub(super) fn index_by<T>(sorted: &[T], rank: u32, rank_of: impl Fn(&T) -> u32) -> Option<usize> {
    let direct = sorted.get(rank as usize).filter(|entry| rank_of(entry) == rank);
    direct.map(|_| rank as usize).or_else(|| sorted.binary_search_by_key(&rank, rank_of).ok())
}

/// The pieces of every rank in a slice, on the slice's basis.
pub struct Breakdown {
    /// The mean over ranks, greatest first.
    pub means: Vec<(TimeCategory, f64)>,
    /// The greatest piece of any rank.
    pub longest: f32,
    /// Each rank, in order, and where its rows end.
    ranks: Vec<(u32, usize)>,
    /// By their place in `means`.
    rows: Vec<(u32, f32)>,
}

impl Breakdown {
    pub fn new(symbols: &Symbols, slice: &Slice) -> Self {
        let (mut means, mut ranks, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        let mut places: FxHashMap<TimeCategory, u32> = FxHashMap::default();
        for (&rank, activity) in &slice.ranks {
            let divisor = slice.basis().divisor_for(activity);
            for (piece, ns) in time_by_category(symbols, activity) {
                let place = *places.entry(piece).or_insert_with(|| {
                    means.push((piece, 0.0));
                    means.len() as u32 - 1
                });
                means[place as usize].1 += ns as f64 / divisor / slice.ranks.len() as f64;
                rows.push((place, (ns as f64 / divisor) as f32));
            }
            ranks.push((rank, rows.len()));
        }
        means.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut sorted = vec![0; means.len()];
        (0..).zip(&means).for_each(|(place, (piece, _))| sorted[places[piece] as usize] = place);
        rows.iter_mut().for_each(|(place, _)| *place = sorted[*place as usize]);
        Self { means, longest: rows.iter().fold(0.0, |most, row| row.1.max(most)), ranks, rows }
    }

    /// With each piece less that of the `base`, whose symbols are the same. Those that moved most come first,
    /// and `longest` is the greatest change of any rank.
    pub fn minus(&self, base: &Self) -> Self {
        let signed = |all: &Self, rank, sign: f32| -> Vec<(TimeCategory, f32)> {
            all.of_rank(rank).iter().map(|&(place, ns)| (all.means[place as usize].0, sign * ns)).collect()
        };
        let change = |rank| {
            let mut sums: BTreeMap<TimeCategory, f32> = BTreeMap::new();
            let both = [signed(self, rank, 1.0), signed(base, rank, -1.0)].concat();
            both.into_iter().for_each(|(piece, ns)| *sums.entry(piece).or_default() += ns);
            sums
        };
        let mut moved: BTreeMap<TimeCategory, (f32, f64)> = BTreeMap::new();
        for (piece, ns) in self.ranks.iter().flat_map(|&(rank, _)| change(rank)) {
            let (most, mean) = moved.entry(piece).or_default();
            (*most, *mean) = (most.max(ns.abs()), *mean + f64::from(ns) / self.ranks.len() as f64);
        }
        let mut means: Vec<(TimeCategory, f64)> =
            moved.iter().map(|(&piece, &(_, mean))| (piece, mean)).collect();
        means.sort_by(|a, b| moved[&b.0].0.total_cmp(&moved[&a.0].0));
        let places: FxHashMap<TimeCategory, u32> = means.iter().map(|mean| mean.0).zip(0..).collect();
        let (mut ranks, mut rows) = (Vec::new(), Vec::new());
        for &(rank, _) in &self.ranks {
            rows.extend(change(rank).into_iter().map(|(piece, ns)| (places[&piece], ns)));
            ranks.push((rank, rows.len()));
        }
        Self { longest: means.first().map_or(0.0, |first| moved[&first.0].0), means, ranks, rows }
    }

    /// A rank's pieces, by their place in [`Self::means`]. Empty if it has no data.
    pub fn of_rank(&self, rank: u32) -> &[(u32, f32)] {
        let Some(at) = index_by(&self.ranks, rank, |entry| entry.0) else { return &[] };
        &self.rows[at.checked_sub(1).map_or(0, |before| self.ranks[before].1)..self.ranks[at].1]
    }

    /// The mean of each piece over those of `ranks` that have data, in the order of [`Self::means`];
    /// NaN if none has.
    pub fn mean_of(&self, ranks: impl IntoIterator<Item = u32>) -> Vec<f64> {
        let (mut sums, mut count) = (vec![0.0; self.means.len()], 0_u32);
        for rows in ranks.into_iter().map(|rank| self.of_rank(rank)).filter(|rows| !rows.is_empty()) {
            rows.iter().for_each(|&(place, ns)| sums[place as usize] += f64::from(ns));
            count += 1;
        }
        sums.into_iter().map(|sum| sum / f64::from(count)).collect()
    }

    pub fn has_tasks(&self) -> bool {
        self.means.iter().any(|(piece, _)| matches!(piece, TimeCategory::Task(_)))
    }
}
