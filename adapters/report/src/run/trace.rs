//! What a trace shows, in text and JSON: the critical path, the exact waits with their causes, and the graphs of OpenMP tasks.
//!
//! A *trace* has every event of a range of steps or of time. A *task* is a named, timed region of the program.

use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::text::trace as words;
use rankscope_model::text::{count, duration, number, percent};
use rankscope_store::run::Run;
use rankscope_trace::{PairWait, Summary, TaskGraph};
use serde::Serialize;

use crate::json::seconds;
use crate::table::{Table, first_rows, table};

/// The JSON's lists of waits and of causes have at most this many entries.
const MAX_ENTRIES: usize = 1000;
/// The tables leave out what has less than this share of the traced time.
const MIN_SHARE: f64 = 0.005;

#[derive(Serialize)]
pub(super) struct CriticalPathJson {
    time_s: f64,
    ranks: Vec<RankTimeJson>,
    functions: Vec<NamedTimeJson>,
    tasks: Vec<NamedTimeJson>,
}

#[derive(Serialize)]
struct RankTimeJson {
    rank: u32,
    time_s: f64,
}

#[derive(Serialize)]
struct NamedTimeJson {
    name: String,
    time_s: f64,
}

#[derive(Serialize)]
pub(super) struct TraceJson {
    start_s: f64,
    end_s: f64,
    events: u64,
    ended_early: bool,
    warnings: Vec<String>,
    clock_error_s: Option<f64>,
    matched_messages: usize,
    unmatched_sends: usize,
    unmatched_receives: usize,
    per_rank: Vec<RankJson>,
    waits: Vec<WaitJson>,
    causes: Vec<CauseJson>,
    task_graphs: Vec<TaskGraphJson>,
}

#[derive(Serialize)]
struct RankJson {
    rank: u32,
    waiting_s: f64,
    /// This and the next two are the parts of `waiting_s`.
    late_sender_s: f64,
    late_receiver_s: f64,
    collective_s: f64,
    caused_waiting_s: f64,
    cut_calls_s: f64,
}

#[derive(Serialize)]
struct WaitJson {
    kind: String,
    rank: u32,
    waits_for: u32,
    time_s: f64,
    call_site: String,
}

#[derive(Serialize)]
struct CauseJson {
    rank: u32,
    function: Option<String>,
    task: Option<String>,
    call_site: String,
    time_s: f64,
}

#[derive(Serialize)]
struct TaskGraphJson {
    rank: u32,
    graphs: u64,
    tasks: u64,
    threads: u32,
    elapsed_s: f64,
    work_s: f64,
    critical_path_s: f64,
    parallelism: f64,
    longest_chain: u32,
    idle_by_dependences_s: f64,
    idle_while_creating_s: f64,
    idle_with_ready_s: f64,
    critical_path: Vec<NamedTimeJson>,
}

fn named(times: Vec<(String, f64)>) -> Vec<NamedTimeJson> {
    times.into_iter().map(|(name, ns)| NamedTimeJson { name, time_s: ns / 1e9 }).collect()
}

pub(super) fn critical_path(context: &AnalysisContext<'_>) -> Option<CriticalPathJson> {
    let (run, summary) = (context.run, &context.trace()?.summary);
    Some(CriticalPathJson {
        time_s: seconds(summary.path.ranks.values().sum()),
        ranks: words::path_ranks(summary)
            .into_iter()
            .map(|(rank, ns)| RankTimeJson { rank, time_s: ns / 1e9 })
            .collect(),
        functions: named(words::path_functions(run, summary)),
        tasks: named(words::path_tasks(run, summary)),
    })
}

fn task_graph(run: &Run, graph: &TaskGraph) -> TaskGraphJson {
    let mut path =
        Vec::from_iter(graph.path_by_site.iter().map(|(&site, &ns)| (words::construct_name(run, site), ns)));
    path.sort_by(|a, b| b.1.total_cmp(&a.1));
    TaskGraphJson {
        rank: graph.rank,
        graphs: graph.graphs,
        tasks: graph.tasks,
        threads: graph.threads,
        elapsed_s: graph.elapsed_ns / 1e9,
        work_s: graph.work_ns / 1e9,
        critical_path_s: graph.path_ns / 1e9,
        parallelism: graph.parallelism(),
        longest_chain: graph.longest_chain,
        idle_by_dependences_s: graph.idle_by_dependences_ns / 1e9,
        idle_while_creating_s: graph.idle_while_creating_ns / 1e9,
        idle_with_ready_s: graph.idle_with_ready_ns / 1e9,
        critical_path: named(path),
    }
}

pub(super) fn entry(context: &AnalysisContext<'_>) -> Option<TraceJson> {
    let (run, view) = (context.run, context.trace()?);
    let summary = &view.summary;
    let per_rank = summary.ranks.iter().map(|(&rank, own)| {
        let [late_sender_s, late_receiver_s, collective_s] = own.by_kind_ns.map(seconds);
        let (waiting_s, caused_waiting_s) = (seconds(own.waiting_ns()), own.caused_ns / 1e9);
        RankJson {
            rank,
            waiting_s,
            late_sender_s,
            late_receiver_s,
            collective_s,
            caused_waiting_s,
            cut_calls_s: seconds(own.cut_ns),
        }
    });
    let wait = |&PairWait { ns, rank, late, site, kind }: &_| WaitJson {
        kind: words::wait_name(kind).replace(' ', "-"),
        rank,
        waits_for: late,
        time_s: seconds(ns),
        call_site: words::site_name(run, site),
    };
    let cause = |words::NamedCause { rank, function, task, site, ns }| CauseJson {
        rank,
        function,
        task,
        call_site: words::site_name(run, site),
        time_s: ns / 1e9,
    };
    Some(TraceJson {
        start_s: seconds(summary.window_ns.start),
        end_s: seconds(summary.window_ns.end),
        events: view.trace.events,
        ended_early: view.trace.early_end.is_some(),
        warnings: words::warnings(run, view),
        clock_error_s: view.trace.clock_error_ns.map(seconds),
        matched_messages: summary.matched,
        unmatched_sends: summary.unmatched[0],
        unmatched_receives: summary.unmatched[1],
        per_rank: per_rank.collect(),
        waits: summary.pairs.iter().take(MAX_ENTRIES).map(wait).collect(),
        causes: words::causes(run, summary).into_iter().take(MAX_ENTRIES).map(cause).collect(),
        task_graphs: summary.task_graphs.iter().map(|graph| task_graph(run, graph)).collect(),
    })
}

fn path_tables(run: &Run, summary: &Summary, max_rows: usize) -> [Option<Table>; 3] {
    let all_ns = summary.path.ranks.values().sum::<u64>() as f64;
    let of = |title: &str, times: Vec<(String, f64)>| {
        let notable = times.into_iter().filter(|it| it.1 >= MIN_SHARE * all_ns);
        table(
            title,
            &[title, "Time", "Share"],
            notable.map(|(name, ns)| vec![name, duration(ns), percent(ns / all_ns)]).collect(),
            max_rows,
        )
    };
    let ranks = words::path_ranks(summary).into_iter().map(|(rank, ns)| (rank.to_string(), ns));
    let note = format!(
        "The time between two MPI calls is exact. {} on the path divide it among functions.",
        count(summary.path.samples, "sample")
    );
    [
        of("Critical path by rank", ranks.collect()),
        of("Critical path by function", words::path_functions(run, summary))
            .map(|it| Table { note: (summary.path.samples > 0).then_some(note), ..it }),
        of("Critical path by task", words::path_tasks(run, summary)),
    ]
}

/// Formats the tables of the trace, if the analysed steps have one.
pub(super) fn in_words(context: &AnalysisContext<'_>, max_rows: usize) -> Vec<Table> {
    let (run, Some(summary)) = (context.run, context.trace().map(|view| &view.summary)) else {
        return Vec::new();
    };
    let least_ns = MIN_SHARE * summary.elapsed_ns() as f64;
    let waits = &summary.pairs[..summary.pairs.partition_point(|wait| wait.ns as f64 >= least_ns)];
    let wait = |&PairWait { ns, rank, late, site, kind }: &_| {
        vec![
            words::site_name(run, site),
            words::wait_name(kind).into(),
            rank.to_string(),
            late.to_string(),
            duration(ns as f64),
        ]
    };
    let causes = words::causes(run, summary).into_iter().filter(|cause| cause.ns >= least_ns).map(|cause| {
        vec![
            cause.code().unwrap_or("?").into(),
            cause.rank.to_string(),
            words::site_name(run, cause.site),
            duration(cause.ns),
        ]
    });
    let graph = |it: &TaskGraph| {
        let counts = [it.rank.into(), it.threads.into(), it.tasks, it.longest_chain.into()]
            .map(|count: u64| count.to_string());
        counts
            .into_iter()
            .chain([it.elapsed_ns, it.work_ns, it.path_ns].map(duration))
            .chain([number(it.parallelism())])
            .collect()
    };
    let graph_header = [
        "OpenMP tasks of rank",
        "Threads",
        "Tasks",
        "Longest chain",
        "Elapsed",
        "Work",
        "Critical path",
        "Parallelism",
    ];
    let others = [
        first_rows(
            "Traced waits",
            &["Traced waiting at", "Kind", "Rank", "For rank", "Time"],
            waits.iter().take(max_rows).map(wait).collect(),
            waits.len(),
        ),
        table(
            "Causes of the traced waits",
            &["Waiting caused in", "On rank", "Which is late for", "Time"],
            causes.collect(),
            max_rows,
        ),
        table(
            "Graphs of OpenMP tasks",
            &graph_header,
            summary.task_graphs.iter().map(graph).collect(),
            max_rows,
        ),
    ];
    path_tables(run, summary, max_rows).into_iter().chain(others).flatten().collect()
}
