//! Times and counts one MPI call, from its entry to its return, in the calling thread's counters.
//!
//! All of this but the cold paths is inlined into the MPI wrappers. A *tick* is a 10 ms interval, at whose end a
//! frame may close, and the *tree* is the set of MPI messages that carries frames from node to node.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use std::marker::PhantomData;

use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::trace::{Envelope, Event};

use crate::guard::catch_panic;
use crate::host::Host;
use crate::mpi_function::{BlockedArgs, Caller, FunctionIndex, MpiFunction};
use crate::thread::call_counts::{CallContext, CallCounts, Transfer};
use crate::thread::trace::TraceWriter;
use crate::thread::{Current, Thread, ThreadRecorder, call_order};
use crate::{peer_message_counts, state, thread};

/// Runs `real` as one of the application's MPI calls, and then lets `describe` report the data that it moved.
///
/// Returns `None`, without having run `real`, if [`enter`] does.
#[inline(always)]
pub fn record<H: Host, T: Copy>(
    function: impl Fn() -> &'static MpiFunction,
    caller: Caller,
    real: impl FnOnce(OpenCall) -> T,
    describe: impl FnOnce(T, &mut Traffic<'_>),
) -> Option<T> {
    Some(enter::<H>(function(), caller)?.run(function, real, describe))
}

/// Begins one of the application's MPI calls, which the result must then [run](Entered::run).
///
/// Returns `None` if there is no recording, or if the thread is already inside an MPI call.
#[inline(always)]
pub fn enter<H: Host>(function: &'static MpiFunction, caller: Caller) -> Option<Entered<H>> {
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
    thread.call.set(Some(function));
    let entered_ns = H::now_ns();
    thread.call_interval.open(entered_ns);
    let is_traced = state::anything_is_due(entered_ns) && {
        std::hint::cold_path();
        work_on_entry::<H>(thread, function, caller, entered_ns)
    };
    Some(Entered { thread, caller, is_traced, host: PhantomData })
}

/// An MPI call that has been entered, and has yet to be made. Without `MAY_BE_TRACED`, running it has no code for tracing.
#[must_use]
pub struct Entered<H, const MAY_BE_TRACED: bool = true> {
    thread: Current,
    caller: Caller,
    is_traced: bool,
    host: PhantomData<H>,
}

impl<H> Entered<H> {
    /// Returns the call in the form for untraced ones, or unchanged if it belongs to a trace.
    #[inline(always)]
    pub fn untraced(self) -> Result<Entered<H, false>, Self> {
        let Self { thread, caller, is_traced, host } = self;
        if is_traced { Err(self) } else { Ok(Entered { thread, caller, is_traced, host }) }
    }
}

impl<H: Host, const MAY_BE_TRACED: bool> Entered<H, MAY_BE_TRACED> {
    /// Runs `real` as the call, and then lets `describe` report the data that it moved. If `real` unwinds, as with an
    /// exception from an error handler, the call is counted without traffic.
    ///
    /// `function` is a closure so that it is a constant even inside the `catch_unwind`, which the compiler simplifies
    /// before it inlines it.
    #[inline(always)]
    pub fn run<T: Copy>(
        self,
        function: impl Fn() -> &'static MpiFunction,
        real: impl FnOnce(OpenCall) -> T,
        describe: impl FnOnce(T, &mut Traffic<'_>),
    ) -> T {
        let Self { thread, caller, is_traced, .. } = self;
        let unwind_guard = UnwindGuard::<H>(thread, function(), caller, PhantomData);
        let result = real(OpenCall(thread.shared()));
        std::mem::forget(unwind_guard);
        catch_panic(
            #[inline(always)]
            move || {
                finish_call::<H>(
                    thread,
                    function(),
                    caller,
                    MAY_BE_TRACED && is_traced,
                    #[inline(always)]
                    |traffic| describe(result, traffic),
                )
            },
        );
        thread.call.set(None);
        result
    }
}

/// The MPI call that the calling thread is in.
#[derive(Clone, Copy)]
pub struct OpenCall(&'static Thread);

impl OpenCall {
    /// Saves the arguments of a call that can block, for the watchdog, which is the thread that reports what a
    /// stalled rank waits for. A `None` leaves the old value.
    #[inline(always)]
    pub fn save_blocked_args(self, blocked_args: [Option<u64>; size_of::<BlockedArgs>() / 8]) {
        self.0.save_blocked_args(blocked_args);
    }
}

/// Passes on other nodes' records, which a rank must do even after it has stopped recording.
#[inline(always)]
fn relay<H: Host>() {
    if state::is_live() && !thread::current().is_in_mpi() {
        H::progress_if_due(H::now_ns());
    }
}

/// Does the work that is due as a call begins, and returns whether the call is traced. The work counts as part of the
/// call, so that it is never taken for useful work. The C ABI tells callers that this never unwinds.
#[inline(never)]
extern "C" fn work_on_entry<H: Host>(
    thread: Current,
    function: &MpiFunction,
    caller: Caller,
    now_ns: u64,
) -> bool {
    if state::has_due_work(now_ns) || !state::trace_is_due(now_ns) {
        do_due_work::<H>(thread, function, caller, now_ns);
    }
    let begin =
        || thread.recorder().is_some_and(|mut it| it.trace.begin_call(now_ns, || H::cut_for_trace(now_ns)));
    state::trace_is_due(now_ns) && catch_panic(begin) == Some(true)
}

#[cold]
fn do_due_work<H: Host>(thread: Current, function: &MpiFunction, caller: Caller, now_ns: u64) {
    // This can take long, and the saved arguments are still those of the call before.
    thread.save_blocked_args([Some(0); _]);
    catch_panic(|| {
        // While the counters are borrowed, a hook in a signal handler does nothing, and so cannot wait for our locks.
        if let Some(mut recorder) = thread.recorder() {
            recorder.end_cpu_wait_interval(now_ns, true);
            H::close_ticks_if_due(now_ns);
        }
        H::begin_mpi_call(function, caller, now_ns);
        H::progress_if_due(now_ns);
        state::update_due_work();
    });
}

#[cold]
fn work_on_exit<H: Host>(recorder: &mut ThreadRecorder, now_ns: u64) {
    recorder.end_cpu_wait_interval(now_ns, false);
    H::close_ticks_if_due(now_ns);
}

/// Does that work for a call that is not traced. If a trace has begun meanwhile, it gets the call without its details.
#[cold]
fn work_on_exit_of_untraced<H: Host>(
    recorder: &mut ThreadRecorder,
    function: &MpiFunction,
    caller: Caller,
    now_ns: u64,
) {
    work_on_exit::<H>(recorder, now_ns);
    let entered_ns = now_ns - thread::current().call_interval.length_ns(now_ns);
    if state::trace_is_due(now_ns) && recorder.trace.overlaps(entered_ns, now_ns) {
        recorder.trace.add_call(entered_ns, now_ns, recorder.calls.known_site(function, caller), false);
    }
}

/// Counts a call that has returned.
#[inline(always)]
fn finish_call<H: Host>(
    thread: Current,
    function: &'static MpiFunction,
    caller: Caller,
    is_traced: bool,
    describe: impl FnOnce(&mut Traffic<'_>),
) {
    // The counters are in use only if this call comes from a signal handler that has interrupted a hook.
    let Some(mut recorder) = thread.recorder() else {
        thread.call_interval.close();
        return;
    };
    let recorder = &mut *recorder;
    // The call is described before the clock is read, so that this work does not count as the application's.
    let ((last, previous, envelope), trace) = (Default::default(), is_traced.then_some(&mut recorder.trace));
    let mut traffic = Traffic { last, previous, earlier: &mut recorder.earlier_transfers, trace, envelope };
    describe(&mut traffic);
    let Traffic { last, previous, .. } = traffic;
    let now_ns = H::now_ns();
    if is_traced {
        // The helper thread looks for the call in the trace once it is no longer open.
        let entered_ns = now_ns - thread.call_interval.length_ns(now_ns);
        recorder.trace.add_call(
            entered_ns,
            now_ns,
            recorder.calls.known_site(function, caller),
            function.is_poll,
        );
        if state::has_due_work(now_ns) {
            work_on_exit::<H>(recorder, now_ns);
        }
    } else if state::anything_is_due(now_ns) {
        work_on_exit_of_untraced::<H>(recorder, function, caller, now_ns);
    }
    let entered_ns = thread.call_interval.close();
    let mut ns = now_ns.saturating_sub(entered_ns);
    thread.add_mpi_time(function, ns);
    if function.can_block && call_order::is_on() && thread.is_main() {
        recorder.order.add(&mut recorder.calls, function, caller, entered_ns, now_ns);
    }

    let call = CallContext { function, caller, task: thread.task() };
    if !previous.is_none() {
        // The call's time is shared evenly among its messages.
        if recorder.earlier_transfers.is_empty() {
            let share_ns = if previous.is_message() { ns >> u32::from(last.is_message()) } else { 0 };
            recorder.calls.add::<H>(call, previous, share_ns, false);
            ns -= share_ns;
        } else {
            recorder.earlier_transfers.push(previous);
            ns = count_earlier::<H>(
                &mut recorder.calls,
                call,
                &mut recorder.earlier_transfers,
                last.is_message(),
                ns,
            );
        }
    }
    recorder.calls.add::<H>(call, last, ns, true);
}

/// Counts all but the last of a call's many transfers. Returns the part of the call's time that is left for that one.
#[inline(never)]
fn count_earlier<H: Host>(
    counts: &mut CallCounts,
    call: CallContext,
    transfers: &mut Vec<Transfer>,
    is_last_a_message: bool,
    ns: u64,
) -> u64 {
    let messages = transfers.iter().filter(|transfer| transfer.is_message()).count() as u64;
    let share_ns = ns / (messages + u64::from(is_last_a_message)).max(1);
    for transfer in transfers.drain(..) {
        counts.add::<H>(call, transfer, if transfer.is_message() { share_ns } else { 0 }, false);
    }
    ns - messages * share_ns
}

/// Counts the call if the real function unwinds. It is forgotten on a normal return.
struct UnwindGuard<H: Host>(Current, &'static MpiFunction, Caller, PhantomData<H>);

impl<H: Host> Drop for UnwindGuard<H> {
    #[inline(always)]
    fn drop(&mut self) {
        finish_unwound_call::<H>(self.0, self.1, self.2);
    }
}

#[cold]
fn finish_unwound_call<H: Host>(thread: Current, function: &'static MpiFunction, caller: Caller) {
    catch_panic(|| finish_call::<H>(thread, function, caller, false, |_| {}));
    thread.call.set(None);
}

/// Receives the payloads and messages that one MPI call has moved.
///
/// They are counted only once the call's time is known. Most calls have at most two, which stay in registers.
pub struct Traffic<'a> {
    last: Transfer,
    previous: Transfer,
    earlier: &'a mut Vec<Transfer>,
    /// It is present if the call is traced.
    trace: Option<&'a mut TraceWriter>,
    /// The envelope of the next point-to-point message.
    envelope: Envelope,
}

impl Traffic<'_> {
    #[inline(always)]
    fn push(&mut self, transfer: Transfer) {
        if !self.previous.is_none() {
            self.earlier.push(self.previous);
        }
        (self.previous, self.last) = (self.last, transfer);
    }

    /// Adds one payload to a function's total of bytes and to its histogram of sizes. That function is the one
    /// being called, or one that has been called before.
    #[inline(always)]
    pub fn payload(&mut self, function: FunctionIndex, bytes: u64) {
        self.push(Transfer::payload(function, bytes));
    }

    /// Adds one message to the communication matrix. If it follows a payload of its size, the two take one row.
    #[inline(always)]
    pub fn message(&mut self, kind: TrafficKind, peer: Peer, bytes: u64) {
        if self.last.is_message() || self.last.bytes != bytes {
            self.push(Transfer::default());
        }
        self.last = self.last.with_message(kind, peer, bytes);
        let envelope = std::mem::take(&mut self.envelope);
        self.trace(|| Some(Event::Message { kind, peer, bytes, envelope }));
    }

    /// Gives the next message its envelope, if the call is traced.
    #[inline(always)]
    pub fn set_envelope(&mut self, envelope: impl FnOnce() -> Option<Envelope>) {
        if self.trace.is_some() {
            self.envelope = envelope().unwrap_or_default();
        }
    }

    /// Adds a detail other than a message, if the call is traced.
    #[inline(always)]
    pub fn trace(&mut self, detail: impl FnOnce() -> Option<Event>) {
        if let Some(trace) = &mut self.trace
            && let Some(event) = detail()
        {
            trace.add_detail(event);
        }
    }
}
