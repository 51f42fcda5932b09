//! Phrases that the sentences of several findings share.
//!
//! A finding is a performance problem that the analysis has detected. A task is a named, timed region of the
//! application.

use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{count, number};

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
