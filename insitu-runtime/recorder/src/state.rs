use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

const UNSTARTED: u8 = 0;

/// Programs compare [`PHASE`] with this themselves, so it never changes.
pub const RECORDING: u8 = 1;

/// This rank has stopped recording, but others' records still pass through it.
const RELAYING: u8 = 2;

const OFF: u8 = 3;

pub static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);

/// When the open tick ends, and when the tree next needs us. The hot path reads only these.
static TICK_DUE_NS: AtomicU64 = AtomicU64::new(0);

static TREE_DUE_NS: AtomicU64 = AtomicU64::new(0);

static IS_CHILD: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_recording() -> bool {
    PHASE.load(Acquire) == RECORDING
}

/// After a failure.
pub fn stop_recording() {
    let _ = PHASE.compare_exchange(RECORDING, RELAYING, Relaxed, Relaxed);
}

#[inline]
pub fn is_live() -> bool {
    matches!(PHASE.load(Relaxed), RECORDING | RELAYING)
}

#[inline]
pub fn is_unstarted() -> bool {
    PHASE.load(Relaxed) == UNSTARTED
}

/// Whether the recording has ended, or has been given up before it began.
pub fn is_off() -> bool {
    PHASE.load(Relaxed) == OFF
}

/// Turns every later attempt to start into nothing.
pub fn turn_off() {
    PHASE.store(OFF, Relaxed);
}

#[inline(always)]
pub fn tick_is_due(now_ns: u64) -> bool {
    now_ns >= TICK_DUE_NS.load(Relaxed)
}

#[inline(always)]
pub fn tree_is_due(now_ns: u64) -> bool {
    now_ns >= TREE_DUE_NS.load(Relaxed)
}

/// Enters the recording phase, or only relays if the recorder has already panicked.
pub fn start_recording(has_failed: bool) {
    PHASE.store(if has_failed { RELAYING } else { RECORDING }, Release);
}

/// Ends this rank's own recording. The rank still relays the records of other ranks.
pub fn relay_only() {
    PHASE.store(RELAYING, Relaxed);
}

/// Sets the time from which [`tick_is_due`] is true.
pub fn set_tick_deadline(due_ns: u64) {
    TICK_DUE_NS.store(due_ns, Relaxed);
}

/// Sets the time from which [`tree_is_due`] is true.
pub fn set_tree_deadline(due_ns: u64) {
    TREE_DUE_NS.store(due_ns, Relaxed);
}

/// For the start of the recording. A child from before that may yet become the rank.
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

/// For what works outside a recording too.
#[inline]
pub fn is_forked_child() -> bool {
    IS_CHILD.load(Relaxed)
}
