//! The hooks for Rust programs. None of them fails or panics, only `init` and `steer` wait for other ranks, and
//! all do nothing outside a recording.
//!
//! A *task* is a named, timed region of the program, and a *patch* is a box of its simulation domain.

mod init;
mod steering;

use std::marker::PhantomData;
use std::time::Duration;

use mpi::topology::Communicator;
pub use rankscope_config::options::Display;
use rankscope_recorder::patch::NO_PATCH;
pub use rankscope_recorder::patch::Patch;

pub use self::init::{Recording, Settings, use_renderer};
pub use self::steering::{steer, steer_command, steer_flag, steer_integer, steer_real};
use crate::api;
pub use crate::api::send_safe as send;
use crate::api::{HookCall, TaskCall};

/// Starts recording the ranks of `comm`, with the default [`Settings`]. Collective over `comm`.
pub fn init(comm: &impl Communicator) -> Recording {
    Settings::new().init(comm)
}

/// Ends one step. Not collective: ranks may step as often as they like.
#[inline]
pub fn step() {
    send(HookCall::Step);
}

/// Ends the step that the application knows as `number`, at a physical `time` if it has one.
#[inline]
pub fn step_at(number: i64, time: impl Into<Option<f64>>) {
    send(HookCall::StepAt { number, time: time.into().unwrap_or(f64::NAN) });
}

/// A task (a named region of the program) that is being timed. It ends when this is dropped.
#[must_use = "the task ends when this is dropped"]
#[derive(Debug)]
pub struct Task {
    token: u64,
    /// Makes the type `!Send`, because each thread has its own stack of tasks.
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Task {
    #[inline]
    fn begun_by(begin: impl FnOnce() -> u64) -> Self {
        Self { token: if api::may_be_recording() { begin() } else { 0 }, stays_on_its_thread: PhantomData }
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if self.token != 0 {
            send(HookCall::CloseTask { token: self.token });
        }
    }
}

/// Times a task until the result is dropped. Tasks nest, and are then named `outer/inner`.
#[inline]
pub fn task(name: &str) -> Task {
    patch_task(NO_PATCH, name)
}

/// Times a task, and all tasks inside it, on one of the patches given to [`set_patches`].
#[inline]
pub fn patch_task(patch: u64, name: &str) -> Task {
    Task::begun_by(|| send(HookCall::BeginTask { name: name.into(), patch }))
}

/// A task's name, looked up once, for tasks that begin often. It may be made at any time, and any thread may use
/// it.
#[derive(Clone, Debug)]
pub struct TaskHandle(u32);

impl TaskHandle {
    /// Looks up `name`.
    pub fn new(name: &str) -> Self {
        Self(api::send_task(&TaskCall::Register { name: name.into() }) as u32)
    }

    /// Times the task until the result is dropped, as [`task`] does.
    #[inline]
    pub fn begin(&self) -> Task {
        self.begin_on(NO_PATCH)
    }

    /// Times the task on a patch until the result is dropped, as [`patch_task`] does.
    #[inline]
    pub fn begin_on(&self, patch: u64) -> Task {
        Task::begun_by(|| api::send_task(&TaskCall::Begin { handle: self.0, patch }))
    }
}

/// Adds a task that the application timed itself, such as a GPU kernel. It is listed under the open task,
/// but is no part of that task's time or of the rank's compute time.
pub fn duration(name: &str, time: Duration) {
    patch_duration(NO_PATCH, name, time);
}

/// Adds a task that the application timed itself to a patch. See [`duration`].
pub fn patch_duration(patch: u64, name: &str, time: Duration) {
    send(HookCall::Duration { name: name.into(), patch, seconds: time.as_secs_f64() });
}

/// Replaces the set of patches (boxes of the simulation's domain) that this rank owns.
pub fn set_patches(patches: &[Patch]) {
    send(HookCall::Patches { patches: patches.into() });
}

/// Samples a quantity of this rank. The `unit` may be empty; `"bytes"` and `"ns"` get prefixes.
pub fn metric(name: &str, value: f64, unit: &str) {
    patch_metric(NO_PATCH, name, value, unit);
}

/// Samples a quantity of a patch.
pub fn patch_metric(patch: u64, name: &str, value: f64, unit: &str) {
    send(HookCall::Metric { name: name.into(), unit: unit.into(), patch, value });
}

/// Notes a fact about the run. If ranks give different values, the lowest rank's is kept.
pub fn metadata(key: &str, value: impl ToString) {
    send(HookCall::Metadata { key: key.into(), value: value.to_string().as_str().into() });
}

/// Saves a PNG of the step that has just ended. One rank may ask, or all.
pub fn snapshot(name: &str) {
    send(HookCall::Snapshot { name: name.into() });
}
