//! Even the busiest rank waits: because the ranks work in turn, or for no one rank.

use rankscope_config::view::Measure;
use rankscope_model::metric::Metric;
use rankscope_model::text::{duration, percent};
use rankscope_model::time_category::TimeCategory;

use super::{AnalysisContext, Finding, words};

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let AnalysisContext { run, slice, breakdown, .. } = case;
    let (&busiest, own) = slice.ranks.iter().max_by_key(|(_, own)| own.compute_ns())?;
    // Where other threads call MPI too, the sums do not tell whose waiting it is.
    let in_calls_ns: f64 = own.functions.values().map(|calls| calls.time_ns as f64).sum();
    if !case.matters(own.mpi_ns as f64) || in_calls_ns > 1.2 * own.mpi_ns as f64 {
        return None;
    }
    let lost_ns = case.waiting().for_rank(busiest)?.waiting_ns;
    let root = case.waiting().root_cause().filter(|_| case.matters(lost_ns))?;
    let mut evidence = vec![format!(
        "Even the busiest rank, {busiest}, waits for {} of {}.",
        duration(lost_ns),
        duration(case.elapsed_ns)
    )];
    let (at_stake_s, share) = (lost_ns / 1e9, percent(lost_ns / case.elapsed_ns));
    if let Some(site) = site_of_all(case, busiest) {
        return Some(Finding {
            kind: "synchronisation",
            message: format!(
                "All ranks wait alike at {site}: the late one changes quickly, or the network is slow."
            ),
            detail: format!(
                "Calling it less often, or working meanwhile, would save up to {share} of the time."
            ),
            call_site: Some(site),
            evidence,
            at_stake_s,
            paint: Metric::Mpi,
            traffic: Some(Measure::Time),
            ..Finding::default()
        });
    }
    let ranks = vec![root];

    // Where the root does nothing that the others do not, they wait for its largest task.
    let pieces = breakdown.means.iter().zip(breakdown.mean_of([root]));
    let largest = pieces
        .filter(|(mean, _)| !matches!(mean.0, TimeCategory::Function(_)))
        .max_by(|a, b| a.1.total_cmp(&b.1));
    let largest =
        largest.and_then(|(mean, _)| if let TimeCategory::Task(task) = mean.0 { Some(task) } else { None });
    let task = case.task_in_excess(root).or(largest);
    let name = task.map(|task| run.symbols.name(task));
    let call_site = words::site_waiting_for(case, root);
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
            "Sending earlier, or working while messages are awaited, would save up to {share} of the time."
        ),
        evidence,
        ranks,
        task: name,
        call_site,
        at_stake_s,
        paint: task.map_or(Metric::Mpi, Metric::Task),
        traffic: Some(Measure::Waiting),
        ..Finding::default()
    })
}

/// The site of this rank's longest wait, unless some rank spends under half the mean time there, and so is the late one.
fn site_of_all(case: &AnalysisContext<'_>, rank: u32) -> Option<String> {
    let site = case
        .waiting()
        .waits
        .iter()
        .filter(|wait| wait.waiter == rank)
        .max_by(|a, b| a.ns.total_cmp(&b.ns))?
        .site;
    let times = || {
        case.slice
            .ranks
            .values()
            .map(|own| own.call_sites.get(&site).map_or(0.0, |calls| calls.time_ns as f64))
    };
    let mean_ns = times().sum::<f64>() / case.slice.ranks.len() as f64;
    case.run.call_site(site).filter(|_| times().all(|ns| ns > mean_ns / 2.0))
}
