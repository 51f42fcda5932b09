//! A sample as it is taken: a thread's registers, and a copy of the top of its stack.

use rankscope_model::samples::Activity;

use crate::thread::registers::Registers;

/// How much of the main thread's stack is copied. A stack that needs more for its unwinding is cut.
pub(super) const STACK_BYTES: usize = 24 << 10;

/// Everything about a sample but the copy.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    /// The kernel's ID of the thread.
    pub thread_id: libc::pid_t,
    /// When it was taken, since the recording began.
    pub at_ns: u64,
    /// The time that it stands for.
    pub weight_ns: u64,
    /// It is [`Activity::Compute`] for any sample of a running thread, until its stack shows an MPI call.
    pub activity: Activity,
    /// They are all 0 for samples that were lost.
    pub registers: Registers,
}
