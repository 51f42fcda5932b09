//! A run's traces, each of which has every event of a range of steps or of time.
//!
//! They are kept as they were recorded, and one is opened when it is first asked for. That is costly, so the result is kept.
//! A *slice* is a range of steps, and a *launch* is one start of the job.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rankscope_history::hull;
use rankscope_model::trace::TracePart;
use rankscope_trace::{RankParts, Summary, Trace};

/// A trace that still grows is opened again only after this many times as long as that took.
const REST_FACTOR: u32 = 20;

/// The records of all traces, by the start of their launch and their number.
#[derive(Debug, Default)]
pub struct Traces {
    all: BTreeMap<(u64, u64), StoredTrace>,
    /// If this is set, only the newest trace is kept, and about this many of its events. A renderer inside a job needs that.
    pub event_limit: Option<u64>,
    opened: Mutex<Option<Opened>>,
}

#[derive(Debug, Default)]
struct StoredTrace {
    ranks: BTreeMap<u32, Vec<TracePart>>,
    parts: usize,
    events: u64,
    /// The number of ranks whose last part has come.
    ended_ranks: u32,
    /// Its time by the ranks' own clocks.
    span_ns: Option<Range<u64>>,
    /// The earliest time of which the limit has left out events, by a rank's own clock.
    cut_ns: Option<u64>,
}

#[derive(Debug)]
struct Opened {
    key: (u64, u64),
    parts: usize,
    stale_at: Instant,
    trace: Arc<Trace>,
    summary: Option<Arc<Summary>>,
}

/// A part of a trace, with its totals.
#[derive(Clone, Debug)]
pub struct TraceView {
    /// The whole trace.
    pub trace: Arc<Trace>,
    /// The totals of the part.
    pub summary: Arc<Summary>,
    /// Whether the trace has all its ranks' last records.
    pub is_complete: bool,
    /// Whether only its first part was read, because it is large.
    pub is_cut: bool,
    /// The steps that were asked for, if the ranks knew of no steps, and whether the trace has the inferred ones.
    pub wanted_steps: Option<(RangeInclusive<i64>, bool)>,
    /// How many traces the run has.
    pub count: usize,
}

/// What is needed of a run to open its traces.
pub(crate) trait TraceSource {
    /// Opens the trace with these records of each rank.
    fn open(&self, ranks: &BTreeMap<u32, Vec<TracePart>>) -> Trace;
    /// Returns the number of ranks, and whether no more records can come.
    fn ranks_and_is_complete(&self) -> (u32, bool);
    /// Returns the time of these inferred steps.
    fn time_of(&self, steps: &RangeInclusive<i64>) -> Option<Range<u64>>;
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

impl Traces {
    pub(crate) fn add(&mut self, mut part: TracePart) {
        let (key, shift_ns) = ((part.joined.time_ns, part.trace), part.joined.time_ns);
        if self.event_limit.is_some() && !self.all.contains_key(&key) {
            self.all.clear();
        }
        let stored = self.all.entry(key).or_default();
        let span_ns = [part.start_ns, part.end.map_or(part.clock.own_ns, |end| end.0)]
            .map(|ns| ns.saturating_add(shift_ns));
        stored.span_ns =
            hull(stored.span_ns.take().into_iter().chain(Some(span_ns[0]..span_ns[1].max(span_ns[0]))));
        stored.ended_ranks += u32::from(part.end.is_some());
        let parts = stored.ranks.entry(part.rank).or_default();
        if part.count > 0 && self.event_limit.is_some_and(|limit| stored.events >= limit) {
            let mut first_ns = None;
            // A part that cannot be decoded has no events to lose.
            let _ = rankscope_format::events::for_each_event(&part, |event| {
                first_ns = first_ns.or(event.time_ns())
            });
            stored.cut_ns = stored.cut_ns.into_iter().chain(first_ns).min();
            // The part still has the rank's clocks.
            let Ok(empty) = rankscope_format::events::with_events(part, &[]) else { return };
            part = empty;
        }
        (stored.parts, stored.events) = (stored.parts + 1, stored.events + u64::from(part.count));
        parts.push(part);
    }

    /// Whether the run has no trace.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Returns the part within `time_ns` of the newest trace that has any.
    pub(crate) fn view(&self, run: &impl TraceSource, time_ns: &Range<u64>) -> Option<TraceView> {
        let overlaps = |stored: &StoredTrace| {
            stored.span_ns.as_ref().is_some_and(|span| span.start <= time_ns.end && time_ns.start <= span.end)
        };
        let (&key, stored) = self
            .all
            .iter()
            .filter(|(_, stored)| overlaps(stored))
            .max_by_key(|(_, it)| it.span_ns.as_ref().map(|it| it.start))?;
        let (ranks, is_over) = run.ranks_and_is_complete();
        let is_complete = stored.ended_ranks >= ranks || is_over;
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        opened.take_if(|it| {
            it.key != key || (it.parts != stored.parts && (is_complete || it.stale_at <= Instant::now()))
        });
        let opened = opened.get_or_insert_with(|| {
            let (started, trace) = (Instant::now(), Arc::new(run.open(&stored.ranks)));
            Opened {
                key,
                parts: stored.parts,
                stale_at: Instant::now() + REST_FACTOR * started.elapsed(),
                trace,
                summary: None,
            }
        });

        let mut span_ns = opened.trace.span_ns.clone();
        span_ns.end = span_ns.end.min(stored.cut_ns.unwrap_or(u64::MAX)).max(span_ns.start);
        let mut wanted = stored.ranks.values().map(|parts| parts[parts.len() - 1].wanted_steps);
        let wanted_steps =
            wanted.try_fold(None, |_, steps| steps.map(Some)).flatten().map(|(first, last)| {
                let inferred_ns = run.time_of(&(first..=last)).and_then(|ns| overlap(&ns, &span_ns));
                let is_found = inferred_ns.is_some();
                span_ns = inferred_ns.unwrap_or(span_ns.clone());
                (first..=last, is_found)
            });
        let window_ns = if *time_ns == (0..u64::MAX) { span_ns } else { overlap(&span_ns, time_ns)? };
        opened.summary.take_if(|summary| summary.window_ns != window_ns);
        let summary =
            opened.summary.get_or_insert_with(|| Arc::new(Summary::new(&opened.trace, window_ns))).clone();
        let is_cut = stored.cut_ns.is_some();
        Some(TraceView {
            trace: opened.trace.clone(),
            summary,
            is_complete,
            is_cut,
            wanted_steps,
            count: self.all.len(),
        })
    }
}

/// Returns a rank's records in the form in which a trace is opened.
pub(crate) fn rank_parts<'a>(
    parts: &'a [TracePart],
    history: &'a rankscope_history::RankHistory,
) -> RankParts<'a> {
    RankParts { node: history.placement.node, parts, run_id: Box::new(|own| history.run_id(own)) }
}
