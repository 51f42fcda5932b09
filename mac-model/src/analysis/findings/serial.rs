//! Even the busiest rank waits, because the ranks work in turn.

use super::{Case, Finding, words};
use crate::analysis::breakdown::Piece;
use crate::analysis::metric::Metric;
use crate::text::{duration, percent};
use crate::view::Measure;

pub fn find(case: &Case<'_>) -> Option<Finding> {
    let Case { run, slice, breakdown, .. } = case;
    let (&busiest, own) = slice.ranks.iter().max_by_key(|(_, own)| own.compute_ns())?;
    if !case.matters(own.mpi_ns as f64) {
        return None;
    }
    let lost_ns = case.waiting().account(busiest)?.waiting_ns;
    let root = case.waiting().head().filter(|_| case.matters(lost_ns))?;
    let ranks = vec![root];

    // Where the root does nothing that the others do not, they wait for its largest task.
    let pieces = breakdown.means.iter().zip(breakdown.mean_of([root]));
    let largest =
        pieces.filter(|(mean, _)| !matches!(mean.0, Piece::Function(_))).max_by(|a, b| a.1.total_cmp(&b.1));
    let largest =
        largest.and_then(|(mean, _)| if let Piece::Task(task) = mean.0 { Some(task) } else { None });
    let task = case.task_in_excess(root).or(largest);
    let name = task.map(|task| run.symbols.name(task));
    let call_site = words::site_waiting_for(case, root);
    let mut evidence = vec![format!(
        "Even the busiest rank, {busiest}, waits for {} of {}.",
        duration(lost_ns),
        duration(case.elapsed_ns)
    )];
    evidence.extend(words::waiting_for(case, &ranks));
    Some(Finding {
        kind: "serialisation",
        message: format!(
            "Ranks work in turn, not at once: the chain of waiting starts at rank {} ({}){}.",
            root,
            run.host(root),
            words::in_task(&name)
        ),
        detail: format!(
            "Sending earlier, or working while messages are awaited, would save up to {} of the time.",
            percent(lost_ns / case.elapsed_ns)
        ),
        evidence,
        ranks,
        task: name,
        call_site,
        at_stake_s: lost_ns / 1e9,
        paint: task.map_or(Metric::Mpi, Metric::Task),
        traffic: Some(Measure::Waiting),
        ..Finding::default()
    })
}
