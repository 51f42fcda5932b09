//! Phrases that the sentences of several findings share.
//!
//! A finding is a performance problem that the analysis has detected. A task is a named, timed region of the
//! application.

use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{count, duration, number, percent};
use rankscope_store::run::Run;

use crate::findings::{CausedWaiting, CpuUse};
use crate::roles::Role;

/// The sentences of one finding.
pub(super) struct Sentences {
    /// What is wrong.
    pub message: String,
    /// What to change, and what that would gain.
    pub detail: String,
    /// The supporting figures, one line each.
    pub evidence: Vec<String>,
}

/// Names up to four ranks and counts more: `Rank 3`, `Ranks 1, 2 and 5` or `40 ranks`.
pub(super) fn rank_list(ranks: &[u32]) -> String {
    let mut sorted: Vec<u32> = ranks.iter().copied().take(5).collect();
    sorted.sort_unstable();
    match &sorted[..] {
        [only] => format!("Rank {only}"),
        [others @ .., last] if others.len() < 4 => format!("Ranks {} and {last}", join(others, ", ")),
        _ => count(ranks.len(), "rank"),
    }
}

/// Formats each item, with `separator` between them.
pub(super) fn join(items: &[impl ToString], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

/// Returns `, in task “flux”`, or nothing without a task.
pub(super) fn in_task(task: Option<&str>) -> String {
    task.map_or(String::new(), |task| format!(", in task “{task}”"))
}

/// Formats a time in days, hours, minutes or seconds: the largest unit of which it has at least two.
pub(super) fn long_time(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (size, name) = units.into_iter().find(|unit| seconds >= 2.0 * unit.0).unwrap_or((1.0, "seconds"));
    format!("{} {name}", number(seconds / size))
}

/// Describes a call site.
pub(super) type SiteName<'a> = &'a dyn Fn(SymbolId) -> Option<String>;

/// Returns a line with the kernel's figures for one rank.
pub(super) fn cpu_line(
    &CpuUse { rank, cpus, elapsed_ns, cpu_ns, cpu_wait_ns, switches }: &CpuUse<'_>,
) -> String {
    let waited = if cpu_wait_ns > 0.0 {
        format!(", waited {} for a CPU", duration(cpu_wait_ns))
    } else {
        String::new()
    };
    format!(
        "On CPUs {cpus}, in {}, rank {rank} had {} of CPU time{waited}, and was switched out {}.",
        duration(elapsed_ns),
        duration(cpu_ns),
        count(switches as usize, "time")
    )
}

/// Returns a line for the share of all waiting that `ranks` cause, and one for each wait in the chain.
pub(super) fn waiting_lines(
    site_name: SiteName<'_>,
    ranks: &[u32],
    waiting: Option<&CausedWaiting>,
) -> Vec<String> {
    let Some(CausedWaiting { total_ns, caused_ns, chain }) = waiting else { return Vec::new() };
    let share = format!(
        "Of all ranks' {} of waiting, {} goes back to {}.",
        duration(*total_ns),
        percent((caused_ns / total_ns).min(1.0)),
        rank_list(ranks).to_lowercase()
    );
    let chain = chain.iter().map(|wait| {
        let site = site_name(wait.site).unwrap_or_default();
        format!("Rank {} waits {} for rank {}, at {site}.", wait.waiter, duration(wait.ns), wait.late)
    });
    [share].into_iter().chain(chain).collect()
}

/// Names a role by its ranks and by its costliest function, as in `ranks 0 and 1 (in solve)`.
pub(super) fn role_name(run: &Run, role: &Role) -> String {
    let function = role.function.map(|id| format!(" (in {})", run.symbols.functions().get(id).short_name()));
    rank_list(&role.ranks).to_lowercase() + &function.unwrap_or_default()
}
