//! Assembles the tables of the report on one run, for its text and for its page.
//!
//! A task is a named region that the program times through hooks. A *slice* is each rank's data, summed over a range of
//! steps.

use std::collections::BTreeMap;

use rankscope_analysis::findings::AnalysisContext;
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::total;
use rankscope_model::text::{bytes, duration};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::{
    call_sites, collected, counters, efficiency, files, functions, gpus, stall, threads, trace, waits,
};
use crate::table::{Table, table};

/// The title of the table that has a row for each rank.
pub(super) const RANKS: &str = "Ranks";
/// Even the compact report shows this many groups of stalled ranks.
const MIN_STALL_ROWS: usize = 16;
/// The position in the table of ranks of the columns for the parts of the compute time, and the share of the time that they need.
const AFTER_COMPUTE: usize = 5;
const NOTABLE_SHARE: f64 = 0.005;

/// Returns all tables of the full report, each with at most `max_rows` rows.
pub(super) fn all(context: &AnalysisContext<'_>, max_rows: usize) -> impl Iterator<Item = Table> {
    let (run, slice) = (context.run, context.slice);
    common(context, max_rows)
        .chain(trace::in_words(context, max_rows / 2))
        .chain(functions::in_words(context, max_rows))
        .chain(files::in_words(run, slice, max_rows / 2))
        .chain(waits::in_words(context, max_rows / 2))
        .chain(call_sites::in_words(context, max_rows))
        .chain(collected::in_words(run, slice, max_rows))
        .chain(efficiency::in_words(context))
}

/// Formats the tables that both the full and the compact report have.
pub(super) fn common(context: &AnalysisContext<'_>, max_rows: usize) -> impl Iterator<Item = Table> {
    let &AnalysisContext { run, slice, .. } = context;
    let stalled = slice.stall(run).and_then(|stall| {
        table("Stalled ranks", &stall::HEADER, stall::table_rows(stall), max_rows.max(MIN_STALL_ROWS))
    });
    let tables = [
        stalled,
        rank_table(context, max_rows),
        gpus::in_words(context, max_rows),
        task_table(run, slice, max_rows),
        function_table(run, slice, max_rows),
    ];
    let more = [
        ("Threads", threads::HEADER, threads::rows(run, slice, max_rows)),
        ("Counters", counters::HEADER, counters::rows(run, slice)),
    ];
    let tables =
        tables.into_iter().chain(more.map(|(title, header, rows)| table(title, header, rows, max_rows)));
    tables.flatten()
}

/// Formats a row for each rank. If the table will be cut to `max_rows`, the ranks that compute longest come first.
fn rank_table(context: &AnalysisContext<'_>, max_rows: usize) -> Option<Table> {
    let &AnalysisContext { run, slice, .. } = context;
    let mut ranks: Vec<_> = slice.ranks.iter().collect();
    if ranks.len() > max_rows {
        ranks.sort_by_key(|(_, data)| std::cmp::Reverse(data.compute_ns()));
    }
    // The parts of the compute time get columns only if some rank has a notable amount of them.
    let parts =
        [("Of it I/O", Metric::Io), ("Of it idle", Metric::Idle), ("Of it GPU wait", Metric::GpuWait)];
    let amount = |metric: Metric, data: &FrameData| metric.amount(&run.symbols, 0, data).unwrap_or(0.0);
    let is_notable = |part: &(_, Metric)| {
        ranks.iter().any(|(_, data)| amount(part.1, data) > NOTABLE_SHARE * data.elapsed_ns as f64)
    };
    let parts = Vec::from_iter(parts.into_iter().filter(is_notable));
    let mut header = vec!["Rank", "Host", "CPUs", "Steps", "Compute", "MPI", "Waiting", "Sent"];
    header.splice(AFTER_COMPUTE..AFTER_COMPUTE, parts.iter().map(|part| part.0));
    let row = |(&rank, data): (&u32, &std::sync::Arc<FrameData>)| {
        let placement = &run.ranks[&rank].placement;
        let mut row = vec![
            rank.to_string(),
            placement.host.clone(),
            placement.cpus.to_string(),
            data.steps.count.to_string(),
            duration(data.compute_ns() as f64),
            duration(data.mpi_ns as f64),
            context.waiting().for_rank(rank).map_or("?".into(), |waiting| duration(waiting.waiting_ns)),
            bytes(rankscope_model::rank_traffic::sent(&run.symbols, rank, data).bytes as f64),
        ];
        row.splice(AFTER_COMPUTE..AFTER_COMPUTE, parts.iter().map(|part| duration(amount(part.1, data))));
        row
    };
    table(RANKS, &header, ranks.into_iter().map(row).collect(), max_rows)
}

/// The calls and time of one task or MPI function, over all ranks.
#[derive(Default)]
struct RankSpread {
    calls: u64,
    total_ns: f64,
    /// The longest time on any rank, and that rank.
    max: (u64, u32),
}

/// Returns a row for each task or MPI function, costliest first: its name, its calls, its mean and longest time
/// on a rank, and the rank with the longest.
///
/// `calls_and_ns` lists the ID, the calls and the time of each one in a rank's data.
fn spread_rows(
    run: &Run,
    slice: &Slice,
    calls_and_ns: impl Fn(&FrameData) -> Vec<(SymbolId, u64, u64)>,
) -> Vec<(SymbolId, Vec<String>)> {
    let mut spreads: BTreeMap<SymbolId, RankSpread> = BTreeMap::new();
    for (&rank, data) in &slice.ranks {
        for (id, calls, ns) in calls_and_ns(data) {
            let spread = spreads.entry(id).or_default();
            spread.calls = spread.calls.saturating_add(calls);
            spread.total_ns += ns as f64;
            spread.max = spread.max.max((ns, rank));
        }
    }
    let mut spreads: Vec<_> = spreads.into_iter().collect();
    spreads.sort_by(|(_, a), (_, b)| b.total_ns.total_cmp(&a.total_ns));
    let row = |(id, RankSpread { calls, total_ns, max: (max_ns, rank) })| {
        let [mean, max] = [total_ns / slice.ranks.len() as f64, max_ns as f64].map(duration);
        (id, vec![run.symbols.name(id), calls.to_string(), mean, max, rank.to_string()])
    };
    spreads.into_iter().map(row).collect()
}

fn task_table(run: &Run, slice: &Slice, max_rows: usize) -> Option<Table> {
    let rows = spread_rows(run, slice, |data| {
        let tasks = rankscope_model::time_category::inclusive(&run.symbols, &data.tasks);
        tasks.into_iter().map(|(id, time)| (id, time.calls, time.total_ns())).collect()
    });
    table(
        "Tasks",
        &["Task", "Calls", "Mean", "Max", "On rank"],
        rows.into_iter().map(|(_, row)| row).collect(),
        max_rows,
    )
}

fn function_table(run: &Run, slice: &Slice, max_rows: usize) -> Option<Table> {
    let all = total(slice.ranks.values().map(|data| &data.functions));
    let rows = spread_rows(run, slice, |data| {
        data.functions.iter().map(|(&id, stats)| (id, stats.calls, stats.time_ns)).collect()
    });
    let with_bytes = |(id, mut row): (SymbolId, Vec<String>)| {
        row.extend(all.get(&id).map(|calls| bytes(calls.bytes as f64)));
        row
    };
    table(
        "MPI functions",
        &["MPI function", "Calls", "Mean", "Max", "On rank", "Bytes"],
        rows.into_iter().map(with_bytes).collect(),
        max_rows,
    )
}
