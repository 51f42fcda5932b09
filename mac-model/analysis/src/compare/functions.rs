//! Finds the sampled function whose time has changed between the base run and another.
//!
//! A function's time includes that of the system's libraries which it calls, and its file I/O. Each run numbers its
//! functions differently, so they are matched by name.

use std::collections::BTreeMap;

use rankscope_model::function_kind::FunctionKind;
use rankscope_model::samples::Activity;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;

use crate::sampled::{MIN_SAMPLES, is_beyond_error, owned_times};

/// A function is named if it has this share of the change in compute time.
const EXPLAINING_SHARE: f64 = 0.25;

/// A function's time per step or in total, as the mean over the ranks.
#[derive(Clone, Copy, Debug, Default)]
struct Estimate {
    ns: f64,
    variance: f64,
    samples: u64,
}

/// The time in each function of a run. It is empty if the run was not sampled.
#[derive(Clone, Debug, Default)]
pub(super) struct FunctionTimes(BTreeMap<String, Estimate>);

/// A function whose time differs by more than the error of its samples.
#[derive(Clone, Debug)]
pub struct FunctionChange {
    /// Its name.
    pub name: String,
    /// Its time in the base, in nanoseconds.
    pub base: f64,
    /// Its time in the compared run.
    pub other: f64,
}

impl FunctionTimes {
    pub(super) fn new(symbols: &Symbols, slice: &Slice) -> Self {
        let (functions, mut times) = (symbols.functions(), BTreeMap::<_, Estimate>::new());
        for data in slice.ranks.values() {
            let divisor = slice.basis().divisor_for(data) * slice.ranks.len() as f64;
            for (id, sampled) in owned_times(functions, data, |key| {
                matches!(key.activity, Activity::Compute | Activity::Io) || key.waits_for_gpu(functions)
            }) {
                let time = times.entry(functions.get(id).namesake).or_default();
                time.ns += sampled.time_ns as f64 / divisor;
                time.variance += sampled.variance() / (divisor * divisor);
                time.samples = time.samples.saturating_add(sampled.count);
            }
        }
        times.retain(|&id, _| {
            !matches!(functions.get(id).kind, FunctionKind::Placeholder | FunctionKind::OpenMp)
        });
        Self(times.into_iter().map(|(id, time)| (functions.get(id).name.clone(), time)).collect())
    }

    /// Returns the mean over repeats of a run.
    pub(super) fn mean_of<'a>(repeats: impl ExactSizeIterator<Item = &'a Self>) -> Self {
        let (count, mut times) = (repeats.len() as f64, BTreeMap::<_, Estimate>::new());
        for (name, own) in repeats.flat_map(|run| &run.0) {
            let time = times.entry(name.clone()).or_default();
            (time.ns, time.variance) =
                (time.ns + own.ns / count, time.variance + own.variance / (count * count));
            time.samples = time.samples.saturating_add(own.samples);
        }
        Self(times)
    }

    /// Returns the function that has most of `change_ns`, by which `other` computes longer than this run.
    pub(super) fn changed_in(&self, other: &Self, change_ns: f64) -> Option<FunctionChange> {
        let both = |name| [self, other].map(|run| run.0.get(name).copied().unwrap_or_default());
        let share = |name| both(name)[1].ns / change_ns - both(name)[0].ns / change_ns;
        let name = self.0.keys().chain(other.0.keys()).max_by(|&a, &b| share(a).total_cmp(&share(b)))?;
        let [base, new] = both(name);
        let is_clear = base.samples.max(new.samples) >= MIN_SAMPLES
            && is_beyond_error(new.ns - base.ns, base.variance + new.variance);
        (is_clear && share(name) >= EXPLAINING_SHARE && !self.0.is_empty() && !other.0.is_empty())
            .then(|| FunctionChange { name: name.clone(), base: base.ns, other: new.ns })
    }
}
