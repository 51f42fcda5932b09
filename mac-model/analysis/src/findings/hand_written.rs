//! Reports sends and receives that do the work of one collective.
//!
//! The `patterns` module finds them; this file picks the costliest of each shape (broadcast, gather or
//! all-to-all) and bounds its cost. The finding appears however small that cost is, because the cost grows
//! with the rank count.

use rankscope_config::view::Measure;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;

use super::context::AnalysisContext;
use super::finding::{Finding, Problem};
use super::placement::max_transfer_ns;
use crate::patterns::Shape;

pub(super) fn detect<'a>(context: &'a AnalysisContext<'_>, shape: Shape) -> Option<Finding<'a>> {
    let mut found: Vec<_> = context.patterns.hand_written.iter().filter(|it| it.shape == shape).collect();
    found.sort_by_key(|it| std::cmp::Reverse(it.time_ns));
    let (&worst, others) = found.split_first().filter(|(worst, _)| !worst.ranks.is_empty())?;
    // The saving is the root's time in these calls, without the part that can only be waiting.
    let messages = worst.rounds as f64 * (worst.group - 1) as f64;
    let max_ns = max_transfer_ns(messages, messages * worst.mean_bytes).min(context.elapsed_ns);
    let problem = Problem::HandWritten { worst, other_sites: others.iter().map(|it| it.sent_at).collect() };
    Some(Finding {
        task: Some(worst.task).filter(|&task| task != SymbolId::NONE),
        call_site: Some(worst.sent_at),
        paint: if shape == Shape::Gather { Metric::Mpi } else { Metric::MessagesSent },
        traffic: Some(Measure::Messages),
        ..Finding::new(problem, worst.ranks.clone(), max_ns.min(worst.time_ns as f64))
    })
}
