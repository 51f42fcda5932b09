//! Puts the detectors' findings into words: a message, what to change, and lines of evidence.
//!
//! A finding is a performance problem that a detector found in a slice, which is a range of steps summed for
//! each rank. A task is a named, timed region of the application.

use std::ops::Range;

use rankscope_config::view::Measure;
use rankscope_model::metric::Metric;
use rankscope_model::stall::Stall;
use rankscope_model::text::{bytes, count, duration, number, percent};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;

use super::phrases::{Sentences, SiteName, cpu_line, in_task, join, long_time, rank_list, waiting_lines};
use super::{blocked_time, code, gpus, hand_written, imbalance, stall, trace};
use crate::findings::{AnalysisContext, Finding, Kind, Problem, TaskShortage, detect, from_stall};
use crate::patterns::Shape;

/// The evidence of a `spikes` finding lists at most this many steps.
const MAX_LISTED_STEPS: usize = 8;

/// A finding in words, as the report and the dashboard show it. It is serialised into the report's JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct DescribedFinding {
    /// The class of the problem, such as `load-imbalance`.
    pub kind: &'static str,
    /// The ranks that cause the problem, worst first.
    pub ranks: Vec<u32>,
    /// The name of the task in which the problem lies.
    pub task: Option<String>,
    /// The name of the sampled function that explains the problem.
    pub function: Option<String>,
    /// The first and last step concerned.
    pub steps: Option<(i64, i64)>,
    /// The MPI call at which the problem shows, with its place in the source.
    pub call_site: Option<String>,
    /// What is wrong, in one sentence.
    pub message: String,
    /// What to change, and what that would gain.
    pub detail: String,
    /// The supporting figures, in short lines.
    pub evidence: Vec<String>,
    /// The elapsed time that fixing the problem could save.
    pub at_stake_s: f64,
    /// The class of the problem again, by which a live view holds its headline.
    #[serde(skip)]
    pub class: Option<Kind>,
    /// The metric that shows the problem best in the dashboard.
    #[serde(skip)]
    pub paint: Metric,
    /// The measure of the communication matrix that shows it best, if any does.
    #[serde(skip)]
    pub traffic: Option<Measure>,
    /// The part of the timeline that shows it best, or `None` for all analysed steps.
    #[serde(skip)]
    pub positions: Option<Range<u64>>,
}

/// Analyses a slice of a run, and returns its findings in words, with the most important first.
pub fn findings(run: &Run, slice: &Slice) -> Vec<DescribedFinding> {
    describe_findings(&AnalysisContext::new(run, slice))
}

/// Does the same as [`findings()`] for a slice that already has its context.
pub fn describe_findings(context: &AnalysisContext<'_>) -> Vec<DescribedFinding> {
    let site = |id| code::call_site(context, id);
    detect(context)
        .into_iter()
        .map(|finding| describe(context.run, context.elapsed_ns, finding, &site))
        .collect()
}

/// Describes a deadlock or a stall without a recording. Returns `None` if no rank is held up in MPI.
pub fn stall_finding(stall: &Stall) -> Option<DescribedFinding> {
    // A `Stall` holds its own names and times, so nothing is read from the run.
    from_stall(stall).map(|finding| describe(&Run::default(), 0.0, finding, &|_| None))
}

fn describe(run: &Run, elapsed_ns: f64, finding: Finding<'_>, site_name: SiteName<'_>) -> DescribedFinding {
    let task = match &finding.problem {
        Problem::Deadlock(details) | Problem::Stall(details) => {
            Some(details.lead.current.task.clone()).filter(|task| !task.is_empty())
        }
        _ => finding.task.map(|task| run.symbols.name(task)),
    };
    let call_site = finding.call_site.and_then(site_name);
    let function = finding.function.map(|id| run.symbols.functions().get(id));
    // A task is the user's own name for the code, and its time is exact.
    let inside = match function.filter(|_| task.is_none()) {
        Some(function) => format!(", in {}", function.short_name()),
        None => in_task(task.as_deref()),
    };
    let Sentences { message, detail, mut evidence } =
        sentences(run, elapsed_ns, &finding, &inside, site_name);
    if let (Some(function), Some(excess)) = (function, finding.excess) {
        let [own, others] = [excess.own.time_ns as f64, excess.others_ns].map(duration);
        let (rank, name, samples) =
            (finding.ranks[0], function.short_name(), count(excess.own.count as usize, "sample"));
        evidence.insert(
            1.min(evidence.len()),
            format!("By {samples}, rank {rank} spends about {own} in {name}, and the others {others}."),
        );
    }
    let (class, at_stake_s) = (finding.kind(), finding.saving_ns / 1e9);
    let Finding { ranks, steps, paint, traffic, positions, .. } = finding;
    DescribedFinding {
        kind: kind_name(class),
        class: Some(class),
        ranks,
        task,
        function: function.map(|function| function.name.clone()),
        steps,
        call_site,
        message,
        detail,
        evidence,
        at_stake_s,
        paint,
        traffic,
        positions,
    }
}

/// Returns the `kind` of the report's JSON. Users' scripts match these names.
fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Deadlock => "deadlock",
        Kind::Stall => "stall",
        Kind::OwnOverhead => "rankscope-overhead",
        Kind::SharedCore => "shared-core",
        Kind::Oversubscribed => "oversubscribed",
        Kind::SlowCore => "slow-core",
        Kind::Io => "io",
        Kind::Idle => "idle",
        Kind::SharedGpu => "shared-gpu",
        Kind::DistantGpu => "distant-gpu",
        Kind::ThrottledGpu => "throttled-gpu",
        Kind::IdleGpu => "idle-gpu",
        Kind::LoadImbalance => "load-imbalance",
        Kind::RoleImbalance => "role-imbalance",
        Kind::MovingImbalance => "moving-imbalance",
        Kind::ThreadImbalance => "thread-imbalance",
        Kind::IdleTaskThreads(TaskShortage::Dependences) => "narrow-task-graph",
        Kind::IdleTaskThreads(TaskShortage::Creation) => "slow-task-creation",
        Kind::IdleTaskThreads(TaskShortage::None) => "idle-threads",
        Kind::Spikes => "spikes",
        Kind::TinyMessages => "tiny-messages",
        Kind::Serialisation => "serialisation",
        Kind::Synchronisation => "synchronisation",
        Kind::MemoryGrowth => "memory-growth",
        Kind::Placement => "placement",
        Kind::HandWritten(Shape::Broadcast) => "hand-written-broadcast",
        Kind::HandWritten(Shape::Gather) => "hand-written-gather",
        Kind::HandWritten(Shape::AllToAll) => "hand-written-all-to-all",
    }
}

/// Writes the sentences of a finding. `in_task` is the clause that names its task or its function.
fn sentences(
    run: &Run,
    elapsed_ns: f64,
    finding: &Finding<'_>,
    in_task: &str,
    site_name: SiteName<'_>,
) -> Sentences {
    let site = finding.call_site.and_then(site_name);
    let site = site.as_deref();
    let (ranks, saving) = (&finding.ranks[..], percent(finding.saving_ns / elapsed_ns));
    let busiest_waits = |busiest: &u32| {
        let [waiting, elapsed] = [finding.saving_ns, elapsed_ns].map(duration);
        format!("Even the busiest rank, {busiest}, waits for {waiting} of {elapsed}.")
    };
    let uneven = imbalance::Context { run, ranks, in_task, saving: &saving, site_name };
    match &finding.problem {
        Problem::Deadlock(details) => stall::deadlock(details),
        Problem::Stall(details) => stall::stall(details),
        Problem::HandWritten { worst, other_sites } => hand_written::sentences(
            site_name,
            worst,
            other_sites,
            in_task,
            finding.saving_ns / elapsed_ns.max(1.0),
        ),
        Problem::OwnOverhead { host, renderer_ns, writer_ns, cpu } => {
            let (part, remedy) = if renderer_ns >= writer_ns {
                ("renderer", "Leave a core free there, save fewer snapshots, or use --display none")
            } else {
                ("writer", "Leave a core free there")
            };
            let used = format!(
                "rankscope's renderer used {} of CPU time and its writer {}, and the ranks leave no CPU free for them.",
                duration(*renderer_ns as f64),
                duration(*writer_ns as f64)
            );
            Sentences {
                message: format!(
                    "rankscope itself costs up to {saving} of the time: its {part} takes CPUs from the ranks on {host}."
                ),
                detail: format!("{remedy}, to save up to {saving} of the time."),
                evidence: [used].into_iter().chain(cpu.iter().map(cpu_line)).collect(),
            }
        }
        Problem::SharedCore { host, cpus, idle_cores, cpu } => Sentences {
            message: format!(
                "{} share {} of {host}, while {} {} idle.",
                rank_list(ranks),
                cpus.map_or("one core".into(), |cpus| count(cpus, "CPU")),
                count(*idle_cores, "core"),
                if *idle_cores == 1 { "stands" } else { "stand" }
            ),
            detail: format!(
                "Bind each to a core of its own (mpirun --bind-to core, srun --cpu-bind=cores) to save {saving}."
            ),
            evidence: cpu.iter().map(cpu_line).collect(),
        },
        Problem::Oversubscribed { host, cpus, cpu } => Sentences {
            message: format!(
                "{} share {} of {host}, and wait for their turn.",
                rank_list(ranks),
                count(*cpus, "CPU")
            ),
            detail: format!("A CPU for each rank would save up to {saving} of the time."),
            evidence: cpu.iter().map(cpu_line).collect(),
        },
        Problem::CpuTakenByOthers { rank, cpu } => Sentences {
            message: format!(
                "Rank {rank} ({}) loses {saving} of the time to other threads or processes on its CPU.",
                run.host(*rank)
            ),
            detail: "Look for stray processes there, and for more threads than the rank has CPUs.".into(),
            evidence: cpu.iter().map(cpu_line).collect(),
        },
        Problem::SlowCore { imbalance, evidence } => uneven.slow_core(imbalance, *evidence),
        &Problem::Io { io_ns, formatting_ns, elapsed_ns, file, ref functions } => {
            blocked_time::io(run, ranks, [io_ns, formatting_ns, elapsed_ns], file, functions, &saving)
        }
        &Problem::Idle { idle_ns, elapsed_ns } => {
            blocked_time::idle(ranks, idle_ns, elapsed_ns, in_task, &saving)
        }
        &Problem::SharedGpu { gpu, free, nodes } => gpus::shared(gpu, free, nodes, &saving),
        &Problem::DistantGpu { gpu, cpus, wait_ns, near_wait_ns } => {
            let waits_ns = near_wait_ns.filter(|_| finding.saving_ns > 0.0).map(|near_ns| [wait_ns, near_ns]);
            gpus::distant(ranks, gpu, cpus, waits_ns, &saving)
        }
        &Problem::ThrottledGpu { gpu, count } => gpus::throttled(gpu, count, &saving),
        Problem::IdleGpu(figures) => gpus::idle(figures, in_task, &saving),
        Problem::LoadImbalance { since_step, imbalance, rebalancing, awaited_in, may_be_slow_core } => {
            let mut sentences = uneven.load(imbalance, *since_step, *awaited_in, *may_be_slow_core);
            sentences.evidence.extend(rebalancing.map(|estimate| estimate.sentence()));
            sentences
        }
        Problem::RoleImbalance { busiest_ns, lightest, fair_ranks } => {
            uneven.roles(*busiest_ns, lightest, *fair_ranks)
        }
        &Problem::MovingImbalance {
            excess_ns,
            mean_ns,
            total_load_balance,
            saving_share,
            sample,
            ref moves,
        } => uneven.moving([excess_ns, mean_ns], total_load_balance, saving_share, sample, moves),
        Problem::ThreadImbalance(ranks) => uneven.threads(ranks),
        &Problem::IdleTaskThreads { graph, shortage, traced_ns } => {
            trace::idle_threads(run, ranks, graph, shortage, finding.saving_ns / traced_ns)
        }
        Problem::Spikes { slow_steps, worst_step, worst_ns, usual_ns } => {
            let cause = match ranks {
                [] => String::new(),
                _ => format!(", held up by {}", rank_list(ranks).to_lowercase()),
            };
            let listed = &slow_steps[..slow_steps.len().min(MAX_LISTED_STEPS)];
            let more = if slow_steps.len() > listed.len() { " and more" } else { "" };
            Sentences {
                message: format!(
                    "{} {} up to {:.0}× as long as the usual one{cause}{in_task}.",
                    count(slow_steps.len(), "step"),
                    if slow_steps.len() == 1 { "takes" } else { "take" },
                    worst_ns / usual_ns.max(1.0)
                ),
                detail: format!(
                    "Doing that less often, or beside the steps, would save up to {saving} of the time."
                ),
                evidence: vec![
                    format!(
                        "Step {worst_step} took {}; the usual one there takes {}.",
                        duration(*worst_ns),
                        duration(*usual_ns)
                    ),
                    format!("The slow steps are {}{more}.", join(listed, ", ")),
                ],
            }
        }
        &Problem::TinyMessages { messages, bytes: total_bytes, steps, elapsed_ns, mpi_ns } => {
            let rate = match steps {
                ..=1 => {
                    format!("{} messages a second", number(messages as f64 / elapsed_ns.max(1) as f64 * 1e9))
                }
                _ => format!("{} a step", count((messages / steps) as usize, "message")),
            };
            Sentences {
                message: format!(
                    "{} {} {rate} of about {}{}.",
                    rank_list(ranks),
                    if ranks.len() == 1 { "sends" } else { "send up to" },
                    bytes((total_bytes / messages) as f64),
                    site.map_or(in_task.into(), |site| format!(", from {site}"))
                ),
                detail: format!("Packing them into one for each peer would save up to {saving} of the time."),
                evidence: vec![format!(
                    "Rank {} sent {} with {} in all, and spent {} in MPI.",
                    ranks[0],
                    count(messages as usize, "such message"),
                    bytes(total_bytes as f64),
                    duration(mpi_ns as f64)
                )],
            }
        }
        Problem::Serialisation { busiest, waiting } => Sentences {
            message: format!(
                "Ranks work in turn, not at once: the chain of waiting starts at rank {} ({}){in_task}.",
                ranks[0],
                run.host(ranks[0])
            ),
            detail: format!(
                "Sending earlier, or working while messages are awaited, would save up to {saving} of the time."
            ),
            evidence: [vec![busiest_waits(busiest)], waiting_lines(site_name, ranks, waiting.as_ref())]
                .concat(),
        },
        Problem::Synchronisation { busiest, has_network } => Sentences {
            message: format!(
                "All ranks wait about equally at {}: the late one changes quickly{}.",
                site.unwrap_or_default(),
                if *has_network { ", or the network is slow" } else { "" }
            ),
            detail: format!(
                "Calling it less often, or working meanwhile, would save up to {saving} of the time."
            ),
            evidence: vec![busiest_waits(busiest)],
        },
        &Problem::MemoryGrowth { grown_bytes, peak_bytes, seconds_to_full } => {
            let outlook = seconds_to_full.map_or(String::new(), |seconds| {
                format!(" At this rate {} is full in {}.", run.host(ranks[0]), long_time(seconds))
            });
            Sentences {
                message: format!(
                    "Memory keeps growing on {}, by up to {} a second.",
                    rank_list(ranks).to_lowercase(),
                    bytes(grown_bytes / elapsed_ns * 1e9)
                ),
                detail: format!(
                    "Look for what each step allocates and never frees, MPI requests and types included.{outlook}"
                ),
                evidence: vec![format!(
                    "Rank {} grew by about {} in {}, to {}.",
                    ranks[0],
                    bytes(grown_bytes),
                    duration(elapsed_ns),
                    bytes(peak_bytes)
                )],
            }
        }
        &Problem::Placement { gain, is_exact, off_node_ns } => {
            let [all, present, predicted] =
                [gain.all, gain.present, gain.predicted].map(|bytes| bytes as f64);
            let about = if is_exact { "" } else { "about " };
            Sentences {
                message: format!(
                    "Ranks that talk are placed apart: {} of their bytes leave the node, where {about}{} would do.",
                    percent(present / all),
                    percent(predicted / all)
                ),
                detail: format!(
                    "The placement from `rankscope export --format rankfile` would save up to {saving} of the time."
                ),
                evidence: vec![
                    format!(
                        "{} of {} pass between nodes, and {about}{} would with the advice.",
                        bytes(present),
                        bytes(all),
                        bytes(predicted)
                    ),
                    format!("The mean rank spends {} on messages between nodes.", duration(off_node_ns)),
                ],
            }
        }
    }
}
