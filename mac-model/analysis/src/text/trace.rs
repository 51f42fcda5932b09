//! Puts a trace into words: its critical path, the causes of its waiting, its graphs of OpenMP tasks, and what it lacks.
//!
//! A *trace* has every event of a range of steps or of time. A *task* is a named, timed region of the application, and
//! OpenMP's tasks are always called OpenMP tasks.

use std::collections::BTreeMap;

use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{count, duration, number, percent};
use rankscope_store::run::Run;
use rankscope_store::traces::TraceView;
use rankscope_trace::{Cause, Code, PathPart, Summary, TaskGraph, WaitKind};

use super::phrases::{Sentences, rank_list};
use crate::findings::TaskShortage;

/// A cause or a rank is named in a sentence if it has this share.
const NOTABLE_SHARE: f64 = 0.1;
/// Less waiting than this share of the ranks' time has no cause worth naming.
const MIN_WAITING_SHARE: f64 = 0.02;

/// Returns the name of a kind of wait.
pub fn wait_name(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::LateSender => "late sender",
        WaitKind::LateReceiver => "late receiver",
        WaitKind::Collective => "collective",
    }
}

/// Describes a traced call's site, which may be known only by its function.
pub fn site_name(run: &Run, site: SymbolId) -> String {
    run.call_site(site).unwrap_or_else(|| run.symbols.name(site))
}

fn longest_first<T>(times: impl IntoIterator<Item = (T, f64)>) -> Vec<(T, f64)> {
    let mut times = Vec::from_iter(times);
    times.sort_by(|a, b| b.1.total_cmp(&a.1));
    times
}

fn sum_by<T: Ord>(times: impl IntoIterator<Item = (T, f64)>) -> Vec<(T, f64)> {
    let mut sums = BTreeMap::new();
    times.into_iter().for_each(|(key, ns)| *sums.entry(key).or_default() += ns);
    longest_first(sums)
}

/// Returns each rank's time on the critical path, the longest first.
pub fn path_ranks(summary: &Summary) -> Vec<(u32, f64)> {
    longest_first(summary.path.ranks.iter().map(|(&rank, &ns)| (rank, ns as f64)))
}

/// Returns the time on the critical path in each function, the longest first. Code without a sample is named by its task, or
/// else by the MPI call that follows it.
pub fn path_functions(run: &Run, summary: &Summary) -> Vec<(String, f64)> {
    let functions = run.symbols.functions();
    let name = |part: PathPart| match part {
        PathPart::Mpi(site) => run.symbols.name(site),
        PathPart::Sampled(key) => functions.get(key.owner(functions)).name.clone(),
        PathPart::Unsampled { task: SymbolId::NONE, before: SymbolId::NONE } => {
            "[after the last MPI call]".into()
        }
        PathPart::Unsampled { task: SymbolId::NONE, before } => {
            format!("[before {}]", site_name(run, before))
        }
        PathPart::Unsampled { task, .. } => run.symbols.name(task),
    };
    sum_by(summary.path.parts.iter().map(|(&part, &ns)| (name(part), ns)))
}

/// Returns the time on the critical path in each task itself, outside MPI, the longest first.
pub fn path_tasks(run: &Run, summary: &Summary) -> Vec<(String, f64)> {
    let tasks = summary.path.tasks.iter().filter(|it| *it.0 != SymbolId::NONE);
    sum_by(tasks.map(|(&task, &ns)| (run.symbols.name(task), ns as f64)))
}

/// The waiting that one rank causes in one function.
pub struct NamedCause {
    /// The rank.
    pub rank: u32,
    /// The function in which it spends most time beyond the waiting ranks, if the samples show one.
    pub function: Option<String>,
    /// The same for its tasks.
    pub task: Option<String>,
    /// The call to which it comes late most.
    pub site: SymbolId,
    /// The time for which the other ranks wait, together.
    pub ns: f64,
}

impl NamedCause {
    /// Returns the function, or else the task.
    pub fn code(&self) -> Option<&str> {
        self.function.as_deref().or(self.task.as_deref())
    }
}

/// Returns the causes of the waiting, the greatest first.
pub fn causes(run: &Run, summary: &Summary) -> Vec<NamedCause> {
    let functions = run.symbols.functions();
    let codes = |cause: &Cause| {
        let excess = || cause.excess.iter().map(|(&code, &ns)| (code, ns));
        let sampled = excess().filter_map(|(code, ns)| {
            if let Code::Sampled(key) = code { Some((key.owner(functions), ns)) } else { None }
        });
        let tasks = excess()
            .filter_map(|(code, ns)| if let Code::Task(task) = code { Some((task, ns)) } else { None });
        let function = sum_by(sampled).first().filter(|it| it.1 > 0.0).map(|it| it.0);
        (function, sum_by(tasks).first().filter(|it| it.1 > 0.0 && it.0 != SymbolId::NONE).map(|it| it.0))
    };
    let mut merged = BTreeMap::<_, NamedCause>::new();
    for cause in &summary.causes {
        let (function, task) = codes(cause);
        // Where neither is known, the call site is all that tells two causes apart.
        let site = (function, task) == (None, None);
        let named =
            merged.entry((cause.rank, function, task, site.then_some(cause.site))).or_insert_with(|| {
                NamedCause {
                    rank: cause.rank,
                    function: function.map(|id| functions.get(id).name.clone()),
                    task: task.map(|task| run.symbols.name(task)),
                    site: cause.site,
                    ns: 0.0,
                }
            });
        named.ns += cause.ns;
    }
    let mut causes = Vec::from_iter(merged.into_values());
    causes.sort_by(|a, b| b.ns.total_cmp(&a.ns));
    causes
}

/// Describes the traced range, as in `steps 20–25 (48.2 ms from 1.204 s)`.
pub fn range(view: &TraceView) -> String {
    let window = &view.summary.window_ns;
    let time =
        format!("{} from {:.3} s", duration(view.summary.elapsed_ns() as f64), window.start as f64 / 1e9);
    let ends = view
        .trace
        .threads
        .iter()
        .find(|thread| !thread.steps.is_empty())
        .map_or(&[][..], |thread| &thread.steps);
    // The step that ends just after the start has begun before it.
    let inside = || {
        ends.iter().filter(|(at_ns, _)| (window.start + 1..=window.end).contains(at_ns)).map(|step| step.1)
    };
    match (inside().next().zip(inside().next_back()), &view.wanted_steps) {
        (Some((first, last)), _) if first == last => format!("step {first} ({time})"),
        (Some((first, last)), _) => format!("steps {first}–{last} ({time})"),
        (None, Some((_, true))) => format!("about the inferred steps that were asked for ({time})"),
        (None, _) => time,
    }
}

/// Says how much the ranks wait, and what causes most of that.
pub fn waiting_sentence(run: &Run, summary: &Summary) -> String {
    let waiting_ns: f64 = summary.ranks.values().map(|rank| rank.waiting_ns() as f64).sum();
    let all_ns = (summary.elapsed_ns() as f64 * summary.ranks.len() as f64).max(1.0);
    let share = waiting_ns / all_ns;
    let causes = causes(run, summary);
    let by_rank = sum_by(causes.iter().map(|cause| (cause.rank, cause.ns)));
    let cause = match by_rank.first().filter(|_| share >= MIN_WAITING_SHARE) {
        Some(&(rank, ns)) if ns >= NOTABLE_SHARE * waiting_ns => {
            let own = causes.iter().filter(|cause| cause.rank == rank);
            let codes = sum_by(own.map(|cause| (cause.code().ok_or(cause.site), cause.ns)));
            let code = codes.first().map(|(code, _)| match *code {
                Ok(code) => format!(", most in {code}"),
                Err(site) => format!(", most before {}", site_name(run, site)),
            });
            format!(" Rank {rank} causes {} of that{}.", percent(ns / waiting_ns), code.unwrap_or_default())
        }
        Some(_) => " No one rank causes much of that.".into(),
        None => String::new(),
    };
    let cut_share = summary.ranks.values().map(|rank| rank.cut_ns as f64).sum::<f64>() / all_ns;
    let cut = (cut_share >= MIN_WAITING_SHARE).then(|| {
        format!(
            " Another {} is in calls that an end of the trace has cut, and may be waiting too.",
            percent(cut_share.min(1.0))
        )
    });
    format!(
        "The ranks wait for each other for {} of the time.{cause}{}",
        percent(share.min(1.0)),
        cut.unwrap_or_default()
    )
}

/// Says where most of the critical path lies.
pub fn path_sentence(run: &Run, summary: &Summary) -> Option<String> {
    let ranks = path_ranks(summary);
    let all_ns: f64 = ranks.iter().map(|it| it.1).sum();
    let shares = |parts: Vec<(String, f64)>| {
        let notable = parts
            .into_iter()
            .enumerate()
            .take(3)
            .filter(|(at, it)| *at == 0 || it.1 >= NOTABLE_SHARE * all_ns);
        Vec::from_iter(notable.map(|(_, (name, ns))| format!("{name} {}", percent(ns / all_ns)))).join(", ")
    };
    let ranks = Vec::from_iter(ranks.into_iter().take(3).map(|(rank, ns)| (format!("rank {rank}"), ns)));
    (all_ns > 0.0)
        .then(|| format!("Critical path: {}; {}.", shares(ranks), shares(path_functions(run, summary))))
}

/// Returns what a reader must know about a trace that is not all that was asked for.
pub fn warnings(run: &Run, view: &TraceView) -> Vec<String> {
    let (trace, mut lines) = (&view.trace, Vec::new());
    if let Some((rank, why)) = trace.early_end.and_then(|(rank, reason)| Some((rank, reason.explanation()?)))
    {
        lines.push(format!(
            "The trace ended early, at {:.3} s on rank {rank}, because {why}.",
            trace.span_ns.end as f64 / 1e9
        ));
    }
    if view.wanted_steps.as_ref().is_some_and(|(_, is_found)| !is_found) {
        lines.push(
            "The trace does not have the steps that were asked for: the ranks ended no step, so it began with the run. Use \
             trace-time, or step-on with trace-steps."
                .into(),
        );
    }
    lines.extend(
        (!view.is_complete).then(|| "The trace is incomplete: some ranks have not sent its end.".into()),
    );
    lines.extend(view.is_cut.then(|| {
        "Only the start of this large trace is read inside the job; `rankscope view` shows all.".into()
    }));
    let missing = (run.launch.ranks as usize).saturating_sub(view.summary.ranks.len());
    lines.extend(
        (view.is_complete && missing > 0).then(|| format!("The trace lacks {}.", count(missing, "rank"))),
    );
    lines.extend(
        (trace.damaged_parts > 0)
            .then(|| format!("The trace has {} that cannot be read.", count(trace.damaged_parts, "record"))),
    );
    lines.extend((trace.ambiguous_collectives > 0).then(|| {
        format!(
            "The waiting in {} is not known, because their communicators cannot be told apart.",
            count(trace.ambiguous_collectives, "collective call")
        )
    }));
    lines
}

/// Returns the lines about a trace in the report's summary.
pub fn summary_lines(run: &Run, view: &TraceView) -> Vec<String> {
    let (trace, summary) = (&view.trace, &view.summary);
    let mut first = format!(
        "Trace of {}: {}, {} matched",
        range(view),
        count(trace.events as usize, "event"),
        count(summary.matched, "message")
    );
    if let [sends, receives] = summary.unmatched
        && sends + receives > 0
    {
        first += &format!(", {} and {} unmatched", count(sends, "send"), count(receives, "receive"));
    }
    first.extend(trace.clock_error_ns.map(|ns| format!(", clocks aligned to about {}", duration(ns as f64))));
    let others = (view.count > 1)
        .then(|| format!("The run has {} traces; --time or --steps picks an earlier one.", view.count));
    let details = (summary.ranks.len() > 1)
        .then(|| waiting_sentence(run, summary))
        .into_iter()
        .chain(path_sentence(run, summary))
        .chain(warnings(run, view))
        .chain(others);
    [first + "."].into_iter().chain(details).collect()
}

/// Returns the place of the `task` construct that has most of a graph's critical path, and its share.
pub fn main_construct(run: &Run, graph: &TaskGraph) -> Option<(String, f64)> {
    let (site, ns) = *longest_first(graph.path_by_site.iter().map(|(&site, &ns)| (site, ns))).first()?;
    Some((construct_name(run, site), ns / graph.path_ns.max(1.0)))
}

/// Describes the place of a `task` construct.
pub fn construct_name(run: &Run, site: SymbolId) -> String {
    run.symbols
        .call_site(site)
        .map_or("an unknown place".into(), |it| it.address.describe(run.sources.get(&it.address)))
}

/// Writes the finding on the threads of `ranks` that stand idle for this `share` of the traced time.
pub(super) fn idle_threads(
    run: &Run,
    ranks: &[u32],
    graph: &TaskGraph,
    shortage: TaskShortage,
    share: f64,
) -> Sentences {
    let (whose, share, parallelism) =
        (rank_list(ranks).to_lowercase(), percent(share), number(graph.parallelism()));
    let threads = count(graph.threads as usize, "thread");
    let (message, remedy) = match shortage {
        TaskShortage::Dependences => (
            format!(
                "The graph of OpenMP tasks on {whose} is too narrow: its parallelism is {parallelism}, for {threads}."
            ),
            "Splitting the tasks on its critical path, or removing dependences,",
        ),
        TaskShortage::Creation => (
            format!("OpenMP tasks are created too slowly on {whose} to keep {threads} busy."),
            "Creating them earlier, or from several threads,",
        ),
        TaskShortage::None => (
            format!("Threads of {whose} take no OpenMP task while some are ready."),
            "Making the tasks larger, or letting every thread reach a barrier or a taskwait,",
        ),
    };
    let [work, path, elapsed] = [graph.work_ns, graph.path_ns, graph.elapsed_ns].map(duration);
    let [blocked, creating, ready] =
        [graph.idle_by_dependences_ns, graph.idle_while_creating_ns, graph.idle_with_ready_ns].map(duration);
    let evidence = [
        format!(
            "Rank {} runs {} with {work} of work in {elapsed}. Their critical path takes {path}.",
            graph.rank,
            count(graph.tasks as usize, "task")
        ),
        format!(
            "Its threads are idle for {blocked} because of dependences, {creating} while tasks are created, and {ready} while some are ready."
        ),
    ];
    let construct = main_construct(run, graph)
        .map(|(place, share)| format!("The tasks from {place} are {} of the critical path.", percent(share)));
    Sentences {
        message,
        detail: format!("{remedy} would save up to {share} of the traced time."),
        evidence: evidence.into_iter().chain(construct).collect(),
    }
}
