//! The report's list of who waits for whom.

use std::collections::BTreeMap;

use rankscope_analysis::findings::AnalysisContext;
use rankscope_model::text::duration;
use serde::Serialize;

use crate::table::table;

const MOST_WAITS: usize = 1000;

#[derive(Serialize)]
pub struct Wait {
    rank: u32,
    waits_for: u32,
    time_s: f64,
    call_site: Option<String>,
}

/// The longest, each for a pair of ranks and a call site.
pub fn waits(case: &AnalysisContext<'_>) -> Vec<Wait> {
    let mut sums: BTreeMap<_, f64> = BTreeMap::new();
    for wait in &case.waiting().waits {
        *sums.entry((wait.waiter, wait.late, wait.site)).or_default() += wait.ns;
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    let wait = |((rank, waits_for, site), ns)| Wait {
        rank,
        waits_for,
        time_s: ns / 1e9,
        call_site: case.run.call_site(site),
    };
    sums.into_iter().take(MOST_WAITS).map(wait).collect()
}

/// Leaves out waits of under a hundredth of the elapsed time.
pub fn wait_table(case: &AnalysisContext<'_>, most: usize) -> Option<String> {
    let long = waits(case).into_iter().filter(|wait| wait.time_s * 1e9 >= case.elapsed_ns / 100.0);
    let row = |Wait { rank, waits_for, time_s, call_site }| {
        vec![call_site.unwrap_or_default(), rank.to_string(), waits_for.to_string(), duration(time_s * 1e9)]
    };
    table(&["Waiting at", "Rank", "For rank", "Time"], long.map(row).collect(), most)
}
