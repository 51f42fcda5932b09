//! What the sentences of several findings share.

use rankscope_config::view::Measure;
use rankscope_model::table::Table;
use rankscope_model::text::{count, duration, number, percent};

use super::AnalysisContext;

const LONGEST_CHAIN: usize = 4;

/// `Rank 3`, `Ranks 1 and 2`, `Ranks 1, 2 and 5` or `40 ranks`.
pub fn ranks(ranks: &[u32]) -> String {
    let mut sorted: Vec<u32> = ranks.iter().copied().take(5).collect();
    sorted.sort_unstable();
    match &sorted[..] {
        [only] => format!("Rank {only}"),
        [others @ .., last] if others.len() < 4 => {
            format!("Ranks {} and {last}", others.iter().map(u32::to_string).collect::<Vec<_>>().join(", "))
        }
        _ => count(ranks.len(), "rank"),
    }
}

/// The ranks with at least a third of the greatest amount, greatest first.
pub fn leading(amounts: Table<u32, u64>) -> Vec<u32> {
    let least = amounts.values().max().map_or(0, |most| most / 3);
    let mut leading: Vec<_> = amounts.into_iter().filter(|row| row.1 > least).collect();
    leading.sort_by_key(|row| std::cmp::Reverse(row.1));
    leading.into_iter().map(|row| row.0).collect()
}

pub fn in_task(task: &Option<String>) -> String {
    task.as_ref().map_or(String::new(), |task| format!(", in task “{task}”"))
}

pub fn long_time(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (size, name) = units.into_iter().find(|unit| seconds >= 2.0 * unit.0).unwrap_or((1.0, "seconds"));
    format!("{} {name}", number(seconds / size))
}

/// The matrix that shows waiting, if the recording can tell it.
pub fn waiting_measure(case: &AnalysisContext<'_>) -> Option<Measure> {
    case.slice.ranks.values().any(|own| !own.call_sites.is_empty()).then_some(Measure::Waiting)
}

/// Where the longest wait for this rank is.
pub fn site_waiting_for(case: &AnalysisContext<'_>, rank: u32) -> Option<String> {
    case.run.call_site(case.waiting().chain(rank, 1).first()?.site)
}

/// How much waiting these ranks cause, and the chain that leads to the first.
pub fn waiting_for(case: &AnalysisContext<'_>, culprits: &[u32]) -> Vec<String> {
    let waiting = case.waiting();
    let caused_ns: f64 =
        culprits.iter().filter_map(|&rank| waiting.for_rank(rank)).map(|it| it.caused_ns).sum();
    let Some(&root) = culprits.first().filter(|_| caused_ns > 0.0) else { return Vec::new() };
    let share = percent((caused_ns / waiting.total_ns()).min(1.0));
    let chain = waiting.chain(root, LONGEST_CHAIN).into_iter().map(|wait| {
        let site = case.run.call_site(wait.site).unwrap_or_default();
        format!("Rank {} waits {} for rank {}, at {site}.", wait.waiter, duration(wait.ns), wait.late)
    });
    let all = format!(
        "Of all ranks' {} of waiting, {share} goes back to {}.",
        duration(waiting.total_ns()),
        ranks(culprits).to_lowercase()
    );
    [all].into_iter().chain(chain).collect()
}
