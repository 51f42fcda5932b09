//! Finds the function in which a rank spends more time than the others.
//!
//! A function *owns* the time in itself and in the system's libraries that it calls.

use std::collections::BTreeMap;

use rankscope_model::frame::FrameData;
use rankscope_model::function_kind::FunctionKind;
use rankscope_model::functions::{FunctionId, Functions};
use rankscope_model::samples::{Activity, SampleKey, Sampled};
use rankscope_model::table::{Merge, Table, total};
use rankscope_store::slice::Slice;

/// No statement about a function rests on fewer samples than this.
pub const MIN_SAMPLES: u64 = 15;
/// A difference counts if it is this many times its standard error.
const MIN_STANDARD_ERRORS: f64 = 3.0;
/// A function is named if it has this share of the rank's whole excess.
const MIN_EXCESS_SHARE: f64 = 0.25;

/// Whether a difference of sampled times is more than chance, given the sum of their variances.
pub fn is_beyond_error(difference_ns: f64, variance: f64) -> bool {
    difference_ns.abs() > MIN_STANDARD_ERRORS * variance.sqrt()
}

/// Returns the time that each function owns among those of a rank's samples that are wanted.
pub fn owned_times(
    functions: &Functions,
    data: &FrameData,
    is_wanted: impl Fn(&SampleKey) -> bool,
) -> Table<FunctionId, Sampled> {
    let wanted = data.stacks.iter().filter(|(key, _)| is_wanted(key));
    wanted.map(|(key, &sampled)| (key.owner(functions), sampled)).collect()
}

/// A function in which one rank computes for longer than the others.
#[derive(Clone, Copy, Debug)]
pub struct Excess {
    /// The function.
    pub function: FunctionId,
    /// The time that it owns on that rank.
    pub own: Sampled,
    /// The mean of that time over the other ranks.
    pub others_ns: f64,
}

/// Returns the function that owns at least half of these samples, if they are enough.
pub fn dominant(functions: &Functions, times: &Table<FunctionId, Sampled>) -> Option<FunctionId> {
    let (&id, sampled) =
        times.iter().filter(|row| is_work(functions, *row.0)).max_by_key(|row| row.1.time_ns)?;
    (sampled.count >= MIN_SAMPLES && sampled.time_ns >= total(times.values()).time_ns / 2).then_some(id)
}

/// Returns whether time in the function is the program's work. The threads of an OpenMP runtime mostly wait.
pub fn is_work(functions: &Functions, id: FunctionId) -> bool {
    !matches!(functions.get(id).kind, FunctionKind::OpenMp | FunctionKind::Placeholder)
}

/// Returns the compute time that each function owns on a rank, with its waits for a GPU, whether those spin or sleep.
pub fn computing(functions: &Functions, data: &FrameData) -> Table<FunctionId, Sampled> {
    owned_times(functions, data, |key| key.activity == Activity::Compute || key.waits_for_gpu(functions))
}

/// The functions of a rank that stands out, beside those of the ranks that it is compared with.
#[derive(Default)]
pub struct RankBesideOthers {
    /// The samples of the rank.
    pub own: Table<FunctionId, Sampled>,
    /// The mean time of the others, and the square of its standard error.
    others: BTreeMap<FunctionId, [f64; 2]>,
    has_others: bool,
}

impl RankBesideOthers {
    /// Adds a range of steps, in which the rank has done `own`. It need not be the same rank in each range.
    pub fn add<'a>(
        &mut self,
        functions: &Functions,
        own: &FrameData,
        others: impl Iterator<Item = &'a FrameData>,
    ) {
        let (mut sum, mut count) = (Table::default(), 0.0);
        for data in others {
            sum.merge(&computing(functions, data));
            count += 1.0;
        }
        self.own.merge(&computing(functions, own));
        self.has_others |= count > 0.0;
        for (id, sampled) in sum {
            let [ns, variance] = self.others.entry(id).or_default();
            (*ns, *variance) =
                (*ns + sampled.time_ns as f64 / count, *variance + sampled.variance() / (count * count));
        }
    }

    /// Returns the others' mean time in a function, and the square of its standard error.
    pub fn others(&self, id: FunctionId) -> [f64; 2] {
        self.others.get(&id).copied().unwrap_or_default()
    }

    /// Returns the function in which the rank is furthest above the others, if the samples make that clear. The function
    /// `left_out` is ignored.
    pub fn excess(&self, functions: &Functions, left_out: Option<FunctionId>) -> Option<Excess> {
        let counted = || self.own.iter().filter(|row| Some(*row.0) != left_out);
        let excesses =
            counted().map(|(&function, &own)| Excess { function, own, others_ns: self.others(function)[0] });
        let size_ns = |excess: &Excess| excess.own.time_ns as f64 - excess.others_ns;
        let candidates = excesses.filter(|it| self.has_others && is_work(functions, it.function));
        let best = candidates.max_by(|a, b| size_ns(a).total_cmp(&size_ns(b)))?;
        let others_ns: f64 =
            self.others.iter().filter(|row| Some(*row.0) != left_out).map(|row| row.1[0]).sum();
        let whole_ns = total(counted().map(|row| row.1)).time_ns as f64 - others_ns;
        let variance = best.own.variance() + self.others(best.function)[1];
        let is_clear = best.own.count >= MIN_SAMPLES && is_beyond_error(size_ns(&best), variance);
        (is_clear && size_ns(&best) >= MIN_EXCESS_SHARE * whole_ns.max(0.0)).then_some(best)
    }

    /// Compares `rank` with those ranks of a slice that `is_peer` accepts.
    pub fn in_slice(functions: &Functions, slice: &Slice, rank: u32, is_peer: impl Fn(u32) -> bool) -> Self {
        // A rank that has computed and has no samples could not be sampled.
        let others = slice
            .ranks
            .iter()
            .filter(|&(&other, data)| other != rank && is_peer(other) && !data.stacks.is_empty());
        let mut both = Self::default();
        slice.ranks.get(&rank).inspect(|own| both.add(functions, own, others.map(|row| &**row.1)));
        both
    }
}
