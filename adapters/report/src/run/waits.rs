//! The report's list of which rank waits for which, and at which MPI call in the program, in text and JSON.

use std::collections::BTreeMap;

use rankscope_analysis::findings::AnalysisContext;
use rankscope_model::text::duration;
use serde::Serialize;

use crate::table::{Table, table};

const MAX_WAITS: usize = 1000;

/// One element of the JSON's `waits`: how long `rank` waited for the rank `waits_for` at one call site.
#[derive(Serialize)]
pub(super) struct WaitJson {
    rank: u32,
    waits_for: u32,
    time_s: f64,
    call_site: Option<String>,
}

/// Sums the waits by pair of ranks and call site, and returns the [`MAX_WAITS`] longest sums, longest first.
pub(super) fn entries(context: &AnalysisContext<'_>) -> Vec<WaitJson> {
    let mut sums: BTreeMap<_, f64> = BTreeMap::new();
    for wait in &context.waiting().waits {
        *sums.entry((wait.waiter, wait.late, wait.site)).or_default() += wait.ns;
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    let wait = |((rank, waits_for, site), ns)| WaitJson {
        rank,
        waits_for,
        time_s: ns / 1e9,
        call_site: rankscope_analysis::text::call_site(context, site),
    };
    sums.into_iter().take(MAX_WAITS).map(wait).collect()
}

/// Formats the longest waits, leaving out those under 1% of the elapsed time.
pub(super) fn in_words(context: &AnalysisContext<'_>, max_rows: usize) -> Option<Table> {
    let long = entries(context).into_iter().filter(|wait| wait.time_s * 1e9 >= context.elapsed_ns / 100.0);
    let row = |WaitJson { rank, waits_for, time_s, call_site }| {
        vec![call_site.unwrap_or_default(), rank.to_string(), waits_for.to_string(), duration(time_s * 1e9)]
    };
    table("Longest waits", &["Waiting at", "Rank", "For rank", "Time"], long.map(row).collect(), max_rows)
}
