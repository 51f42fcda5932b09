//! What the samples of the ranks' call stacks show: the time in each function and line, who calls MPI, and the
//! function in which some ranks differ from the others.
//!
//! All times here are estimates, with an error that follows from the number of samples. A *slice* is a range of
//! steps, with each rank's measurements summed over it. A function *owns* the time in itself and in the system's
//! libraries that it calls.

mod callers;
mod flame;
mod function_times;
mod owners;
mod stalled;

use rankscope_model::frame::FrameData;
use rankscope_model::functions::FunctionId;
use rankscope_model::samples::{Activity, SampleKey, Sampled};
use rankscope_model::stack::Placeholder;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::table::{Merge, Table, total};
use rankscope_store::slice::Slice;
use rustc_hash::FxHashMap;

pub use self::callers::{Callers, MpiCaller, mpi_callers};
pub use self::flame::{FlameGraph, FlameNode};
pub use self::function_times::{FunctionTime, function_times};
pub use self::owners::{
    Excess, MIN_SAMPLES, RankBesideOthers, computing, dominant, is_beyond_error, is_work, owned_times,
};
pub use self::stalled::{StalledStack, stalled_stacks};

/// The samples of all ranks, threads and tasks together.
pub type Stacks = Table<SampleKey, Sampled>;

/// Returns a rank's samples. Those of each MPI function are scaled to its measured time, because a rank that waits
/// in the kernel takes few samples.
fn calibrated<'a>(symbols: &'a Symbols, data: &'a FrameData) -> impl Iterator<Item = (SampleKey, Sampled)> {
    let functions = symbols.functions();
    let in_mpi = data.stacks.iter().filter(|(key, _)| key.activity == Activity::Mpi);
    let sampled: Table<FunctionId, u64> =
        in_mpi.map(|(key, it)| (key.innermost(functions), it.time_ns)).collect();
    // Samples whose MPI function is not known have a part of each function's time.
    let unnamed_ns = sampled.get(&Placeholder::Mpi.into()).copied().unwrap_or(0);
    let named_share = 1.0 - unnamed_ns as f64 / total(sampled.values()).max(1) as f64;
    let factor = |(&id, &sampled_ns): (&FunctionId, &u64)| {
        let is_it =
            |symbol| matches!(symbols.get(symbol), Symbol::Function(name) if *name == functions.get(id).name);
        let (_, calls) = data.functions.iter().find(|row| is_it(*row.0))?;
        Some((id, named_share * calls.time_ns as f64 / sampled_ns.max(1) as f64))
    };
    let factors: FxHashMap<FunctionId, f64> = sampled.iter().filter_map(factor).collect();
    data.stacks.iter().map(move |(&key, &sampled)| {
        let factor =
            (key.activity == Activity::Mpi).then(|| factors.get(&key.innermost(functions))).flatten();
        (
            key,
            factor.map_or(sampled, |factor| Sampled {
                time_ns: (sampled.time_ns as f64 * factor) as u64,
                ..sampled
            }),
        )
    })
}

/// Adds up the samples of a slice, by stack and activity.
pub fn merge_stacks(symbols: &Symbols, slice: &Slice) -> Stacks {
    let mut stacks: FxHashMap<SampleKey, Sampled> = FxHashMap::default();
    for (key, sampled) in slice.ranks.values().flat_map(|data| calibrated(symbols, data)) {
        stacks.entry(SampleKey { thread: 0, task: SymbolId::NONE, ..key }).or_default().merge(&sampled);
    }
    stacks.into_iter().collect()
}
