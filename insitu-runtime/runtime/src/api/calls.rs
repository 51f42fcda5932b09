use mpi::ffi::MPI_Comm;
use rankscope_recorder::patch::Patch;
use rankscope_recorder::text::{Borrowed, Text};

#[repr(C, u32)]
pub enum HookCall<'a> {
    Setting {
        name: Text<'a>,
        value: Text<'a>,
    },
    Init {
        comm: MPI_Comm,
    },
    Finalize,
    Step,
    /// The least `number` stands for the next one, and a `time` that is not finite for none.
    StepAt {
        number: i64,
        time: f64,
    },
    /// Answers with the token that [`HookCall::CloseTask`] takes, or 0.
    BeginTask {
        name: Text<'a>,
        patch: u64,
    },
    EndTask {
        name: Text<'a>,
    },
    CloseTask {
        token: u64,
    },
    Duration {
        name: Text<'a>,
        patch: u64,
        seconds: f64,
    },
    Patches {
        patches: Borrowed<'a, Patch>,
    },
    Metric {
        name: Text<'a>,
        unit: Text<'a>,
        patch: u64,
        value: f64,
    },
    Metadata {
        key: Text<'a>,
        value: Text<'a>,
    },
    Snapshot {
        name: Text<'a>,
    },
}

/// The hooks for tasks by handle, through `rankscope_task_call_v1`.
#[repr(C, u32)]
pub enum TaskCall<'a> {
    /// Answers with the handle.
    Register { name: Text<'a> },
    /// Answers as [`HookCall::BeginTask`] does.
    Begin { handle: u32, patch: u64 },
}

#[repr(C, u32)]
pub enum SteerCall<'a> {
    Hook,
    Integer { name: Text<'a>, value: &'a mut i64, min: i64, max: i64 },
    Real { name: Text<'a>, value: &'a mut f64, min: f64, max: f64 },
    Flag { name: Text<'a>, value: &'a mut bool },
    Command { name: Text<'a>, is_due: &'a mut bool },
}

pub(crate) type HookEntry = unsafe extern "C" fn(&HookCall<'_>) -> u64;

pub(crate) type TaskEntry = extern "C" fn(&TaskCall<'_>) -> u64;

pub(crate) type SteerEntry = unsafe extern "C" fn(&mut SteerCall<'_>);
