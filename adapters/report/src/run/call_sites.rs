//! The report's call sites.

use std::collections::BTreeMap;

use rankscope_analysis::findings::AnalysisContext;
use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{bytes, duration};
use serde::Serialize;

use crate::table::table;

#[derive(Default, Serialize)]
pub struct Site<'a> {
    mpi: &'a str,
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    module: &'a str,
    offset: u64,
    calls: u64,
    sent_bytes: u64,
    time_s: f64,
    waiting_s: f64,
    #[serde(skip)]
    id: SymbolId,
}

/// Summed over ranks, costliest first.
pub fn sites<'a>(case: &AnalysisContext<'a>) -> Vec<Site<'a>> {
    let (run, mut sites) = (case.run, BTreeMap::new());
    let new = |id: SymbolId| {
        let site = run.symbols.call_site(id)?;
        let (address, source) = (&site.address, run.sources.get(&site.address));
        let known = |text: &'a String| Some(text.as_str()).filter(|text| !text.is_empty());
        Some(Site {
            mpi: &site.function,
            function: source.and_then(|source| known(&source.function)),
            file: source.and_then(|source| known(&source.file)),
            line: source.map(|source| source.line).filter(|&line| line > 0),
            module: &address.module,
            offset: address.offset,
            id,
            ..Site::default()
        })
    };
    let mut add = |id: SymbolId, change: &dyn Fn(&mut Site<'_>)| {
        sites.entry(id).or_insert_with(|| new(id)).as_mut().map(change)
    };
    for (&rank, activity) in &case.slice.ranks {
        for (&id, own) in activity.call_sites.iter() {
            add(id, &|site| {
                (site.calls, site.time_s) =
                    (site.calls.saturating_add(own.calls), site.time_s + own.time_ns as f64 / 1e9)
            });
        }
        for (link, volume) in activity.traffic.iter() {
            let sent = rankscope_model::rank_traffic::sent_for_key(&run.symbols, rank, link, volume).bytes;
            add(link.site, &|site| site.sent_bytes = site.sent_bytes.saturating_add(sent));
        }
    }
    for wait in &case.waiting().waits {
        add(wait.site, &|site| site.waiting_s += wait.ns / 1e9);
    }
    let mut sites: Vec<_> = sites.into_values().flatten().collect();
    sites.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    sites
}

pub fn site_table(case: &AnalysisContext<'_>, most: usize) -> Option<String> {
    let mean = |seconds: f64| duration(seconds * 1e9 / case.slice.ranks.len() as f64);
    let row = |site: &Site<'_>| {
        let name = case.run.call_site(site.id).unwrap_or_default();
        vec![
            name,
            site.calls.to_string(),
            mean(site.time_s),
            mean(site.waiting_s),
            bytes(site.sent_bytes as f64),
        ]
    };
    table(&["Call site", "Calls", "Mean", "Waiting", "Sent"], sites(case).iter().map(row).collect(), most)
}
