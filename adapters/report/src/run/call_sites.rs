//! The report's call sites, in text and JSON. A call site is a place in the program that calls an MPI function.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::collections::BTreeMap;

use rankscope_analysis::findings::AnalysisContext;
use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{bytes, duration};
use serde::Serialize;

use crate::table::{Table, table};

/// One element of the JSON's `call_sites`, summed over all ranks.
#[derive(Default, Serialize)]
pub(super) struct CallSiteJson<'a> {
    /// The MPI function that is called.
    mpi: &'a str,
    /// The calling function, if the program's symbols name it.
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    /// The executable or library that holds the call, at `offset`.
    module: &'a str,
    offset: u64,
    /// The functions on the costliest path to the call, innermost first.
    callers: Vec<&'a str>,
    calls: u64,
    sent_bytes: u64,
    time_s: f64,
    waiting_s: f64,
    #[serde(skip)]
    id: SymbolId,
}

/// Returns every call site, in descending order of time.
pub(super) fn entries<'a>(context: &AnalysisContext<'a>) -> Vec<CallSiteJson<'a>> {
    let (run, mut sites) = (context.run, BTreeMap::new());
    let new_entry = |id: SymbolId| {
        let site = run.symbols.call_site(id)?;
        let (address, source) = (&site.address, run.sources.get(&site.address));
        let non_empty = |text: &'a String| Some(text.as_str()).filter(|text| !text.is_empty());
        let (functions, function) =
            (run.symbols.functions(), source.and_then(|source| non_empty(&source.function)));
        let mut callers =
            Vec::from_iter(context.callers().path(functions, id).map(|it| &*functions.get(it.function).name));
        // A site that has no samples has at least its own function.
        callers.extend(function.filter(|_| callers.is_empty()));
        Some(CallSiteJson {
            callers,
            mpi: &site.function,
            function,
            file: source.and_then(|source| non_empty(&source.file)),
            line: source.map(|source| source.line).filter(|&line| line > 0),
            module: &address.module,
            offset: address.offset,
            id,
            ..CallSiteJson::default()
        })
    };
    // An ID that is no call site is stored as `None`, and its figures are left out.
    let mut add = |id: SymbolId, update: &dyn Fn(&mut CallSiteJson<'_>)| {
        sites.entry(id).or_insert_with(|| new_entry(id)).as_mut().map(update)
    };
    for (&rank, data) in &context.slice.ranks {
        for (&id, stats) in data.call_sites.iter() {
            add(id, &|site| {
                site.calls = site.calls.saturating_add(stats.calls);
                site.time_s += stats.time_ns as f64 / 1e9;
            });
        }
        for (link, traffic) in data.traffic.iter() {
            let sent = rankscope_model::rank_traffic::sent_for_key(&run.symbols, rank, link, traffic).bytes;
            add(link.site, &|site| site.sent_bytes = site.sent_bytes.saturating_add(sent));
        }
    }
    for wait in &context.waiting().waits {
        add(wait.site, &|site| site.waiting_s += wait.ns / 1e9);
    }
    let mut sites: Vec<_> = sites.into_values().flatten().collect();
    sites.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    sites
}

/// Formats the costliest call sites. Times are means over the ranks, and counts are sums.
pub(super) fn in_words(context: &AnalysisContext<'_>, max_rows: usize) -> Option<Table> {
    let mean = |seconds: f64| duration(seconds * 1e9 / context.slice.ranks.len() as f64);
    let row = |site: &CallSiteJson<'_>| {
        let name = rankscope_analysis::text::call_site(context, site.id).unwrap_or_default();
        vec![
            name,
            site.calls.to_string(),
            mean(site.time_s),
            mean(site.waiting_s),
            bytes(site.sent_bytes as f64),
        ]
    };
    table(
        "Call sites",
        &["Call site", "Calls", "Mean", "Waiting", "Sent"],
        entries(context).iter().map(row).collect(),
        max_rows,
    )
}
