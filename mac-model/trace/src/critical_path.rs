//! Finds the critical path: the chain of work, without any waiting, that decides when a range of the trace ends.
//!
//! It is followed backwards from the end. Wherever its thread has waited, it goes on with the thread that was late. That holds
//! for the barriers of OpenMP too.
//!
//! The time between two MPI calls is exact, but only samples tell which functions ran in it. So those times are summed by
//! their *class*, which is the two call sites and the task, and each sum is divided by the samples in that class. A *task* is a
//! named, timed region of the program.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_model::samples::SampleKey;
use rankscope_model::symbols::SymbolId;
use rustc_hash::FxHashMap;

use crate::thread::{Sample, State, Thread};
use crate::trace::Trace;

/// A time in which the path lies on one thread.
#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    /// The index of the thread in the trace.
    pub thread: usize,
    /// The time.
    pub ns: Range<u64>,
}

/// What the path spends some of its time in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathPart {
    /// The MPI call at this site, or with this function.
    Mpi(SymbolId),
    /// A sampled stack.
    Sampled(SampleKey),
    /// Code without any sample.
    Unsampled {
        /// Its innermost task.
        task: SymbolId,
        /// The site of the next MPI call.
        before: SymbolId,
    },
}

/// The critical path of a range of the trace.
#[derive(Clone, Debug, Default)]
pub struct CriticalPath {
    /// The segments, in the order of time. Each begins where the one before ends.
    pub segments: Vec<Segment>,
    /// The time on each rank.
    pub ranks: BTreeMap<u32, u64>,
    /// The time in each part. That of a sampled stack is an estimate.
    pub parts: BTreeMap<PathPart, f64>,
    /// The time outside MPI in each innermost task.
    pub tasks: BTreeMap<SymbolId, u64>,
    /// The number of samples that lie on the path.
    pub samples: usize,
}

type Class = ([SymbolId; 2], SymbolId);
type Mix = FxHashMap<SampleKey, f64>;

fn class_of(thread: &Thread, sample: &Sample) -> Class {
    (
        thread.sites_around(thread.calls.partition_point(|call| call.end_ns <= sample.at_ns)),
        thread.task_at(sample.at_ns),
    )
}

/// Returns the main thread that ends last. Of several that are cut off by the window, it is one that is not in a call then, and
/// the one that has waited least.
fn last_thread(trace: &Trace, window: &Range<u64>) -> Option<usize> {
    // Ranks that are given one time to stop at do not stop at quite the same.
    const SAME_TIME_NS: u64 = 200_000;
    let mains =
        || trace.threads.iter().enumerate().filter(|(_, it)| it.number == 0 && !it.traced(window).is_empty());
    let end_ns = mains().map(|(_, thread)| thread.traced(window).end).max()?;
    let doubt = |thread: &Thread| {
        let own = thread.traced(window);
        let is_in_call = !thread.calls_in(&(own.end - 1..own.end)).is_empty();
        (is_in_call, thread.waiting_ns(own.end) - thread.waiting_ns(own.start))
    };
    let last = mains().filter(|(_, thread)| thread.traced(window).end + SAME_TIME_NS >= end_ns);
    last.min_by_key(|(_, thread)| (doubt(thread), Reverse(thread.span_ns.end))).map(|(at, _)| at)
}

/// Adds the segments of `ns`, the last first. The path is on the thread `first`, except while that waits in OpenMP. It is then
/// on the rank's thread that has worked last.
fn follow_threads(trace: &Trace, first: usize, ns: Range<u64>, segments: &mut Vec<Segment>) {
    /// A thread's last work is looked for among this many changes of task.
    const MOST_CHANGES: usize = 4;
    let last_work = |at: usize, end_ns: u64| {
        let (thread, changes) =
            (&trace.threads[at], trace.threads[at].tasks.partition_point(|it| it.0 < end_ns));
        (0..=changes).rev().take(MOST_CHANGES).find_map(|change| {
            let (task, from_ns) =
                (thread.task_before(change), thread.tasks[..change].last().map_or(0, |it| it.0));
            let work = from_ns.max(ns.start)..if change < changes { thread.tasks[change].0 } else { end_ns };
            let works = !trace.openmp_waits.contains(&task) && (task != SymbolId::NONE || at == first);
            (works && !work.is_empty()).then_some((at, work))
        })
    };
    let (mut at, mut end_ns, threads) = (first, ns.end, trace.threads_of(trace.threads[first].rank));
    while end_ns > ns.start {
        let own = || last_work(at, end_ns).filter(|it| it.1.end == end_ns);
        let latest =
            || threads.clone().filter_map(|other| last_work(other, end_ns)).max_by_key(|it| it.1.end);
        let found = (!trace.openmp_waits.is_empty()).then(|| own().or_else(latest)).flatten();
        let (next, work) = found.unwrap_or((at, ns.start..end_ns));
        for (thread, ns) in
            [(at, work.end..end_ns), (next, work.clone())].into_iter().filter(|it| !it.1.is_empty())
        {
            match segments.last_mut() {
                Some(later) if later.thread == thread && later.ns.start == ns.end => {
                    later.ns.start = ns.start
                }
                _ => segments.push(Segment { thread, ns }),
            }
        }
        (at, end_ns) = (next, work.start);
    }
}

fn segments(trace: &Trace, window: &Range<u64>) -> Vec<Segment> {
    let (mut segments, mut next) =
        (Vec::new(), last_thread(trace, window).map(|at| (at, trace.threads[at].traced(window).end)));
    // Each wait is used once, so the search ends even if the clocks make two ranks wait for each other.
    let mut unused = Vec::from_iter(trace.threads.iter().map(|thread| thread.waits.len()));
    while let Some((at, end_ns)) = next.take() {
        let (thread, first_ns) = (&trace.threads[at], trace.threads[at].traced(window).start);
        let earlier =
            &thread.waits[..thread.waits[..unused[at]].partition_point(|wait| wait.start_ns < end_ns)];
        unused[at] = earlier.len().saturating_sub(1);
        let wait = earlier.last().filter(|wait| wait.until_ns.min(end_ns) > first_ns);
        let start_ns = wait.map_or(first_ns, |wait| wait.until_ns).min(end_ns);
        follow_threads(trace, at, start_ns..end_ns, &mut segments);
        next = wait.map(|wait| (wait.late.thread as usize, start_ns));
    }
    segments.reverse();
    segments
}

/// Returns the critical path of `window`.
pub(crate) fn find(trace: &Trace, window: &Range<u64>) -> CriticalPath {
    let mut path = CriticalPath { segments: segments(trace, window), ..CriticalPath::default() };
    let (mut classes, mut in_mpi) =
        (FxHashMap::<(usize, Class), (u64, Mix)>::default(), FxHashMap::<SymbolId, u64>::default());
    for Segment { thread: at, ns } in &path.segments {
        let thread = &trace.threads[*at];
        *path.ranks.entry(thread.rank).or_default() += ns.end - ns.start;
        for piece in thread.pieces(ns) {
            *match piece.state {
                State::Compute { task, between } => &mut classes.entry((*at, (between, task))).or_default().0,
                State::Mpi(call) | State::Waiting(call, _) => in_mpi.entry(call.site).or_default(),
            } += piece.ns.end - piece.ns.start;
        }
        for sample in thread.samples_in(ns) {
            *classes.entry((*at, class_of(thread, sample))).or_default().1.entry(sample.key).or_default() +=
                sample.weight_ns as f64;
            path.samples += 1;
        }
    }
    // A class without a sample on the path takes those of all threads.
    let mut mixes = FxHashMap::<Class, Mix>::default();
    for thread in trace.threads.iter().filter(|thread| !thread.calls.is_empty() || !thread.tasks.is_empty()) {
        for sample in &thread.samples {
            *mixes.entry(class_of(thread, sample)).or_default().entry(sample.key).or_default() +=
                sample.weight_ns as f64;
        }
    }
    path.parts.extend(in_mpi.into_iter().map(|(site, ns)| (PathPart::Mpi(site), ns as f64)));
    for ((_, class @ ([_, before], task)), (ns, own_mix)) in BTreeMap::from_iter(classes) {
        *path.tasks.entry(task).or_default() += ns;
        let weight = |mix: &Mix| mix.values().sum::<f64>();
        match [Some(&own_mix), mixes.get(&class)].into_iter().flatten().find(|mix| weight(mix) > 0.0) {
            Some(mix) => {
                let factor = ns as f64 / weight(mix);
                mix.iter().for_each(|(&key, weight)| {
                    *path.parts.entry(PathPart::Sampled(key)).or_default() += factor * weight
                });
            }
            None => *path.parts.entry(PathPart::Unsampled { task, before }).or_default() += ns as f64,
        }
    }
    path
}
