//! The hooks as values with a C layout, which can be passed between two copies of rankscope in one process.
//!
//! A Rust simulation may be older or newer than the `librankscope` that it meets, so the layout of these types is
//! frozen. A new hook gets a new type of call, with its own exported entry point.
//!
//! A *task* is a named, timed region of the program, and a *patch* is a box of its simulation domain.

use mpi::ffi::MPI_Comm;
use rankscope_recorder::patch::Patch;
use rankscope_recorder::text::{Borrowed, Text};

/// A call of a hook, through `rankscope_call_v1`. In each variant, `patch` is a patch's ID or `NO_PATCH`.
#[repr(C, u32)]
pub enum HookCall<'a> {
    /// Sets an option before the recording starts.
    Setting {
        /// The option's name.
        name: Text<'a>,
        /// The option's value.
        value: Text<'a>,
    },
    /// Starts the recording. It is collective.
    Init {
        /// The ranks to record.
        comm: MPI_Comm,
    },
    /// Ends this rank's recording.
    Finalize,
    /// Ends a step.
    Step,
    /// Ends a step that the application numbers itself.
    StepAt {
        /// The step's number. `i64::MIN` stands for the number after the last.
        number: i64,
        /// The physical time. A value that is not finite stands for none.
        time: f64,
    },
    /// Begins a task. The result is the token for [`HookCall::CloseTask`], or 0 if the task has not begun.
    BeginTask {
        /// The task's name.
        name: Text<'a>,
        /// The patch that this is counted on.
        patch: u64,
    },
    /// Ends a task by its name.
    EndTask {
        /// The task's name.
        name: Text<'a>,
    },
    /// Ends a task by its token.
    CloseTask {
        /// The result of the call that began the task.
        token: u64,
    },
    /// Adds a task that the application has timed itself.
    Duration {
        /// The task's name.
        name: Text<'a>,
        /// The patch that this is counted on.
        patch: u64,
        /// How long the task took.
        seconds: f64,
    },
    /// Replaces the set of patches that this rank owns.
    Patches {
        /// The new set.
        patches: Borrowed<'a, Patch>,
    },
    /// Samples one of the application's quantities.
    Metric {
        /// The metric's name.
        name: Text<'a>,
        /// The quantity's unit, which may be empty or null.
        unit: Text<'a>,
        /// The patch that this is counted on.
        patch: u64,
        /// The sample.
        value: f64,
    },
    /// Notes a fact about the run.
    Metadata {
        /// The fact's name.
        key: Text<'a>,
        /// The fact.
        value: Text<'a>,
    },
    /// Asks for an image of the step that has just ended.
    Snapshot {
        /// The image's name.
        name: Text<'a>,
    },
}

/// A call of a hook for task handles, through `rankscope_task_call_v1`.
#[repr(C, u32)]
pub enum TaskCall<'a> {
    /// Looks up a task's name. The result is its handle.
    Register {
        /// The task's name.
        name: Text<'a>,
    },
    /// Begins a task. The result is that of [`HookCall::BeginTask`].
    Begin {
        /// The result of [`TaskCall::Register`].
        handle: u32,
        /// The patch that this is counted on.
        patch: u64,
    },
}

/// A call of a steering hook, through `rankscope_steer_call_v1`.
#[repr(C, u32)]
pub enum SteerCall<'a> {
    /// Lets the run be paused and changed at this point. It is collective.
    Hook,
    /// Offers an integer variable, and updates it if it has been set.
    Integer {
        /// The variable's name.
        name: Text<'a>,
        /// The application's variable.
        value: &'a mut i64,
        /// The least value that a user may set.
        min: i64,
        /// The greatest value that a user may set.
        max: i64,
    },
    /// Offers a real variable, and updates it if it has been set.
    Real {
        /// The variable's name.
        name: Text<'a>,
        /// The application's variable.
        value: &'a mut f64,
        /// The least value that a user may set.
        min: f64,
        /// The greatest value that a user may set.
        max: f64,
    },
    /// Offers a flag, and updates it if it has been set.
    Flag {
        /// The flag's name.
        name: Text<'a>,
        /// The application's variable.
        value: &'a mut bool,
    },
    /// Offers a command, and asks whether it has been given.
    Command {
        /// The command's name.
        name: Text<'a>,
        /// Receives whether the command has been given.
        is_due: &'a mut bool,
    },
}

pub(crate) type HookEntry = unsafe extern "C" fn(&HookCall<'_>) -> u64;

pub(crate) type TaskEntry = extern "C" fn(&TaskCall<'_>) -> u64;

pub(crate) type SteerEntry = unsafe extern "C" fn(&mut SteerCall<'_>);
