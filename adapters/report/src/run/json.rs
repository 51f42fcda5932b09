//! The report for scripts. Its fields are kept in every release; `docs/reference.md` describes them.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::overhead;
use rankscope_analysis::text::{DescribedFinding, describe_findings};
use rankscope_analysis::waiting::RankWaiting;
use rankscope_model::communication::{Peer, TrafficKind, TrafficStats};
use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics;
use rankscope_model::metric;
use rankscope_model::symbols::{Domain, SymbolId, Symbols};
use rankscope_model::table::{Merge, Table};
use rankscope_store::history::RankHistory;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;

use super::efficiency::{self, Efficiencies};
use super::{advice, call_sites, counters, markers, nodes, stall, threads, waits};
use crate::json::{JsonLayout, seconds};

#[derive(Serialize)]
struct Report<'a> {
    ranks: u32,
    complete: bool,
    command: &'a [String],
    mpi_library: &'a str,
    step_range: Option<(i64, i64)>,
    metadata: BTreeMap<&'a str, &'a str>,
    efficiency: Option<Efficiencies>,
    efficiency_over_time: Vec<efficiency::Stretch>,
    overhead: Overhead,
    findings: Vec<DescribedFinding>,
    waits: Vec<waits::Wait>,
    call_sites: Vec<call_sites::Site<'a>>,
    #[serde(flatten)]
    advice: advice::Fields,
    stalled: Vec<stall::Entry<'a>>,
    warnings: Vec<&'a str>,
    marks: Vec<Mark<'a>>,
    nodes: Vec<nodes::Entry<'a>>,
    per_rank: Vec<Rank<'a>>,
}

#[derive(Serialize)]
struct Mark<'a> {
    step: i64,
    text: &'a str,
}

#[derive(Serialize)]
struct Overhead {
    share: Option<f64>,
    renderer_cpu_s: Option<f64>,
    writer_cpu_s: Option<f64>,
    untimed_tasks: BTreeSet<String>,
}

#[derive(Serialize)]
struct Rank<'a> {
    rank: u32,
    host: &'a str,
    cpus: &'a [u32],
    steps: u64,
    compute_s: f64,
    mpi_s: f64,
    waiting_s: Option<f64>,
    caused_waiting_s: Option<f64>,
    overhead_s: Option<f64>,
    cpu_s: f64,
    cpu_wait_s: f64,
    max_resident_bytes: Option<u64>,
    involuntary_switches: u64,
    patches: usize,
    sent: TrafficStats,
    received: TrafficStats,
    tasks: BTreeMap<String, Task>,
    mpi: BTreeMap<String, Function>,
    metrics: BTreeMap<String, Metric>,
    counters: BTreeMap<String, u64>,
    threads: Vec<threads::Entry>,
}

#[derive(Default, Serialize)]
struct Task {
    calls: u64,
    untimed_calls: u64,
    time_s: f64,
    sent: TrafficStats,
}

#[derive(Serialize)]
struct Function {
    calls: u64,
    bytes: u64,
    time_s: f64,
    /// By the least size in each class.
    sizes: BTreeMap<u64, u64>,
}

#[derive(Serialize)]
struct Metric {
    unit: String,
    count: u64,
    min: f64,
    mean: f64,
    max: f64,
    last: f64,
}

/// Formats the report on the steps in `slice` as JSON.
pub fn json(run: &Run, slice: &Slice, layout: JsonLayout) -> serde_json::Result<String> {
    crate::json::to_string(&Report::of(run, slice), layout)
}

impl<'a> Report<'a> {
    fn of(run: &'a Run, slice: &'a Slice) -> Self {
        let (case, nothing) = (AnalysisContext::new(run, slice), Default::default());
        let rank = |(&rank, history)| {
            Rank::of(
                &run.symbols,
                rank,
                history,
                slice.ranks.get(&rank).unwrap_or(&nothing),
                case.waiting().for_rank(rank),
            )
        };
        let untimed = overhead::untimed_tasks(&run.symbols, slice);
        let background = overhead::Background::measure(&run.symbols, slice);
        Self {
            ranks: run.launch.ranks,
            complete: run.complete,
            command: &run.launch.command,
            mpi_library: &run.launch.mpi_library,
            step_range: slice.steps().numbers.0,
            metadata: run.annotations.metadata.values().map(|entry| (&*entry.key, &*entry.value)).collect(),
            efficiency: Efficiencies::of(run, slice),
            efficiency_over_time: efficiency::over_time(&case),
            overhead: Overhead {
                share: overhead::share(&run.symbols, slice),
                renderer_cpu_s: background.map(|it| seconds(it.renderer_ns)),
                writer_cpu_s: background.map(|it| seconds(it.writer_ns)),
                untimed_tasks: untimed.keys().map(|&task| run.symbols.name(task)).collect(),
            },
            findings: describe_findings(&case),
            waits: waits::waits(&case),
            call_sites: call_sites::sites(&case),
            advice: advice::Fields::of(&case),
            stalled: slice.stall(run).map(stall::entries).unwrap_or_default(),
            warnings: run.annotations.warnings.values().map(|warning| &*warning.text).collect(),
            marks: markers::in_slice(run, slice)
                .map(|mark| Mark { step: mark.step, text: &mark.text })
                .collect(),

            nodes: nodes::of(run),
            per_rank: run
                .ranks
                .iter()
                .filter(|(rank, _)| slice.range.is_none() || slice.ranks.contains_key(rank))
                .map(rank)
                .collect(),
        }
    }
}

impl<'a> Rank<'a> {
    fn of(
        symbols: &Symbols,
        rank: u32,
        history: &'a RankHistory,
        activity: &FrameData,
        account: Option<&RankWaiting>,
    ) -> Self {
        let is_machine = |id: &SymbolId, name| {
            symbols.descriptor(*id).is_some_and(|is| is.domain == Domain::Machine && is.name == name)
        };
        let counter = |name| {
            activity.counters.iter().find(|(id, _)| is_machine(id, name)).map_or(0, |(_, &count)| count)
        };
        let memory = activity.gauges.iter().find(|(id, _)| is_machine(id, metrics::RESIDENT_MEMORY));
        let (mut sent, mut received) = (TrafficStats::default(), TrafficStats::default());
        for (link, volume) in
            activity.traffic.iter().filter(|(link, _)| link.kind == TrafficKind::PointToPoint)
        {
            if matches!(link.peer, Peer::From(_) | Peer::FromExternal) { &mut received } else { &mut sent }
                .merge(volume);
        }
        Self {
            rank,
            host: &history.placement.host,
            cpus: &history.placement.cpus.0,
            steps: activity.steps.count,
            compute_s: seconds(activity.compute_ns()),
            mpi_s: seconds(activity.mpi_ns),
            waiting_s: account.map(|account| account.waiting_ns / 1e9),
            caused_waiting_s: account.map(|account| account.caused_ns / 1e9),
            overhead_s: overhead::own_ns(symbols, activity).map(seconds),
            cpu_s: seconds(counter(metrics::CPU_TIME)),
            cpu_wait_s: seconds(counter(metrics::CPU_WAIT)),
            max_resident_bytes: memory.and_then(|(_, gauge)| gauge.bounds.0).map(|(_, most)| most.0 as u64),
            involuntary_switches: counter(metrics::INVOLUNTARY_SWITCHES),
            patches: activity
                .patches
                .iter()
                .filter(|(patch, own)| activity.owns_patch_at_end(patch, own))
                .count(),
            sent,
            received,
            tasks: tasks(symbols, rank, activity),
            mpi: functions(symbols, activity),
            metrics: application_metrics(symbols, activity),
            counters: counters::entries(symbols, activity),
            threads: threads::entries(symbols, activity),
        }
    }
}

/// Tasks whose paths read alike add up.
fn tasks(symbols: &Symbols, rank: u32, activity: &FrameData) -> BTreeMap<String, Task> {
    let mut tasks: BTreeMap<String, Task> = BTreeMap::new();
    for (id, time) in rankscope_model::time_category::inclusive(symbols, &activity.tasks) {
        let task = tasks.entry(symbols.name(id)).or_default();
        task.calls.merge(&time.calls);
        task.time_s += seconds(time.total_ns());
    }
    for (name, task) in &mut tasks {
        task.untimed_calls = overhead::untimed_calls(symbols, activity, name);
    }
    for (link, volume) in activity.traffic.iter() {
        let sent = rankscope_model::rank_traffic::sent_for_key(symbols, rank, link, volume);
        symbols
            .enclosing(link.task)
            .for_each(|task| tasks.entry(symbols.name(task)).or_default().sent.merge(&sent));
    }
    tasks
}

fn functions(symbols: &Symbols, activity: &FrameData) -> BTreeMap<String, Function> {
    let function = |(&id, calls): (&SymbolId, &rankscope_model::communication::CallStats)| {
        let classes = activity.sizes.iter().filter(|(class, _)| class.function == id);
        let sizes =
            classes.map(|(class, &count)| ((1_u128 << class.bits.min(64) >> 1) as u64, count)).collect();
        (
            symbols.name(id),
            Function { calls: calls.calls, bytes: calls.bytes, time_s: seconds(calls.time_ns), sizes },
        )
    };
    activity.functions.iter().map(function).collect()
}

fn application_metrics(symbols: &Symbols, activity: &FrameData) -> BTreeMap<String, Metric> {
    let tables = activity.patches.values().map(|patch| &patch.gauges).chain([&activity.gauges]);
    let ids: BTreeSet<SymbolId> = tables.flat_map(Table::iter).map(|(&id, _)| id).collect();
    let mut metrics = BTreeMap::new();
    for id in ids {
        let gauge = metric::gauge(activity, id);
        if let Some(descriptor) =
            symbols.descriptor(id).filter(|descriptor| descriptor.domain == Domain::Application)
            && let (Some((min, max)), Some(mean), Some(last)) = (gauge.bounds.0, gauge.mean(), gauge.last.0)
        {
            let (name, unit) = (&descriptor.name, descriptor.unit.clone());
            let key = if metrics.contains_key(name) { format!("{name} [{unit}]") } else { name.clone() };
            metrics.insert(
                key,
                Metric { unit, count: gauge.count, min: min.0, mean, max: max.0, last: last.value.0 },
            );
        }
    }
    metrics
}
