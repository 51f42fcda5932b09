//! Detects that even the busiest rank waits, which load imbalance cannot explain.
//!
//! If all ranks wait about equally at one call site, the finding is `synchronisation`, and names no rank.
//! Otherwise the ranks work one after the other, and `serialisation` names the rank at which the chain of
//! waiting starts. A task is a named, timed region of the application. That rank is called the root.

use rankscope_config::view::Measure;
use rankscope_model::communication::{Peer, TrafficKey, TrafficKind};
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::time_category::TimeCategory;

use super::context::AnalysisContext;
use super::finding::{Finding, Problem};
use crate::sampled::{RankBesideOthers, dominant};

/// If a rank's time in MPI calls is above this multiple of its main thread's, other threads call MPI too. The
/// sums then do not show which thread waited, so nothing is reported.
const MAX_CALL_TIME_RATIO: f64 = 1.2;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let (&busiest, data) = context.slice.ranks.iter().max_by_key(|(_, data)| data.compute_ns())?;
    let in_calls_ns: f64 = data.functions.values().map(|calls| calls.time_ns as f64).sum();
    if !context.is_significant(data.mpi_ns as f64) || in_calls_ns > MAX_CALL_TIME_RATIO * data.mpi_ns as f64 {
        return None;
    }
    let lost_ns = context.waiting().for_rank(busiest)?.waiting_ns;
    let root = context.waiting().root_cause().filter(|_| context.is_significant(lost_ns))?;
    if let Some(site) = site_where_all_wait(context, busiest) {
        return Some(Finding {
            call_site: Some(site),
            paint: Metric::Mpi,
            traffic: Some(Measure::Time),
            ..Finding::new(
                Problem::Synchronisation { busiest, has_network: context.run.nodes.len() > 1 },
                Vec::new(),
                lost_ns,
            )
        });
    }
    let root = broadcaster_before(context, root).unwrap_or(root);
    // If the root does nothing that the others do not, they wait for its largest task.
    let task = context.task_in_excess(root).or_else(|| largest_task(context, root));
    let problem = Problem::Serialisation { busiest, waiting: context.waiting_caused_by(&[root]) };
    let functions = context.run.symbols.functions();
    let sampled = RankBesideOthers::in_slice(functions, context.slice, root, |_| true);
    let excess = sampled.excess(functions, None);
    Some(Finding {
        task,
        function: excess.map(|it| it.function).or_else(|| dominant(functions, &sampled.own)),
        excess,
        call_site: context.site_waiting_for(root),
        paint: task.map_or(Metric::Mpi, Metric::Task),
        traffic: Some(Measure::Waiting),
        ..Finding::new(problem, vec![root], lost_ns)
    })
}

/// Returns the rank for whose broadcast `root` mostly waits, if that rank in turn waits for `root` only in an exchange.
/// Each then waits for the other, but the broadcast says which of them works first.
fn broadcaster_before(context: &AnalysisContext<'_>, root: u32) -> Option<u32> {
    let own_waits = context.waiting().waits.iter().filter(|wait| wait.waiter == root);
    let longest =
        own_waits.max_by(|a, b| a.ns.total_cmp(&b.ns)).filter(|wait| context.is_significant(wait.ns))?;
    let function = &context.run.symbols.call_site(longest.site)?.function;
    let sends_to_root =
        |key: &TrafficKey| key.kind == TrafficKind::PointToPoint && key.peer == Peer::To(root);
    let exchanges = context.slice.ranks.get(&longest.late)?.traffic.iter().any(|(key, _)| sends_to_root(key));
    (exchanges && (function == "MPI_Bcast" || function.starts_with("MPI_Scatter"))).then_some(longest.late)
}

/// Returns the task in which `rank` computes most, or `None` if it computes more outside all tasks.
fn largest_task(context: &AnalysisContext<'_>, rank: u32) -> Option<SymbolId> {
    let compute = context.times_beside_mean(rank).filter(|time| !matches!(time.0, TimeCategory::Function(_)));
    let (TimeCategory::Task(task), ..) = compute.max_by(|a, b| a.2.total_cmp(&b.2))? else { return None };
    Some(task)
}

/// Returns the call site of this rank's longest wait, if every rank spends more than half the mean time
/// there. A rank that spends less would be the one that the others wait for.
fn site_where_all_wait(context: &AnalysisContext<'_>, rank: u32) -> Option<SymbolId> {
    let own_waits = context.waiting().waits.iter().filter(|wait| wait.waiter == rank);
    let site = own_waits.max_by(|a, b| a.ns.total_cmp(&b.ns))?.site;
    let at_site_ns = |data: &FrameData| data.call_sites.get(&site).map_or(0.0, |calls| calls.time_ns as f64);
    let times = || context.slice.ranks.values().map(|data| at_site_ns(data));
    let mean_ns = times().sum::<f64>() / context.slice.ranks.len() as f64;
    (context.run.symbols.call_site(site).is_some() && times().all(|ns| ns > mean_ns / 2.0)).then_some(site)
}
