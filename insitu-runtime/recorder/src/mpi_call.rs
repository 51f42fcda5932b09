//! Times and counts one MPI call, from its entry to its return, in the calling thread's counters.
//!
//! All of this but the cold paths is inlined into the MPI wrappers. A *tick* is a 10 ms interval, at whose end a
//! frame may close, and the *tree* is the set of MPI messages that carries frames to rank 0.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use std::marker::PhantomData;

use rankscope_model::communication::{Peer, TrafficKind};

use crate::collectors::cpu_wait;
use crate::guard::catch_panic;
use crate::host::Host;
use crate::mpi_function::{Caller, MpiFunction};
use crate::thread::Thread;
use crate::thread::mpi_counts::FunctionCounts;
use crate::thread::recorder::ThreadRecorder;
use crate::thread::traffic::CallContext;
use crate::{peer_message_counts, state, thread};

/// How a function's calls are timed.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// Every call is timed.
    Always,
    /// For a function that never blocks and moves at most one message. While its calls are quick and frequent,
    /// most are not timed, and count with the mean time of those that are.
    Sampled,
}

/// Runs `real` as one of the application's MPI calls, and then lets `describe` report the data that it moved.
///
/// Returns `None`, without having run `real`, if there is no recording or the thread is already inside an MPI
/// call. If `real` unwinds, as with an exception from an error handler, the call is counted without traffic.
#[inline(always)]
pub fn record<H: Host, T>(
    function: &'static MpiFunction,
    caller: Caller,
    timing: Timing,
    real: impl FnOnce() -> T,
    describe: impl FnOnce(&T, &mut Traffic<'_>),
) -> Option<T> {
    if !state::is_recording() {
        std::hint::cold_path();
        if state::is_unstarted() {
            peer_message_counts::note_early_call(function);
        }
        relay::<H>();
        return None;
    }
    let thread = thread::current();
    if thread.is_in_mpi() {
        std::hint::cold_path();
        return None;
    }
    H::before_mpi_call(function, caller);
    thread.begin_call(function);
    let entered_ns = match timing {
        Timing::Always => Some(start_timing::<H>(thread)),
        Timing::Sampled if thread.skips(function) => None,
        Timing::Sampled => {
            std::hint::cold_path();
            Some(start_timing::<H>(thread))
        }
    };
    let unwind_guard = UnwindGuard::<H>(thread, function, PhantomData);
    let result = real();
    std::mem::forget(unwind_guard);
    let counted = catch_panic(
        #[inline(always)]
        || {
            finish_call::<H>(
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
        abandon::<H>(thread, function);
    }
    Some(result)
}

/// Passes on other ranks' records, which a rank must do even after it has stopped recording.
#[inline(always)]
fn relay<H: Host>() {
    if state::is_live() && !thread::current().is_in_mpi() {
        H::progress_if_due(H::now_ns());
    }
}

/// Starts timing the call that has begun, and returns the time.
#[inline(always)]
fn start_timing<H: Host>(thread: &Thread) -> u64 {
    let now_ns = H::now_after_closing_ticks();
    thread.time_call(now_ns);
    if cpu_wait::is_watched() {
        std::hint::cold_path();
        thread.lock().end_cpu_wait_interval(now_ns, true);
    }
    // rankscope's own MPI calls count as part of this one, so that they are never taken for useful work.
    if state::tree_is_due(now_ns) {
        H::progress_if_due(now_ns);
    }
    now_ns
}

/// Counts a call that has returned. `entered_ns` is `None` if the call was not timed.
#[inline(always)]
fn finish_call<H: Host>(
    thread: &Thread,
    function: &'static MpiFunction,
    caller: Caller,
    timing: Timing,
    entered_ns: Option<u64>,
    describe: impl FnOnce(&mut Traffic<'_>),
) {
    let mut recorder = thread.lock();
    let ThreadRecorder { functions, sites, .. } = &mut *recorder;
    let (counts, site) = (functions.counts_for(function), sites.row_for(function, caller));
    let index = site.index;
    site.calls += 1;
    let Some(entered_ns) = entered_ns else {
        let mean_ns = counts.mean_ns;
        counts.calls.calls += 1;
        counts.calls.time_ns += mean_ns;
        site.time_ns += mean_ns;
        recorder.pending_mpi_ns += mean_ns;
        describe(&mut Traffic::new(&mut recorder, index, mean_ns));
        return thread.end_untimed_call();
    };
    if timing == Timing::Sampled {
        std::hint::cold_path();
    }
    let describing_ns = counts.note_timed().then(cold_now_ns::<H>);
    // The call is described before the clock is read, so that this work does not count as the application's.
    let mut traffic = Traffic::new(&mut recorder, index, 0);
    describe(&mut traffic);
    let mut now_ns = H::now_ns();
    let whole_ns = now_ns.saturating_sub(entered_ns);
    if let Some(row) = traffic.last_row {
        recorder.traffic.divide_time(row, whole_ns);
    }
    recorder.sites.add_time(index, whole_ns);
    if let Some(describing_ns) = describing_ns {
        recorder.functions.counts_for(function).note_cost(now_ns.saturating_sub(describing_ns));
    }
    if state::tick_is_due(now_ns) || state::tree_is_due(now_ns) {
        drop(recorder);
        now_ns = do_due_work::<H>(now_ns);
        recorder = thread.lock();
    }
    if cpu_wait::is_watched() {
        recorder.end_cpu_wait_interval(now_ns, false);
    }
    let counts = count_call(thread, &mut recorder, function, now_ns);
    if timing == Timing::Sampled {
        thread.skip(function, counts.sample(whole_ns, H::read_cost_ns()));
    }
}

/// Reads the clock out of line, to keep the wrappers small.
#[cold]
fn cold_now_ns<H: Host>() -> u64 {
    H::now_ns()
}

/// Closes ticks and moves records, as part of the call during which that fell due. Returns the time afterwards.
#[cold]
fn do_due_work<H: Host>(now_ns: u64) -> u64 {
    H::progress_if_due(now_ns);
    H::now_after_closing_ticks()
}

/// Ends a timed call at `now_ns`, and adds it to its function's counts.
#[inline(always)]
fn count_call<'a>(
    thread: &Thread,
    recorder: &'a mut ThreadRecorder,
    function: &'static MpiFunction,
    now_ns: u64,
) -> &'a mut FunctionCounts {
    let ns = thread.end_call(recorder, now_ns);
    recorder.pending_mpi_ns += ns;
    let counts = recorder.functions.counts_for(function);
    counts.calls.calls += 1;
    counts.calls.time_ns += ns;
    counts
}

/// Counts the call if the real function unwinds. It is forgotten on a normal return.
struct UnwindGuard<H: Host>(&'static Thread, &'static MpiFunction, PhantomData<H>);

impl<H: Host> Drop for UnwindGuard<H> {
    #[inline(always)]
    fn drop(&mut self) {
        abandon::<H>(self.0, self.1);
    }
}

/// Ends a call that unwound, or whose counting panicked, so that the thread is no longer marked as inside MPI.
#[cold]
fn abandon<H: Host>(thread: &Thread, function: &'static MpiFunction) {
    catch_panic(|| {
        let now_ns = H::now_after_closing_ticks();
        count_call(thread, &mut thread.lock(), function, now_ns);
    });
}

/// Receives the payloads and messages that one MPI call has moved.
pub struct Traffic<'a> {
    recorder: &'a mut ThreadRecorder,
    context: CallContext,
    /// The traffic table's row for the call's latest message.
    last_row: Option<u32>,
    /// The time of each message of an untimed call. It is 0 for a timed call, whose time is divided afterwards.
    each_ns: u64,
}

impl<'a> Traffic<'a> {
    #[inline(always)]
    fn new(recorder: &'a mut ThreadRecorder, site: u32, each_ns: u64) -> Self {
        Self { context: CallContext::new(recorder.task(), site), recorder, last_row: None, each_ns }
    }

    /// Adds one payload to a function's total of bytes and to its histogram of sizes.
    #[inline(always)]
    pub fn payload(&mut self, function: &'static MpiFunction, bytes: u64) {
        self.recorder.functions.counts_for(function).add_payload(bytes);
    }

    /// Adds one message to the communication matrix.
    #[inline(always)]
    pub fn message(&mut self, kind: TrafficKind, peer: Peer, bytes: u64) {
        let row =
            self.recorder.traffic.count(kind, peer, self.context, bytes, self.each_ns, &self.recorder.sites);
        if let Some(earlier) = self.last_row.replace(row) {
            self.recorder.traffic.defer(earlier);
        }
    }
}
