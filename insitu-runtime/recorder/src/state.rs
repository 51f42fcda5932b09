//! The phase of this process's recording, and the deadlines that the hot path checks.
//!
//! The phase goes from unstarted to recording, then to relaying, and then to off. It is also off during set-up,
//! and stays off if set-up fails. All of this is atomics, so a hook or a signal handler reads it without a lock.
//!
//! A *frame* is what the rank did over a range of steps or of time. A *hook* is a function of rankscope that the
//! application calls, for example to end a step.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

const UNSTARTED: u8 = 0;

/// The value of [`PHASE`] while this rank records. Compiled programs compare with it, so it must never change.
pub const RECORDING: u8 = 1;

/// This rank has stopped recording, but still passes other ranks' records on towards rank 0.
const RELAYING: u8 = 2;

const OFF: u8 = 3;

/// The current phase. The library exports its address, so that programs can skip hooks outside a recording.
pub static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);

/// When the open frame ends, while frames are cut by ticks (10 ms intervals) and not by steps.
static TICK_DUE_NS: AtomicU64 = AtomicU64::new(0);

/// When records next need to be sent or received on the tree of nodes that leads to rank 0.
static TREE_DUE_NS: AtomicU64 = AtomicU64::new(u64::MAX);

/// It is 0 while MPI calls should read the time that the rank has waited for a CPU, and `u64::MAX` otherwise.
static CPU_WAIT_DUE_NS: AtomicU64 = AtomicU64::new(u64::MAX);

/// It is 0 while the host has to see every MPI call, and `u64::MAX` otherwise.
static EVERY_CALL_DUE_NS: AtomicU64 = AtomicU64::new(u64::MAX);

/// This is no later than any of the four deadlines above.
static WORK_DUE_NS: AtomicU64 = AtomicU64::new(0);

/// When the open trace begins, or `u64::MAX` once it is known to have ended.
static TRACE_DUE_NS: AtomicU64 = AtomicU64::new(u64::MAX);

/// This is no later than the two deadlines above, so that an MPI call checks only one.
static ANY_DUE_NS: AtomicU64 = AtomicU64::new(0);

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Whether hooks and MPI calls are recorded now.
#[inline(always)]
pub fn is_recording() -> bool {
    PHASE.load(Acquire) == RECORDING
}

/// Goes from recording to relaying after a failure. In any other phase it does nothing.
pub(crate) fn stop_recording() {
    let _ = PHASE.compare_exchange(RECORDING, RELAYING, Relaxed, Relaxed);
}

/// Whether this rank is recording or relaying.
#[inline]
pub fn is_live() -> bool {
    matches!(PHASE.load(Relaxed), RECORDING | RELAYING)
}

/// Whether a recording may still start.
#[inline]
pub fn is_unstarted() -> bool {
    PHASE.load(Relaxed) == UNSTARTED
}

/// Whether the recording has ended, is being set up, or has been given up before it began.
pub fn is_off() -> bool {
    PHASE.load(Relaxed) == OFF
}

/// Turns the recorder off, so that hooks and later attempts to start do nothing.
pub fn turn_off() {
    PHASE.store(OFF, Relaxed);
}

/// Whether a frame of ticks must be closed before anything is counted at `now_ns`.
#[inline(always)]
pub(crate) fn tick_is_due(now_ns: u64) -> bool {
    now_ns >= TICK_DUE_NS.load(Relaxed)
}

/// Whether records should be moved towards rank 0 at `now_ns`.
#[inline(always)]
pub fn tree_is_due(now_ns: u64) -> bool {
    now_ns >= TREE_DUE_NS.load(Relaxed)
}

/// Whether an MPI call at `now_ns` may have to do more than count itself.
#[inline(always)]
pub(crate) fn anything_is_due(now_ns: u64) -> bool {
    now_ns >= ANY_DUE_NS.load(Relaxed)
}

/// Whether that may be more than to trace itself.
#[inline(always)]
pub(crate) fn has_due_work(now_ns: u64) -> bool {
    now_ns >= WORK_DUE_NS.load(Relaxed)
}

/// Whether an event at `now_ns` may belong to a trace.
#[inline(always)]
pub(crate) fn trace_is_due(now_ns: u64) -> bool {
    now_ns >= TRACE_DUE_NS.load(Relaxed)
}

/// Raises `summary` to the earliest of the `deadlines`. A deadline that another thread sets meanwhile is kept.
fn raise(summary: &AtomicU64, deadlines: &[&AtomicU64]) {
    let earliest_ns = || deadlines.iter().map(|due_ns| due_ns.load(SeqCst)).fold(u64::MAX, u64::min);
    if earliest_ns() > summary.load(Relaxed) {
        summary.store(u64::MAX, SeqCst);
        summary.fetch_min(earliest_ns(), SeqCst);
    }
}

/// Lets [`has_due_work`] and [`anything_is_due`] be false until their next deadlines.
pub(crate) fn update_due_work() {
    raise(&WORK_DUE_NS, &[&TICK_DUE_NS, &TREE_DUE_NS, &CPU_WAIT_DUE_NS, &EVERY_CALL_DUE_NS]);
    // Another thread may have raised this while the first was at its maximum.
    ANY_DUE_NS.fetch_min(WORK_DUE_NS.load(SeqCst), SeqCst);
    raise(&ANY_DUE_NS, &[&WORK_DUE_NS, &TRACE_DUE_NS]);
}

#[inline]
fn set_deadline(deadline: &AtomicU64, due_ns: u64) {
    if deadline.load(Relaxed) != due_ns {
        deadline.store(due_ns, SeqCst);
        WORK_DUE_NS.fetch_min(due_ns, SeqCst);
        ANY_DUE_NS.fetch_min(due_ns, SeqCst);
    }
}

pub(crate) fn set_trace_deadline(due_ns: u64) {
    TRACE_DUE_NS.store(due_ns, SeqCst);
    ANY_DUE_NS.fetch_min(due_ns, SeqCst);
    update_due_work();
}

/// Whether MPI calls should read the time that the rank has waited for a CPU, on entry and on exit.
pub(crate) fn is_cpu_wait_watched() -> bool {
    CPU_WAIT_DUE_NS.load(Relaxed) == 0
}

pub(crate) fn watch_cpu_wait(is_watched: bool) {
    set_deadline(&CPU_WAIT_DUE_NS, if is_watched { 0 } else { u64::MAX });
}

/// Sets whether [`crate::host::Host::begin_mpi_call`] runs for every call.
pub fn watch_every_call(is_watched: bool) {
    set_deadline(&EVERY_CALL_DUE_NS, if is_watched { 0 } else { u64::MAX });
}

/// Enters the recording phase, or only relays if the recorder has already panicked.
pub fn start_recording(has_failed: bool) {
    PHASE.store(if has_failed { RELAYING } else { RECORDING }, Release);
}

/// Ends this rank's own recording. The rank still relays the records of other ranks.
pub fn relay_only() {
    PHASE.store(RELAYING, Relaxed);
}

/// Sets the time at which the open frame of ticks must be closed.
#[inline]
pub fn set_tick_deadline(due_ns: u64) {
    set_deadline(&TICK_DUE_NS, due_ns);
}

/// Sets the time from which [`tree_is_due`] is true.
pub fn set_tree_deadline(due_ns: u64) {
    set_deadline(&TREE_DUE_NS, due_ns);
}

/// Turns the recorder off in every child that this process forks from now on. A child may not call MPI, and its
/// copies of our locks may be held by threads that it does not have.
///
/// Call it only when the recording starts, because a child forked earlier may yet become the rank.
pub fn disable_in_forked_children() {
    extern "C" fn in_child() {
        IS_CHILD.store(true, Relaxed);
        turn_off();
    }
    // SAFETY: the handler only stores to atomics.
    let code = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    if code != 0 {
        rankscope_log::debug(format_args!("cannot register the fork handler: error {code}"));
    }
}

/// Whether this process was forked from a recording rank. Hooks that work in any phase must check this.
#[inline]
pub fn is_forked_child() -> bool {
    IS_CHILD.load(Relaxed)
}
