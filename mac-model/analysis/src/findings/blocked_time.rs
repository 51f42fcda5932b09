//! Detects time outside MPI that is no computation: file I/O with the formatting of its data (`io`), and sleep
//! (`idle`).
//!
//! Both are the time of each rank's main thread. The time in I/O calls and asleep is measured. The time in formatting,
//! and the function that is named, come from samples.

use std::cmp::Reverse;

use rankscope_model::frame::FrameData;
use rankscope_model::function_kind::FunctionKind;
use rankscope_model::functions::{FunctionId, Functions};
use rankscope_model::metric::Metric;
use rankscope_model::samples::{Activity, SampleKey};
use rankscope_model::table::{Table, total};

use super::context::{AnalysisContext, leading_ranks};
use super::finding::{Finding, Problem};
use crate::sampled::{MIN_SAMPLES, owned_times};

/// A function is named if it has this share of the samples.
const MIN_FUNCTION_SHARE: f64 = 0.2;

fn is_formatting(functions: &Functions, key: &SampleKey) -> bool {
    key.thread == 0 && key.activity == Activity::Compute && functions.stack(key.stack.0).is_formatting
}

pub(super) fn detect_io<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let functions = context.run.symbols.functions();
    let formatting_ns = |data: &FrameData| {
        let sampled =
            total(data.stacks.iter().filter(|row| is_formatting(functions, row.0)).map(|row| row.1));
        if sampled.count >= MIN_SAMPLES { sampled.time_ns.min(data.useful_ns()) } else { 0 }
    };
    let (ranks, saving_ns) =
        costly_ranks(context, |data| data.blocked.io_ns.saturating_add(formatting_ns(data)))?;
    let data = context.slice.ranks.get(ranks.first()?)?;
    let (io_ns, formatting_ns) = (data.blocked.io_ns, formatting_ns(data));
    let named = leading_functions(functions, data, |key| {
        key.activity == Activity::Io || is_formatting(functions, key)
    });
    let file = if formatting_ns > io_ns {
        // A rank may format data that another rank writes.
        let all =
            context.slice.ranks.values().flat_map(|data| data.files.iter().map(|(&id, &stats)| (id, stats)));
        Table::from_iter(all).into_iter().max_by_key(|(_, it)| it.read_bytes.max(it.written_bytes))
    } else {
        data.files.iter().map(|(&id, &stats)| (id, stats)).max_by_key(|(_, it)| it.time_ns)
    };
    let function = named.first().copied();
    let problem = Problem::Io { io_ns, formatting_ns, elapsed_ns: data.elapsed_ns, file, functions: named };
    let paint = function.filter(|_| formatting_ns > io_ns).map_or(Metric::Io, Metric::Sampled);
    Some(Finding { function, paint, ..Finding::new(problem, ranks, saving_ns) })
}

pub(super) fn detect_idle<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let (ranks, saving_ns) = costly_ranks(context, |data| data.blocked.idle_ns)?;
    let data = context.slice.ranks.get(ranks.first()?)?;
    let named =
        leading_functions(context.run.symbols.functions(), data, |key| key.activity == Activity::Idle);
    let problem = Problem::Idle { idle_ns: data.blocked.idle_ns, elapsed_ns: data.elapsed_ns };
    Some(Finding {
        function: named.first().copied(),
        paint: Metric::Idle,
        ..Finding::new(problem, ranks, saving_ns)
    })
}

/// Returns the ranks on which `cost_ns` is greatest, and what the run would save without that cost, if that is worth a
/// finding.
fn costly_ranks(
    context: &AnalysisContext<'_>,
    cost_ns: impl Fn(&FrameData) -> u64,
) -> Option<(Vec<u32>, f64)> {
    let ranks = &context.slice.ranks;
    let costs: Table<u32, u64> = ranks.iter().map(|(&rank, data)| (rank, cost_ns(data))).collect();
    if !context.is_significant(*costs.values().max()? as f64) {
        return None;
    }
    let of_working = costs.iter().filter(|(rank, _)| !context.is_serving(**rank));
    let mean_ns = total(of_working.map(|row| row.1)) as f64 / ranks.len() as f64;
    let longest = ranks.values().map(|data| data.compute_ns()).max()?;
    let longest_without =
        ranks.values().zip(costs.values()).map(|(data, &ns)| data.compute_ns().saturating_sub(ns)).max()?;
    let leading = leading_ranks(costs);
    // A rank that only serves the others may do I/O or sleep all the time, and hold nobody up.
    let caused_ns = context.waiting_caused_by(&leading).map_or(0.0, |waiting| waiting.caused_ns);
    let on_critical_path_ns =
        ((longest - longest_without) as f64).min(caused_ns / (ranks.len() - leading.len()).max(1) as f64);
    let saving_ns = mean_ns.max(on_critical_path_ns);
    context.is_significant(saving_ns).then_some((leading, saving_ns))
}

/// Returns the functions that own much of a rank's wanted samples, the costliest first.
fn leading_functions(
    functions: &Functions,
    data: &FrameData,
    is_wanted: impl Fn(&SampleKey) -> bool,
) -> Vec<FunctionId> {
    let times = owned_times(functions, data, is_wanted);
    let least_ns = MIN_FUNCTION_SHARE * total(times.values()).time_ns as f64;
    let mut leading = Vec::from_iter(times.into_iter().filter(|(id, sampled)| {
        sampled.count >= MIN_SAMPLES
            && sampled.time_ns as f64 >= least_ns
            && functions.get(*id).kind != FunctionKind::Placeholder
    }));
    leading.sort_by_key(|(_, sampled)| Reverse(sampled.time_ns));
    leading.into_iter().map(|(id, _)| id).collect()
}
