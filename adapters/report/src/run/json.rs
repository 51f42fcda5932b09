//! Assembles the JSON report on one run. `docs/reference.md` describes its fields.
//!
//! Each struct here is one JSON object, and its fields are the keys, in order. Scripts read them, so every
//! release keeps them. A task is a named region that the program times through hooks, and a patch is a block
//! of its mesh. A *slice* is each rank's data, summed over a range of steps.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::overhead;
use rankscope_analysis::text::{DescribedFinding, describe_findings, step_warning};
use rankscope_analysis::waiting::RankWaiting;
use rankscope_model::communication::{Peer, TrafficKind, TrafficStats};
use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics;
use rankscope_model::metric;
use rankscope_model::steps::StepSource;
use rankscope_model::symbols::{Domain, SymbolId, Symbols};
use rankscope_model::table::Merge;
use rankscope_store::RankHistory;
use rankscope_store::run::Run;
use serde::Serialize;

use super::efficiency::{self, EfficiencyJson};
use super::{
    advice, call_sites, collected, counters, files, functions, gpus, markers, nodes, stall, threads, trace,
    waits,
};
use crate::json::{JsonLayout, seconds};

#[derive(Serialize)]
struct ReportJson<'a> {
    ranks: u32,
    segment: Option<u32>,
    complete: bool,
    command: &'a [String],
    mpi_library: &'a str,
    job_id: Option<&'a str>,
    elapsed_s: f64,
    step_range: Option<(i64, i64)>,
    steps_source: Option<StepSource>,
    metadata: BTreeMap<&'a str, &'a str>,
    efficiency: Option<EfficiencyJson>,
    efficiency_over_time: Vec<efficiency::IntervalJson>,
    overhead: OverheadJson,
    findings: Vec<DescribedFinding>,
    roles: Vec<RoleJson<'a>>,
    waits: Vec<waits::WaitJson>,
    critical_path: Option<trace::CriticalPathJson>,
    trace: Option<trace::TraceJson>,
    call_sites: Vec<call_sites::CallSiteJson<'a>>,
    functions: Vec<functions::FunctionJson<'a>>,
    files: Vec<files::FileJson>,
    #[serde(flatten)]
    advice: advice::AdviceJson,
    stalled: Vec<stall::StalledJson<'a>>,
    warnings: Vec<String>,
    marks: Vec<MarkerJson>,
    nodes: Vec<nodes::NodeJson<'a>>,
    gpus: Vec<gpus::GpuJson<'a>>,
    per_rank: Vec<RankJson<'a>>,
}

/// A note on the timeline, such as a change made by steering or a restart, after the step that had just ended.
#[derive(Serialize)]
struct MarkerJson {
    step: i64,
    text: String,
}

/// Ranks that do the same kind of work.
#[derive(Serialize)]
struct RoleJson<'a> {
    ranks: &'a [u32],
    program: Option<&'a str>,
    function: Option<&'a str>,
    serving: bool,
}

/// What rankscope itself cost the run. `share` is a fraction of the elapsed time.
#[derive(Serialize)]
struct OverheadJson {
    share: Option<f64>,
    renderer_cpu_s: Option<f64>,
    writer_cpu_s: Option<f64>,
    /// The tasks that the recorder stopped timing, and only counted, to keep to its overhead budget.
    untimed_tasks: BTreeSet<String>,
}

/// One rank's totals over the steps that are reported on.
#[derive(Serialize)]
struct RankJson<'a> {
    rank: u32,
    host: &'a str,
    cpus: &'a [u32],
    steps: u64,
    compute_s: f64,
    /// This and the next two are parts of `compute_s`.
    io_s: f64,
    idle_s: f64,
    gpu_wait_s: f64,
    mpi_s: f64,
    waiting_s: Option<f64>,
    /// The waiting of other ranks that is traced back to this rank.
    caused_waiting_s: Option<f64>,
    overhead_s: Option<f64>,
    cpu_s: f64,
    /// The time for which the rank was ready to run, but had no CPU.
    cpu_wait_s: f64,
    max_resident_bytes: Option<u64>,
    involuntary_switches: u64,
    patches: usize,
    /// Point-to-point traffic only, as is `received`.
    sent: TrafficStats,
    received: TrafficStats,
    tasks: BTreeMap<String, TaskJson>,
    mpi: BTreeMap<String, MpiFunctionJson>,
    metrics: BTreeMap<String, MetricJson>,
    counters: BTreeMap<String, u64>,
    threads: Vec<threads::ThreadJson>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tables: BTreeMap<String, Vec<serde_json::Map<String, serde_json::Value>>>,
}

#[derive(Default, Serialize)]
struct TaskJson {
    calls: u64,
    untimed_calls: u64,
    time_s: f64,
    sent: TrafficStats,
}

#[derive(Serialize)]
struct MpiFunctionJson {
    calls: u64,
    bytes: u64,
    time_s: f64,
    /// The number of payloads by size. A key is the power of two at or below the size in bytes.
    sizes: BTreeMap<u64, u64>,
}

/// A summary of the values that the program gave for one metric, on the rank and on all its patches.
#[derive(Serialize)]
struct MetricJson {
    unit: String,
    count: u64,
    min: f64,
    mean: f64,
    max: f64,
    last: f64,
}

/// Formats the report on the analysed steps as JSON. `segment` is the number of the launch within the run's folder, or
/// `None` if all launches are joined.
pub fn json(
    segment: Option<u32>,
    context: &AnalysisContext<'_>,
    layout: JsonLayout,
) -> serde_json::Result<String> {
    crate::json::to_string(&ReportJson::new(segment, context), layout)
}

impl<'a> ReportJson<'a> {
    fn new(segment: Option<u32>, context: &'a AnalysisContext<'_>) -> Self {
        let (&AnalysisContext { run, slice, .. }, no_data) = (context, Default::default());
        let rank = |(&rank, history)| {
            RankJson::new(
                run,
                rank,
                history,
                slice.ranks.get(&rank).unwrap_or(&no_data),
                context.waiting().for_rank(rank),
            )
        };
        let untimed = overhead::untimed_tasks(&run.symbols, slice);
        let background = overhead::Background::measure(&run.symbols, slice);
        Self {
            ranks: run.launch.ranks,
            segment,
            complete: run.complete,
            command: &run.launch.command,
            mpi_library: &run.launch.mpi_library,
            job_id: run.annotations.slurm_job.as_ref().map(|job| &*job.id),
            elapsed_s: context.elapsed_ns / 1e9,
            step_range: slice.steps().numbers.0,
            steps_source: run.step_source(),
            metadata: run.annotations.metadata.values().map(|entry| (&*entry.key, &*entry.value)).collect(),
            efficiency: EfficiencyJson::new(run, slice),
            efficiency_over_time: efficiency::over_time(context),
            overhead: OverheadJson {
                share: overhead::share(&run.symbols, slice),
                renderer_cpu_s: background.map(|cpu| seconds(cpu.renderer_ns)),
                writer_cpu_s: background.map(|cpu| seconds(cpu.writer_ns)),
                untimed_tasks: untimed.keys().map(|&task| run.symbols.name(task)).collect(),
            },
            findings: describe_findings(context),
            roles: (context.roles().iter())
                .map(|role| RoleJson {
                    ranks: &role.ranks,
                    program: role.program.as_deref(),
                    function: role.function.map(|id| &*run.symbols.functions().get(id).name),
                    serving: role.is_serving,
                })
                .collect(),
            waits: waits::entries(context),
            critical_path: trace::critical_path(context),
            trace: trace::entry(context),
            call_sites: call_sites::entries(context),
            functions: functions::entries(context),
            files: files::entries(run, slice),
            advice: advice::AdviceJson::new(context),
            stalled: slice.stall(run).map(|stall| stall::entries(run, stall)).unwrap_or_default(),
            warnings: run
                .annotations
                .warnings
                .values()
                .map(|warning| warning.text.clone())
                .chain(step_warning(run))
                .collect(),
            marks: markers::in_slice(run, slice)
                .map(|mark| MarkerJson { step: mark.step, text: mark.text })
                .collect(),
            nodes: nodes::entries(run),
            gpus: gpus::entries(context),
            // With a range of steps, only the ranks that have data in it are listed.
            per_rank: run
                .ranks
                .iter()
                .filter(|(rank, _)| slice.range.is_none() || slice.ranks.contains_key(rank))
                .map(rank)
                .collect(),
        }
    }
}

impl<'a> RankJson<'a> {
    fn new(
        run: &Run,
        rank: u32,
        history: &'a RankHistory,
        data: &FrameData,
        account: Option<&RankWaiting>,
    ) -> Self {
        let symbols = &run.symbols;
        let is_machine = |id: &SymbolId, name| {
            symbols
                .descriptor(*id)
                .is_some_and(|metric| metric.domain == Domain::Machine && metric.name == name)
        };
        let counter =
            |name| data.counters.iter().find(|(id, _)| is_machine(id, name)).map_or(0, |(_, &count)| count);
        let memory = data.gauges.iter().find(|(id, _)| is_machine(id, metrics::RESIDENT_MEMORY));
        let (mut sent, mut received) = (TrafficStats::default(), TrafficStats::default());
        for (link, traffic) in data.traffic.iter().filter(|(link, _)| link.kind == TrafficKind::PointToPoint)
        {
            let is_incoming = matches!(link.peer, Peer::From(_) | Peer::FromExternal);
            let total = if is_incoming { &mut received } else { &mut sent };
            total.merge(traffic);
        }
        Self {
            rank,
            host: &history.placement.host,
            cpus: &history.placement.cpus.0,
            steps: data.steps.count,
            compute_s: seconds(data.compute_ns()),
            io_s: seconds(data.blocked.io_ns),
            idle_s: seconds(data.blocked.idle_ns),
            gpu_wait_s: seconds(data.gpu_wait_ns(symbols.functions())),
            mpi_s: seconds(data.mpi_ns),
            waiting_s: account.map(|account| account.waiting_ns / 1e9),
            caused_waiting_s: account.map(|account| account.caused_ns / 1e9),
            overhead_s: overhead::own_ns(symbols, data).map(seconds),
            cpu_s: seconds(counter(metrics::CPU_TIME)),
            cpu_wait_s: seconds(counter(metrics::CPU_WAIT)),
            max_resident_bytes: memory.and_then(|(_, gauge)| gauge.bounds.0).map(|(_, max)| max.0 as u64),
            involuntary_switches: counter(metrics::INVOLUNTARY_SWITCHES),
            patches: data
                .patches
                .iter()
                .filter(|(patch, patch_data)| data.owns_patch_at_end(patch, patch_data))
                .count(),
            sent,
            received,
            tasks: tasks(symbols, rank, data),
            mpi: mpi_functions(symbols, data),
            metrics: application_metrics(symbols, data),
            counters: counters::entries(symbols, data),
            threads: threads::entries(symbols, data),
            tables: collected::entries(run, data),
        }
    }
}

/// Returns a rank's tasks by their `outer/inner` paths. Each includes the time and traffic of the tasks inside it.
///
/// Different tasks whose paths have the same text are added up.
fn tasks(symbols: &Symbols, rank: u32, data: &FrameData) -> BTreeMap<String, TaskJson> {
    let mut tasks: BTreeMap<String, TaskJson> = BTreeMap::new();
    for (id, time) in rankscope_model::time_category::inclusive(symbols, &data.tasks) {
        let task = tasks.entry(symbols.name(id)).or_default();
        task.calls.merge(&time.calls);
        task.time_s += seconds(time.total_ns());
    }
    for (name, task) in &mut tasks {
        task.untimed_calls = overhead::untimed_calls(symbols, data, name);
    }
    for (link, traffic) in data.traffic.iter() {
        let sent = rankscope_model::rank_traffic::sent_for_key(symbols, rank, link, traffic);
        symbols
            .enclosing(link.task)
            .for_each(|task| tasks.entry(symbols.name(task)).or_default().sent.merge(&sent));
    }
    tasks
}

fn mpi_functions(symbols: &Symbols, data: &FrameData) -> BTreeMap<String, MpiFunctionJson> {
    let function = |(&id, calls): (&SymbolId, &rankscope_model::communication::CallStats)| {
        let classes = data.sizes.iter().filter(|(class, _)| class.function == id);
        // A size class holds the payloads whose size has `bits` binary digits, so it starts at 2^(bits - 1), or at 0.
        let sizes =
            classes.map(|(class, &count)| ((1_u128 << class.bits.min(64) >> 1) as u64, count)).collect();
        (
            symbols.name(id),
            MpiFunctionJson { calls: calls.calls, bytes: calls.bytes, time_s: seconds(calls.time_ns), sizes },
        )
    };
    data.functions.iter().map(function).collect()
}

/// Returns the metrics that the program reported through hooks, by name.
fn application_metrics(symbols: &Symbols, data: &FrameData) -> BTreeMap<String, MetricJson> {
    let on_patches = data.patch_gauges.iter().map(|(key, _)| key.1);
    let ids: BTreeSet<SymbolId> = data.gauges.iter().map(|(&id, _)| id).chain(on_patches).collect();
    let mut metrics = BTreeMap::new();
    for id in ids {
        // A gauge holds a metric's samples. The `.0`s unwrap its extremes, its last sample and their floats.
        let gauge = metric::gauge(data, id);
        if let Some(descriptor) =
            symbols.descriptor(id).filter(|descriptor| descriptor.domain == Domain::Application)
            && let (Some((min, max)), Some(mean), Some(last)) = (gauge.bounds.0, gauge.mean(), gauge.last.0)
        {
            let (name, unit) = (&descriptor.name, descriptor.unit.clone());
            // Two metrics may share a name and differ in their unit.
            let key = if metrics.contains_key(name) { format!("{name} [{unit}]") } else { name.clone() };
            metrics.insert(
                key,
                MetricJson { unit, count: gauge.count, min: min.0, mean, max: max.0, last: last.value.0 },
            );
        }
    }
    metrics
}
