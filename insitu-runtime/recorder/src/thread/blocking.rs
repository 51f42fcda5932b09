//! The time that the main thread, which started the recording, spends in calls that do file I/O or sleep.
//!
//! The thread's side is async-signal-safe, because a signal handler may write or sleep too.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rankscope_lock_free::counter::Counter;
use rankscope_lock_free::open_interval::OpenInterval;

use super::registers::Registers;

/// Why a call takes time. It indexes the totals.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Io,
    Sleep,
}

/// A call that has not returned yet.
#[derive(Clone, Copy)]
pub(crate) struct OpenCall {
    pub cause: Cause,
    pub start_ns: u64,
    /// The registers in the call's wrapper. The stack above them holds still until the call returns.
    pub registers: Registers,
}

/// A thread's totals, and its open call.
#[derive(Default)]
pub(crate) struct Blocking {
    total_ns: [Counter; 2],
    /// The part of each total that samples of the stack already stand for.
    sampled_ns: [AtomicU64; 2],
    interval: OpenInterval,
    is_sleep: AtomicBool,
    registers: [AtomicU64; 4],
    /// The thread's time in MPI when the call began. If that has grown, the thread has left the call by `longjmp`.
    mpi_ns: AtomicU64,
    /// The start of a call that a sample has shown to be left in that way.
    left_start_ns: AtomicU64,
}

impl Blocking {
    /// Begins a call. `mpi_ns` is all the thread's time in MPI.
    #[inline(always)]
    pub(crate) fn begin(&self, OpenCall { cause, start_ns, registers }: OpenCall, mpi_ns: u64) {
        self.interval.close();
        self.is_sleep.store(cause == Cause::Sleep, Relaxed);
        self.mpi_ns.store(mpi_ns, Relaxed);
        let Registers { instruction, stack, frame, link } = registers;
        self.registers
            .iter()
            .zip([instruction, stack, frame, link])
            .for_each(|(at, value)| at.store(value, Relaxed));
        self.interval.open(start_ns);
    }

    /// Ends a call that took `ns`, and returns the new total for its cause.
    #[inline(always)]
    pub(crate) fn end(&self, cause: Cause, ns: u64) -> u64 {
        self.interval.close();
        self.total_ns[cause as usize].add(ns);
        self.total_ns[cause as usize].get()
    }

    /// Returns the totals up to `now_ns` and the open call, whose time so far is in them. Any thread may call this.
    pub(crate) fn read(&self, now_ns: u64, mpi_ns: u64) -> ([u64; 2], Option<OpenCall>) {
        let mut totals_ns = self.total_ns.each_ref().map(Counter::get);
        let describe = || {
            (
                self.is_sleep.load(Relaxed),
                self.mpi_ns.load(Relaxed),
                self.registers.each_ref().map(|it| it.load(Relaxed)),
            )
        };
        let open = self.interval.read(describe).filter(|&(start_ns, (_, mpi_before_ns, _))| {
            mpi_before_ns == mpi_ns && start_ns != self.left_start_ns.load(Relaxed)
        });
        let open = open.map(|(start_ns, (is_sleep, _, [instruction, stack, frame, link]))| {
            let cause = if is_sleep { Cause::Sleep } else { Cause::Io };
            totals_ns[cause as usize] += now_ns.saturating_sub(start_ns);
            OpenCall { cause, start_ns, registers: Registers { instruction, stack, frame, link } }
        });
        (totals_ns, open)
    }

    /// Returns whether a sample of the thread is from inside the open call. A later sample from outside it shows that
    /// the thread has left the call by `longjmp`, and ends the call.
    pub(crate) fn covers_sample(&self, at_ns: u64, stack_pointer: u64, mpi_ns: u64) -> bool {
        let Some(call) = self.read(0, mpi_ns).1.filter(|call| call.start_ns < at_ns) else { return false };
        let is_inside = stack_pointer <= call.registers.stack;
        if !is_inside {
            self.left_start_ns.store(call.start_ns, Relaxed);
        }
        is_inside
    }

    /// If at least `period_ns` of a total has no sample yet, returns that time for a new sample to stand for.
    #[inline(always)]
    pub(crate) fn claim_sample(&self, cause: Cause, total_ns: u64, period_ns: u64) -> Option<u64> {
        let sampled_ns = &self.sampled_ns[cause as usize];
        (total_ns.saturating_sub(sampled_ns.load(Relaxed)) >= period_ns)
            .then(|| total_ns.saturating_sub(sampled_ns.fetch_max(total_ns, Relaxed)))
    }
}
