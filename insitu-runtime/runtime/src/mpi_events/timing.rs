//! One MPI call, from its entry to its return. All but the cold paths is inlined into the wrappers.

use rankscope_model::communication::{Peer, TrafficKind};

use crate::fault::catch_panic;
use crate::record::functions::{Counts, MpiFunction};
use crate::record::lane::Lane;
use crate::record::links::Origin;
use crate::record::sites::Caller;
use crate::record::starving;
use crate::record::thread::{self, Thread};
use crate::{clock, session, step_on};

/// How a function's calls are timed.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    Always,
    /// It never blocks, and has at most one message. While its calls are quick and many, most go untimed.
    Sampled,
}

/// Runs the `real` function as an MPI call of the application's, and has `describe` tell what that moved.
/// `None`, and nothing has run, if the call is not ours to record.
///
/// If `real` unwinds, as with an exception from an error handler, the call counts without traffic.
#[inline(always)]
pub fn record<T>(
    function: &'static MpiFunction,
    caller: Caller,
    timing: Timing,
    real: impl FnOnce() -> T,
    describe: impl FnOnce(&T, &mut Traffic<'_>),
) -> Option<T> {
    if !session::is_recording() {
        std::hint::cold_path();
        if session::is_unstarted() {
            crate::watchdog::tallies::note_early_call(function);
        }
        relay();
        return None;
    }
    let thread = thread::own();
    if thread.is_in_mpi() {
        std::hint::cold_path();
        return None;
    }
    if step_on::is_on() {
        step_on::before_call(thread, function, caller);
    }
    thread.begin_call(function);
    let entered_ns = match timing {
        Timing::Always => Some(start_timing(thread)),
        Timing::Sampled if thread.skips(function) => None,
        Timing::Sampled => {
            std::hint::cold_path();
            Some(start_timing(thread))
        }
    };
    let unwinding = Unwinding(thread, function);
    let result = real();
    std::mem::forget(unwinding);
    let counted = catch_panic(
        #[inline(always)]
        || {
            leave(
                thread,
                function,
                caller,
                timing,
                entered_ns,
                #[inline(always)]
                |traffic| describe(&result, traffic),
            )
        },
    );
    if counted.is_none() {
        abandon(thread, function);
    }
    Some(result)
}

/// A rank that has stopped recording still passes on others' records.
#[inline(always)]
fn relay() {
    if session::is_live() && !thread::own().is_in_mpi() {
        session::pump_if_due(clock::now_ns());
    }
}

#[inline(always)]
fn start_timing(thread: &Thread) -> u64 {
    let now_ns = session::settled_now_ns();
    thread.time_call(now_ns);
    if starving::is_watched() {
        std::hint::cold_path();
        thread.lock().turn(now_ns, true);
    }
    // The tree's own MPI calls count as part of this one, so that they never pass for useful work.
    if session::tree_is_due(now_ns) {
        session::pump_if_due(now_ns);
    }
    now_ns
}

#[inline(always)]
fn leave(
    thread: &Thread,
    function: &'static MpiFunction,
    caller: Caller,
    timing: Timing,
    entered_ns: Option<u64>,
    describe: impl FnOnce(&mut Traffic<'_>),
) {
    let mut lane = thread.lock();
    let Lane { functions, sites, .. } = &mut *lane;
    let (counts, site) = (functions.of(function), sites.of(function, caller));
    let place = site.place;
    site.calls += 1;
    let Some(entered_ns) = entered_ns else {
        let usual_ns = counts.usual_ns;
        counts.calls.calls += 1;
        counts.calls.time_ns += usual_ns;
        site.time_ns += usual_ns;
        lane.uncharged_mpi_ns += usual_ns;
        describe(&mut Traffic::new(&mut lane, place, usual_ns));
        return thread.end_untimed_call();
    };
    if timing == Timing::Sampled {
        std::hint::cold_path();
    }
    let describing_ns = counts.note_timed().then(seldom_now_ns);
    // Before the clock is read, so that our work on the call is not taken for the application's.
    let mut traffic = Traffic::new(&mut lane, place, 0);
    describe(&mut traffic);
    let mut now_ns = clock::now_ns();
    let whole_ns = now_ns.saturating_sub(entered_ns);
    if let Some(row) = traffic.last_row {
        lane.links.share(row, whole_ns);
    }
    lane.sites.add_time(place, whole_ns);
    if let Some(describing_ns) = describing_ns {
        lane.functions.of(function).note_cost(now_ns.saturating_sub(describing_ns));
    }
    if session::tick_is_due(now_ns) || session::tree_is_due(now_ns) {
        drop(lane);
        now_ns = catch_up(now_ns);
        lane = thread.lock();
    }
    if starving::is_watched() {
        lane.turn(now_ns, false);
    }
    let counts = finish(thread, &mut lane, function, now_ns);
    if timing == Timing::Sampled {
        thread.skip(function, counts.sample(whole_ns, clock::reading_ns()));
    }
}

#[cold]
fn seldom_now_ns() -> u64 {
    clock::now_ns()
}

/// Does what fell due during a call, as part of it. Returns the time after that.
#[cold]
fn catch_up(now_ns: u64) -> u64 {
    session::pump_if_due(now_ns);
    session::settled_now_ns()
}

#[inline(always)]
fn finish<'a>(
    thread: &Thread,
    lane: &'a mut Lane,
    function: &'static MpiFunction,
    now_ns: u64,
) -> &'a mut Counts {
    let ns = thread.end_call(lane, now_ns);
    lane.uncharged_mpi_ns += ns;
    let counts = lane.functions.of(function);
    counts.calls.calls += 1;
    counts.calls.time_ns += ns;
    counts
}

struct Unwinding(&'static Thread, &'static MpiFunction);

impl Drop for Unwinding {
    #[inline(always)]
    fn drop(&mut self) {
        abandon(self.0, self.1);
    }
}

#[cold]
fn abandon(thread: &Thread, function: &'static MpiFunction) {
    catch_panic(|| {
        let now_ns = session::settled_now_ns();
        finish(thread, &mut thread.lock(), function, now_ns);
    });
}

pub struct Traffic<'a> {
    lane: &'a mut Lane,
    origin: Origin,
    last_row: Option<u32>,
    /// The time of each message, if that is known beforehand.
    each_ns: u64,
}

impl<'a> Traffic<'a> {
    #[inline(always)]
    fn new(lane: &'a mut Lane, site: u32, each_ns: u64) -> Self {
        Self { origin: Origin::new(lane.task(), site), lane, last_row: None, each_ns }
    }

    /// Adds one payload to a function's bytes and sizes.
    #[inline(always)]
    pub fn payload(&mut self, function: &'static MpiFunction, bytes: u64) {
        self.lane.functions.of(function).add_payload(bytes);
    }

    /// Adds one message to the matrix.
    #[inline(always)]
    pub fn message(&mut self, kind: TrafficKind, peer: Peer, bytes: u64) {
        let row = self.lane.links.count(kind, peer, self.origin, bytes, self.each_ns, &self.lane.sites);
        if let Some(earlier) = self.last_row.replace(row) {
            self.lane.links.remember(earlier);
        }
    }
}
