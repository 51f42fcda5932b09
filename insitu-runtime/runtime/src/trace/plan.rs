//! Decides when a trace begins and ends on this rank. The ranks do not agree on that, as no hook is collective.
//!
//! A rank learns a step's number only when the step ends. For `trace-steps` it therefore traces from the start, and holds
//! the events back until its first step has ended. It does the same for the second, after which it foresees each number from the
//! two before. If no step ever ends, the reader finds the range among the inferred steps.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rankscope_config::options::Options;
use rankscope_model::trace::Event;
use rankscope_recorder::guard::{lock, warn};
use rankscope_recorder::trace::{self, OpenTrace};

use super::{request, share};
use crate::clock;

/// The options that must be the same on every rank.
pub(crate) const OPTIONS: [&str; 2] = ["trace-steps", "trace-time"];
/// A trace by time is opened this long before it begins, so that it does not depend on when the helper thread wakes.
const LOOK_AHEAD_NS: u64 = 1_000_000_000;
/// The least and the most events that a thread's buffer may grow to. The most take 40 MB.
const CAPACITIES: [u64; 2] = [4096, 1 << 20];
/// An encoded event takes at least about this much.
const EVENT_BYTES: u64 = 3;

/// It is locked after the session, never before.
static PLAN: Mutex<Plan> = Mutex::new(Plan {
    steps: None,
    last_step: None,
    time_ns: None,
    request: 0,
    share_bytes: 0,
    traces: Vec::new(),
});
/// Whether the ends of steps matter to the plan or to a trace.
static WANTS_STEPS: AtomicBool = AtomicBool::new(false);

struct Plan {
    /// The steps that the options ask for, until their trace has ended.
    steps: Option<RangeInclusive<i64>>,
    last_step: Option<i64>,
    /// The times that the options ask for, until their trace is opened.
    time_ns: Option<Range<u64>>,
    /// The last request that was carried out.
    request: u64,
    share_bytes: u64,
    /// The traces whose events have not all been taken.
    traces: Vec<PlannedTrace>,
}

/// What becomes of a trace's events.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Kept,
    /// It is not known yet whether they belong to the wanted steps. Until a step has ended, this has the first and last of those.
    Undecided(Option<(i64, i64)>),
    Dropped,
}

#[derive(Clone)]
pub(super) struct PlannedTrace {
    /// It is 0 for the trace of the options, and otherwise the request.
    pub number: u64,
    pub fate: Fate,
    pub open: Arc<OpenTrace>,
}

/// Notes what the `options` ask for, in a job of so many `ranks`.
pub(crate) fn prepare(options: &Options, ranks: u32) {
    let mut plan = lock(&PLAN);
    (plan.steps, plan.share_bytes) =
        (options.trace_steps.clone(), share::of_one_rank(options.recording_bytes, ranks));
    plan.time_ns = options.trace_time_ns.clone().filter(|_| plan.steps.is_none());
    if plan.time_ns != options.trace_time_ns {
        warn("trace options", || "trace-time is ignored, because trace-steps is set too".into());
    }
}

/// Opens the trace that begins with the recording, if there is one. Call it on the main thread, once the clock runs.
pub(crate) fn start() {
    let mut plan = lock(&PLAN);
    if let Some(steps) = plan.steps.clone() {
        plan.open(0, Fate::Undecided(Some((*steps.start(), *steps.end()))), 0..u64::MAX);
    }
    plan.open_due();
}

/// Notes that the step with this `number` has ended.
#[inline(always)]
pub(crate) fn end_step(number: impl FnOnce() -> i64, now_ns: u64) {
    if WANTS_STEPS.load(Relaxed) {
        std::hint::cold_path();
        end_wanted_step(number(), now_ns);
    }
}

#[inline(never)]
fn end_wanted_step(number: i64, now_ns: u64) {
    trace::add(now_ns, || Event::Step { at_ns: now_ns, number });
    let mut plan = lock(&PLAN);
    let Some(wanted) = plan.steps.clone() else { return };
    // A program may number its steps 10, 20, 30.
    let stride = plan.last_step.replace(number).map(|last| number.saturating_sub(last).max(1));
    let next = number.saturating_add(stride.unwrap_or(1));
    for trace in plan.traces.iter_mut().filter(|trace| trace.number == 0) {
        if let Fate::Undecided(..) = trace.fate {
            trace.fate = if wanted.contains(&number) { Fate::Kept } else { Fate::Dropped };
        }
        if trace.fate == Fate::Dropped || next > *wanted.end() {
            trace.open.end(now_ns);
        }
    }
    if plan.traces.iter().any(|trace| trace.number == 0 && trace.fate == Fate::Kept) {
        plan.steps.take_if(|_| next > *wanted.end());
        return;
    }
    if wanted.contains(&number) {
        warn("trace", || {
            format!("step {number} was not traced, because its number did not follow from the two before")
        });
        plan.steps.take_if(|_| next > *wanted.end());
    }
    if wanted.contains(&next) && !plan.is_tracing(now_ns) {
        plan.open(0, Fate::Kept, now_ns..u64::MAX);
    } else if stride.is_none() && number < *wanted.start() && !plan.is_tracing(now_ns) {
        plan.open(0, Fate::Undecided(None), now_ns..u64::MAX);
    }
}

impl Plan {
    fn is_tracing(&self, at_ns: u64) -> bool {
        self.traces.iter().any(|trace| trace.open.end_ns() > at_ns)
    }

    fn open(&mut self, number: u64, fate: Fate, own_ns: Range<u64>) {
        let capacity = (self.share_bytes / EVENT_BYTES).clamp(CAPACITIES[0], CAPACITIES[1]);
        self.traces.push(PlannedTrace {
            number,
            fate,
            open: trace::open(own_ns.start, own_ns.end, capacity as usize),
        });
        WANTS_STEPS.store(true, Relaxed);
    }

    /// Opens the trace of a new request, or of the options' times if those are near. Both go by the system's clock, which
    /// keeps closer to the other nodes' than the rank's own does.
    fn open_due(&mut self) {
        let (system_ns, now_ns) = (clock::system_ns(), clock::now_ns());
        let own = |ns: u64| if ns == 0 { 0 } else { now_ns.saturating_add(ns.saturating_sub(system_ns)) };
        let (request, is_near) =
            (request::newest(), |ns: &mut Range<u64>| ns.start < system_ns + LOOK_AHEAD_NS);
        if std::mem::replace(&mut self.request, request) != request {
            let ns = request::times_ns(request);
            self.open(request, Fate::Kept, own(ns.start)..own(ns.end));
        } else if !self.is_tracing(now_ns)
            && let Some(ns) = self.time_ns.take_if(is_near)
        {
            self.open(0, Fate::Kept, own(ns.start)..own(ns.end));
        }
    }
}

/// Opens any trace that is due. Returns all traces that are not [finished](finish), and the bytes that they may take.
pub(super) fn update() -> (Vec<PlannedTrace>, u64) {
    let mut plan = lock(&PLAN);
    plan.open_due();
    (plan.traces.clone(), plan.share_bytes)
}

/// Forgets a trace of which all events have been taken.
pub(super) fn finish(trace: &PlannedTrace) {
    let mut plan = lock(&PLAN);
    plan.traces.retain(|other| !Arc::ptr_eq(&other.open, &trace.open));
    plan.steps.take_if(|_| trace.number == 0 && trace.fate == Fate::Kept);
    WANTS_STEPS.store(plan.steps.is_some() || !plan.traces.is_empty(), Relaxed);
}

/// Warns if the run has ended without reaching the range of the options. Rank 0 calls it at the end.
pub(crate) fn warn_if_unreached(now_ns: u64) {
    let plan = lock(&PLAN);
    let has_begun = |it: &PlannedTrace| {
        it.number == 0
            && ![Fate::Dropped, Fate::Undecided(None)].contains(&it.fate)
            && it.open.start_ns() < now_ns
    };
    let is_planned =
        plan.steps.is_some() || plan.time_ns.is_some() || plan.traces.iter().any(|it| it.number == 0);
    if is_planned && !plan.traces.iter().any(has_begun) {
        warn("trace", || match plan.last_step.filter(|_| plan.steps.is_some()) {
            Some(last) => {
                format!("nothing was traced, because the run had no step in trace-steps; its last was {last}")
            }
            None => format!(
                "nothing was traced, because the run ended after {:.3} s, before trace-time",
                now_ns as f64 / 1e9
            ),
        });
    }
}
