//! The task hooks on this copy of the recorder, for the library's C interface.
//!
//! A task is a named, timed region of the program. Outside a recording, a hook costs one load and one branch.
//!
//! A *patch* is a box of the simulation's domain.

pub use rankscope_recorder::state::{PHASE, is_recording};
use rankscope_recorder::task;
pub use rankscope_recorder::task::{Handle, Naming, register};

use crate::host::Process;

/// Begins a task on `patch`, which may be `NO_PATCH`. Returns the task's handle, or 0 if it has not begun.
#[inline(always)]
pub fn begin(task: impl Naming, patch: u64) -> Handle {
    task::begin::<Process>(task, patch)
}

/// Ends a task of the calling thread.
#[inline(always)]
pub fn end(task: impl Naming) {
    task::end::<Process>(task);
}
