//! Traces each wait back to the rank, and the code, that caused it.
//!
//! Since two ranks were last in step, the late one has either done more, or has waited longer itself. The second part of a wait
//! is passed on to those earlier waits, from the latest to the earliest. It is at least the time in which both wait. The first
//! part stays with the late rank, and its code is what that rank spent more time in than the waiting one. A *task* is a named,
//! timed region of the program.

use std::cmp::Reverse;
use std::ops::Range;

use rankscope_model::samples::SampleKey;
use rankscope_model::symbols::SymbolId;
use rustc_hash::FxHashMap;

use crate::thread::Thread;
use crate::trace::Trace;

/// A wait is passed on to at most this many earlier ones, and compared by at most this many samples and changes of task.
/// That keeps the work in proportion to the trace.
const MOST_LOOKED_AT: usize = 32;
/// The code is not compared for a shorter wait.
const MIN_COMPARED_NS: f64 = 20_000.0;

/// Something in which a thread can spend its time outside MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Code {
    /// A sampled stack.
    Sampled(SampleKey),
    /// A task.
    Task(SymbolId),
}

/// The waiting that one rank has caused by coming late to one call site.
#[derive(Clone, Debug, Default)]
pub struct Cause {
    /// The late rank.
    pub rank: u32,
    /// Its call site.
    pub site: SymbolId,
    /// The time for which all other ranks have waited for that, directly or through others.
    pub ns: f64,
    /// How much more time the rank has spent in some code than the ranks that waited. It is in proportion only.
    pub excess: FxHashMap<Code, f64>,
    /// How much of `ns` the time since the rank's previous MPI call could account for.
    just_before_ns: f64,
}

/// A short trace has few samples. If a cause has none, and lies mostly just before its call, this gives it those that any rank
/// has just before that call.
fn borrow_samples(trace: &Trace, causes: &mut [Cause]) {
    let mut by_next_site = FxHashMap::<SymbolId, FxHashMap<Code, f64>>::default();
    for thread in &trace.threads {
        for sample in &thread.samples {
            let [_, next] =
                thread.sites_around(thread.calls.partition_point(|call| call.end_ns <= sample.at_ns));
            *by_next_site.entry(next).or_default().entry(Code::Sampled(sample.key)).or_default() +=
                sample.weight_ns as f64;
        }
    }
    let greatest = |(site, mix): (SymbolId, FxHashMap<Code, f64>)| {
        let mut mix = Vec::from_iter(mix);
        mix.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        mix.truncate(MOST_LOOKED_AT);
        (site, mix)
    };
    let by_next_site = FxHashMap::from_iter(by_next_site.into_iter().map(greatest));
    let is_sampled = |code: &Code| matches!(code, Code::Sampled(_));
    for cause in causes.iter_mut().filter(|cause| cause.just_before_ns >= cause.ns / 2.0) {
        if !cause.excess.iter().any(|(code, &ns)| is_sampled(code) && ns > 0.0) {
            cause.excess.retain(|code, _| !is_sampled(code));
            cause.excess.extend(by_next_site.get(&cause.site).into_iter().flatten().copied());
        }
    }
}

/// Adds `weight` times the time that `thread` has spent in each stack and task during `range`.
fn add_profile(thread: &Thread, range: &Range<u64>, weight: f64, excess: &mut FxHashMap<Code, f64>) {
    let samples = thread.samples_in(range);
    let stride = samples.len().div_ceil(MOST_LOOKED_AT).max(1);
    for sample in samples.iter().step_by(stride) {
        *excess.entry(Code::Sampled(sample.key)).or_default() +=
            weight * sample.weight_ns as f64 * stride as f64;
    }
    let (changes, length_ns) = (thread.task_changes_in(range), range.end.saturating_sub(range.start));
    let mut add = |task, ns: u64| *excess.entry(Code::Task(task)).or_default() += weight * ns as f64;
    if changes.len() > MOST_LOOKED_AT {
        let step_ns = length_ns / MOST_LOOKED_AT as u64;
        (0..MOST_LOOKED_AT as u64)
            .for_each(|at| add(thread.task_at(range.start + at * step_ns + step_ns / 2), step_ns));
    } else if thread.tasks.len() > 1 || thread.task_before(thread.tasks.len()) != SymbolId::NONE {
        let mut from_ns = range.start;
        for change in changes.start..=changes.end {
            let until_ns = if change < changes.end { thread.tasks[change].0 } else { range.end };
            add(
                thread.task_before(change),
                until_ns.saturating_sub(std::mem::replace(&mut from_ns, until_ns)),
            );
        }
    }
}

/// Returns the causes of the waiting within `window`, the greatest first. Their times add up to all that waiting.
pub(crate) fn find(trace: &Trace, window: &Range<u64>) -> Vec<Cause> {
    let ranges = Vec::from_iter(trace.threads.iter().map(|thread| thread.waits_in(window)));
    let of_thread = |at: usize| {
        ranges[at]
            .clone()
            .map(move |wait| (Reverse(trace.threads[at].waits[wait].until_ns), at as u32, wait as u32))
    };
    let mut latest_first = Vec::from_iter((0..ranges.len()).flat_map(of_thread));
    latest_first.sort_unstable();
    // The time that later waits have passed on to each wait, or NaN once it has had its turn.
    let mut passed_ns = Vec::from_iter(ranges.iter().map(|range| vec![0.0; range.len()]));
    let mut causes = FxHashMap::<_, Cause>::default();
    for (_, at, index) in latest_first {
        let (thread, at, index) = (&trace.threads[at as usize], at as usize, index as usize);
        let (wait, late_at) = (&thread.waits[index], thread.waits[index].late.thread as usize);
        let (late, own_ns) = (&trace.threads[late_at], wait.ns_within(window) as f64);
        let all_ns = own_ns + std::mem::replace(&mut passed_ns[at][index - ranges[at].start], f64::NAN);

        // If the thread has waited in the call that last put it in step, the late rank has gone on from the end of that wait.
        let previous =
            thread.waits[..index].last().filter(|it| thread.calls[it.call as usize].end_ns == wait.since_ns);
        let since_ns = previous
            .map_or(wait.since_ns, |it| it.until_ns)
            .max(window.start)
            .max(thread.span_ns.start)
            .max(late.span_ns.start)
            .min(wait.start_ns);
        let (before, meanwhile) = (since_ns..wait.start_ns, since_ns..wait.until_ns);
        let late_waiting_ns = |from_ns| late.waiting_ns(wait.until_ns) - late.waiting_ns(from_ns);
        let longer_ns =
            late_waiting_ns(since_ns).saturating_sub(wait.earlier_ns - thread.waiting_ns(since_ns));
        let together_ns = late_waiting_ns(wait.start_ns);
        let passed_to = if together_ns >= longer_ns { wait.start_ns } else { since_ns }..wait.until_ns;
        let earlier = late.waits_in(&passed_to);
        let earlier = earlier.start.max(earlier.end.saturating_sub(MOST_LOOKED_AT)).max(ranges[late_at].start)
            ..earlier.end.min(ranges[late_at].end);
        let open = |passed_ns: &[f64], wait: usize| !passed_ns[wait - ranges[late_at].start].is_nan();
        let weights_ns: u64 = earlier
            .clone()
            .filter(|&it| open(&passed_ns[late_at], it))
            .map(|it| late.waits[it].ns_within(&passed_to))
            .sum();
        let mut indirect_ns = 0.0;
        if weights_ns > 0 {
            let share = longer_ns.max(together_ns) as f64 / (wait.until_ns - wait.start_ns) as f64;
            indirect_ns = all_ns * share.min(1.0);
            for other in earlier {
                passed_ns[late_at][other - ranges[late_at].start] +=
                    indirect_ns * late.waits[other].ns_within(&passed_to) as f64 / weights_ns as f64;
            }
        }

        let (direct_ns, site) = (all_ns - indirect_ns, late.calls[wait.late.index as usize].site);
        let cause = causes.entry((late.rank, site)).or_insert_with(|| Cause {
            rank: late.rank,
            site,
            ..Cause::default()
        });
        cause.ns += direct_ns;
        let previous_ns = late.calls[..wait.late.index as usize].last().map_or(0, |call| call.end_ns);
        let gap_ns = wait.until_ns.saturating_sub(previous_ns.max(wait.start_ns));
        cause.just_before_ns += direct_ns * gap_ns as f64 / (wait.until_ns - wait.start_ns) as f64;
        if direct_ns >= MIN_COMPARED_NS {
            let weight = direct_ns / (wait.until_ns - wait.start_ns) as f64;
            add_profile(late, &meanwhile, weight, &mut cause.excess);
            add_profile(thread, &before, -weight, &mut cause.excess);
        }
    }
    let mut causes = Vec::from_iter(causes.into_values().filter(|cause| cause.ns >= 1.0));
    borrow_samples(trace, &mut causes);
    causes.sort_by(|a, b| b.ns.total_cmp(&a.ns).then((a.rank, a.site).cmp(&(b.rank, b.site))));
    causes
}
