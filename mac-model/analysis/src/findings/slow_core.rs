//! Tells whether a rank that computes for longer than the others has more work, or a slower core.
//!
//! Its time alone cannot say. More work mostly lies in some of its tasks or functions, whereas a slow core slows all of
//! them alike. A task is a named, timed region of the application.

use rankscope_config::frameworks::Counter;
use rankscope_model::application::has_atoms;
use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::total;
use rankscope_model::time_category::TimeCategory;

use super::context::AnalysisContext;
use super::figures::{Imbalance, SlowCoreEvidence};
use crate::sampled::{RankBesideOthers, is_beyond_error};

/// Cell counts, call counts, clock rates and slowdowns that differ by less than this factor count as equal.
const EQUAL_WITHIN: f64 = 1.15;
/// A core is not taken to be slower than the others by more than this factor, unless something else shows it.
const MAX_SLOWDOWN: f64 = 4.0;
/// A task or a function is large if it has this share of the time in all.
const LARGE_SHARE: f64 = 0.1;

pub(super) enum Cause {
    MoreWork,
    SlowCore(SlowCoreEvidence),
    /// Nothing tells the two apart.
    Either,
}

/// How a rank's slowdown is spread over its large tasks or functions.
enum Slowdown {
    /// It is the same in several of them.
    Even(SlowCoreEvidence),
    Uneven,
    Unknown,
}

/// `sampled` has the functions of `rank` beside those of the other `peers`, which have its role.
pub(super) fn cause(
    context: &AnalysisContext<'_>,
    rank: u32,
    peers: usize,
    imbalance: &Imbalance<'_>,
    sampled: &RankBesideOthers,
) -> Cause {
    let has_equal_cells = imbalance.cells.map(|load| load.cells_ratio < EQUAL_WITHIN);
    // The clock has to explain at least half of the excess.
    let explains = |rate: &f64| 1.0 / rate >= EQUAL_WITHIN.max((imbalance.max_ns / imbalance.mean_ns).sqrt());
    // The tasks are compared with their means over all ranks.
    let slowdown = match (peers == context.slice.ranks.len()).then(|| in_tasks(context, rank)) {
        None | Some(Slowdown::Unknown) => in_functions(sampled),
        Some(known) => known,
    };
    let others = peers as f64 - 1.0;
    let is_too_slow =
        imbalance.max_ns * others > MAX_SLOWDOWN * (imbalance.mean_ns * (others + 1.0) - imbalance.max_ns);
    match (clock_rate(context, rank).filter(explains), has_equal_cells, slowdown) {
        (Some(rate), ..) => Cause::SlowCore(SlowCoreEvidence::ClockRate(rate)),
        (_, Some(false), _) | (.., Slowdown::Uneven) => Cause::MoreWork,
        // The cost of an atom depends on its neighbours.
        (_, Some(true), Slowdown::Even(evidence)) if !has_atoms(&context.run.symbols) => {
            Cause::SlowCore(evidence)
        }
        _ if is_too_slow => Cause::MoreWork,
        _ => Cause::Either,
    }
}

/// Returns the rank's cycles in a second of CPU time as a share of all ranks', if cycles were counted.
fn clock_rate(context: &AnalysisContext<'_>, rank: u32) -> Option<f64> {
    let [cycles, cpu_ns] = [Counter::Cycles.name(), metrics::CPU_TIME].map(|name| context.counter(name));
    let counted = || context.slice.ranks.values().filter(|data| cycles(data) > 0.0);
    let mean =
        counted().map(|data| cycles(data)).sum::<f64>() / counted().map(|data| cpu_ns(data)).sum::<f64>();
    let own = context.slice.ranks.get(&rank)?;
    Some(cycles(own) / cpu_ns(own) / mean).filter(|rate| rate.is_normal())
}

fn in_tasks(context: &AnalysisContext<'_>, rank: u32) -> Slowdown {
    let task_times =
        context.times_beside_mean(rank).filter_map(|(category, mean_ns, own_ns)| match category {
            TimeCategory::Task(task) => Some((task, mean_ns, own_ns)),
            _ => None,
        });
    let mut tasks: Vec<(SymbolId, f64, f64)> = task_times.collect();
    let total_ns: f64 = tasks.iter().map(|&(_, mean_ns, _)| mean_ns).sum();
    tasks.retain(|&(_, mean_ns, _)| mean_ns >= LARGE_SHARE * total_ns);

    let ranks = &context.slice.ranks;
    let calls = |data: &FrameData, task| data.tasks.get(task).map_or(0.0, |time| time.calls as f64);
    let has_more_calls = tasks.iter().any(|(task, ..)| {
        let mean = ranks.values().map(|data| calls(data, task)).sum::<f64>() / ranks.len() as f64;
        calls(&ranks[&rank], task) >= EQUAL_WITHIN * mean
    });
    let slowdowns = tasks.iter().map(|(_, mean_ns, own_ns)| own_ns / mean_ns);
    match tasks.len() {
        _ if has_more_calls || !are_within(EQUAL_WITHIN, slowdowns) => Slowdown::Uneven,
        ..=1 => Slowdown::Unknown,
        count => Slowdown::Even(SlowCoreEvidence::Tasks(count)),
    }
}

fn in_functions(sampled: &RankBesideOthers) -> Slowdown {
    let own_ns = total(sampled.own.values()).time_ns as f64;
    let others_ns: f64 = sampled.own.iter().map(|(&id, _)| sampled.others(id)[0]).sum();
    let factor = own_ns / others_ns;
    let large =
        Vec::from_iter(sampled.own.iter().filter(|(_, it)| it.time_ns as f64 >= LARGE_SHARE * own_ns));
    let is_uneven = large.iter().any(|&(&id, own)| {
        let [ns, variance] = sampled.others(id);
        let differs = !are_within(EQUAL_WITHIN, [own.time_ns as f64, factor * ns].into_iter());
        differs
            && is_beyond_error(own.time_ns as f64 - factor * ns, own.variance() + factor * factor * variance)
    });
    // Functions that are all slower alike show nothing, since denser cells or more neighbours do that too.
    if is_uneven { Slowdown::Uneven } else { Slowdown::Unknown }
}

/// Returns whether the greatest of `values` is less than `factor` times the least.
fn are_within(factor: f64, values: impl Iterator<Item = f64> + Clone) -> bool {
    values.clone().fold(0.0, f64::max) < factor * values.fold(f64::MAX, f64::min)
}
