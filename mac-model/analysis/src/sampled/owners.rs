//! Finds the function in which a rank spends more time than the others.
//!
//! A function *owns* the time in itself and in the system's libraries that it calls.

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

/// Returns the function in which `rank` is furthest above the other ranks, if the samples make that clear.
pub fn excess_on_rank(functions: &Functions, slice: &Slice, rank: u32) -> Option<Excess> {
    let computing = |data: &FrameData| owned_times(functions, data, |key| key.activity == Activity::Compute);
    let (own, mut others, mut count) = (computing(slice.ranks.get(&rank)?), Table::default(), 0.0);
    // A rank that has computed and has no samples could not be sampled.
    for (_, data) in slice.ranks.iter().filter(|(other, data)| **other != rank && !data.stacks.is_empty()) {
        others.merge(&computing(data));
        count += 1.0;
    }
    let is_work = |id: &FunctionId| {
        !matches!(functions.get(*id).kind, FunctionKind::OpenMp | FunctionKind::Placeholder)
    };
    let theirs = |id: &FunctionId| others.get(id).copied().unwrap_or_default();
    let candidates = own.iter().filter(|(id, _)| count > 0.0 && is_work(id));
    let excesses = candidates.map(|(id, &own)| Excess {
        function: *id,
        own,
        others_ns: theirs(id).time_ns as f64 / count,
    });
    let size_ns = |excess: &Excess| excess.own.time_ns as f64 - excess.others_ns;
    let best = excesses.max_by(|a, b| size_ns(a).total_cmp(&size_ns(b)))?;
    let whole_ns = total(own.values()).time_ns as f64 - total(others.values()).time_ns as f64 / count;
    let variance = best.own.variance() + theirs(&best.function).variance() / (count * count);
    let is_clear = best.own.count >= MIN_SAMPLES && is_beyond_error(size_ns(&best), variance);
    (is_clear && size_ns(&best) >= MIN_EXCESS_SHARE * whole_ns.max(0.0)).then_some(best)
}
