//! The samples that rankscope takes itself and not through perf: in a signal handler, and in the wrappers of calls
//! that block. They wait here until the helper thread reads them. Adding one is async-signal-safe.

use std::cell::UnsafeCell;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use rankscope_model::samples::Activity;
use rankscope_os::own_memory;

use super::sample::{STACK_BYTES, Sample};
use crate::thread::Thread;
use crate::thread::blocking::{Cause, OpenCall};
use crate::thread::registers::Registers;

/// The first free slot is always taken, so the memory of the later ones is seldom touched.
const SLOTS: usize = 256;
const FREE: u8 = 0;
const WRITING: u8 = 1;
const FULL: u8 = 2;

struct Slot {
    sample: Sample,
    stack_bytes: usize,
    stack: [u8; STACK_BYTES],
}

struct Queue {
    states: [AtomicU8; SLOTS],
    slots: Box<[UnsafeCell<Slot>]>,
    period_ns: u64,
}

// SAFETY: a slot is used only by the thread that has changed its state to `WRITING`.
unsafe impl Sync for Queue {}

static QUEUE: OnceLock<Queue> = OnceLock::new();
/// The time of the samples for which there was no slot.
static LOST_NS: AtomicU64 = AtomicU64::new(0);
/// An eventfd that is written for each sample, if a thread wants to read samples at once.
pub(super) static WAKE_UP: OnceLock<OwnedFd> = OnceLock::new();

/// Creates the queue, for samples that are `period_ns` apart.
pub(super) fn create(period_ns: u64) {
    QUEUE.get_or_init(|| Queue {
        states: [const { AtomicU8::new(FREE) }; _],
        // SAFETY: a slot has only integers, and an `Activity` whose first variant is 0.
        slots: unsafe { Box::new_zeroed_slice(SLOTS).assume_init() },
        period_ns,
    });
}

/// Queues `sample` with a copy of its stack. It is dropped unless `is_valid` still holds after the copy.
#[cold]
pub(super) fn add(sample: Sample, is_valid: impl FnOnce() -> bool) {
    let Some(queue) = QUEUE.get() else { return };
    let claim = |state: &AtomicU8| {
        state.load(Relaxed) == FREE && state.compare_exchange(FREE, WRITING, Acquire, Relaxed).is_ok()
    };
    let Some(at) = queue.states.iter().position(claim) else {
        LOST_NS.fetch_add(sample.weight_ns, Relaxed);
        return;
    };
    // SAFETY: this thread has claimed the slot.
    let slot = unsafe { &mut *queue.slots[at].get() };
    (slot.sample, slot.stack_bytes) = (sample, own_memory::read(sample.registers.stack, &mut slot.stack));
    queue.states[at].store(if is_valid() { FULL } else { FREE }, Release);
}

/// Wakes the thread that reads samples at once, if there is one.
pub(super) fn wake_reader() {
    if let Some(event) = WAKE_UP.get() {
        // SAFETY: the descriptor is never closed, and the size is that of the number. A failure only delays the
        // reading. The C library's `write` may be wrapped.
        unsafe { libc::syscall(libc::SYS_write, event.as_raw_fd(), &1_u64, 8_usize) };
    }
}

fn blocked_sample(thread: &Thread, call: OpenCall, at_ns: u64, weight_ns: u64) -> Sample {
    let activity = if call.cause == Cause::Io { Activity::Io } else { Activity::Idle };
    Sample { thread_id: thread.id(), at_ns, weight_ns, activity, registers: call.registers }
}

/// Samples the calling thread at the end of a call that has blocked it, if a period of `total_ns` has no sample yet.
/// That is its time in all calls with the same cause.
#[inline(always)]
pub(crate) fn sample_blocked(thread: &Thread, call: OpenCall, total_ns: u64, now_ns: u64) {
    let period_ns = QUEUE.get().map_or(u64::MAX, |queue| queue.period_ns);
    if let Some(weight_ns) = thread.blocking.claim_sample(call.cause, total_ns, period_ns) {
        add(blocked_sample(thread, call, now_ns, weight_ns), || true);
        wake_reader();
    }
}

/// Samples another thread if it is blocked in a call, so that a long call shows before it returns.
pub(super) fn sample_if_blocked(thread: &Thread, now_ns: u64) {
    let (Some(queue), (totals_ns, Some(call))) = (QUEUE.get(), thread.blocking.read(now_ns, thread.mpi_ns()))
    else {
        return;
    };
    let total_ns = totals_ns[call.cause as usize];
    // A short call is left to sample itself, since it may return during the copy.
    if now_ns.saturating_sub(call.start_ns) >= queue.period_ns / 2
        && let Some(weight_ns) = thread.blocking.claim_sample(call.cause, total_ns, queue.period_ns / 2)
    {
        let is_in_call =
            || thread.blocking.read(now_ns, thread.mpi_ns()).1.is_some_and(|it| it.start_ns == call.start_ns);
        add(blocked_sample(thread, call, now_ns, weight_ns), is_in_call);
    }
}

/// Samples another thread if it waits in the kernel, as it does for a lock or a child process. Those calls have no
/// wrapper. `proc_pid_syscall(5)` gives the two registers that most stacks need.
pub(super) fn sample_in_kernel(thread: &Thread, at_ns: u64, weight_ns: u64) {
    // The read fails if the thread has ended, and gives "running" if it does not wait.
    let state =
        || std::fs::read_to_string(format!("/proc/self/task/{}/syscall", thread.id())).unwrap_or_default();
    let before = state();
    let mut last =
        before.split_whitespace().rev().map_while(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok());
    if let (Some(instruction), Some(stack)) = (last.next(), last.next()) {
        // The unwinder tells MPI from computation.
        let activity = if thread.is_in_mpi() { Activity::Compute } else { Activity::Idle };
        let registers = Registers { instruction, stack, frame: 0, link: 0 };
        add(Sample { thread_id: thread.id(), at_ns, weight_ns, activity, registers }, || state() == before);
    }
}

/// Passes each queued sample to `take`, with its stack. Returns the time of the samples that were lost.
pub(super) fn drain(mut take: impl FnMut(Sample, &[u8])) -> u64 {
    for (state, slot) in QUEUE.get().into_iter().flat_map(|queue| queue.states.iter().zip(&queue.slots)) {
        if state.load(Relaxed) == FULL && state.compare_exchange(FULL, WRITING, Acquire, Relaxed).is_ok() {
            // SAFETY: this thread has claimed the slot.
            let slot = unsafe { &*slot.get() };
            take(slot.sample, &slot.stack[..slot.stack_bytes]);
            state.store(FREE, Release);
        }
    }
    LOST_NS.swap(0, Relaxed)
}
