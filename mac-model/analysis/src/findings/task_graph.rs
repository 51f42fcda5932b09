//! Detects threads that stand idle while a rank has OpenMP tasks, and tells why. It needs a trace.

use rankscope_trace::TaskGraph;

use super::context::AnalysisContext;
use super::figures::TaskShortage;
use super::finding::{Finding, Problem};

/// The idle time must be this share of the traced time, and this long.
const MIN_LOSS_SHARE: f64 = 0.15;
const MIN_LOSS_NS: f64 = 10e6;

pub(super) fn detect<'a>(context: &'a AnalysisContext<'_>) -> Option<Finding<'a>> {
    let summary = &context.trace()?.summary;
    let least_ns = context.leniency.get() * MIN_LOSS_NS.max(MIN_LOSS_SHARE * summary.elapsed_ns() as f64);
    let loss = |graph: &'a TaskGraph| {
        let idle = [
            (TaskShortage::Dependences, graph.idle_by_dependences_ns),
            (TaskShortage::None, graph.idle_with_ready_ns),
            (TaskShortage::Creation, graph.idle_while_creating_ns),
        ];
        let (shortage, idle_ns) = idle.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((graph, shortage, idle_ns / f64::from(graph.threads.max(1)))).filter(|it| it.2 >= least_ns)
    };
    let mut losses = Vec::from_iter(summary.task_graphs.iter().filter_map(loss));
    losses.sort_by(|a, b| b.2.total_cmp(&a.2));
    let &(graph, shortage, saving_ns) = losses.first()?;
    let ranks = losses.iter().filter(|it| it.1 == shortage).map(|it| it.0.rank).collect();
    Some(Finding::new(
        Problem::IdleTaskThreads { graph, shortage, traced_ns: summary.elapsed_ns() as f64 },
        ranks,
        saving_ns,
    ))
}
