//! Finds the process's one recorder, and sends hook calls to it.
//!
//! A Rust program has a copy of this crate built in, and may also have `librankscope` loaded, as it has under
//! `rankscope run`. In that case the library's copy does all the work, and is reached through its `_v1` symbols.
//!
//! The *phase* variable says whether a recorder is recording. A *task* is a named, timed region of the program.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_os::elf::with_objects;
use rankscope_recorder::state;

use super::calls::{HookCall, HookEntry, SteerCall, SteerEntry, TaskCall, TaskEntry};
use super::{dispatch, steering};

/// The functions and the phase variable of one copy of the recorder.
struct EntryPoints {
    hook: HookEntry,
    task: TaskEntry,
    steer: SteerEntry,
    phase: &'static AtomicU8,
}

static RECORDER: LazyLock<EntryPoints> = LazyLock::new(|| {
    other_recorder().unwrap_or(EntryPoints {
        hook: dispatch::perform,
        task: dispatch::perform_task,
        steer: steering::perform_steer,
        phase: &state::PHASE,
    })
});

/// Returns the entry points of a loaded `librankscope`, unless there is none or this code is that library.
fn other_recorder() -> Option<EntryPoints> {
    let find = |name: &CStr| {
        // SAFETY: `name` is a C string, and `RTLD_DEFAULT` is always a valid handle.
        Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|symbol| !symbol.is_null())
    };
    let hook = find(c"rankscope_call_v1")?;
    if with_objects(|objects| objects.iter().any(|object| object.is_own() && object.contains(hook.addr()))) {
        return None;
    }
    // SAFETY: every release of the library exports these symbols with these types, and none of them is null.
    unsafe {
        Some(EntryPoints {
            hook: transmute::<*mut c_void, HookEntry>(hook),
            task: transmute::<*mut c_void, TaskEntry>(find(c"rankscope_task_call_v1")?),
            steer: transmute::<*mut c_void, SteerEntry>(find(c"rankscope_steer_call_v1")?),
            phase: *find(c"rankscope_phase_v1")?.cast::<&AtomicU8>(),
        })
    }
}

/// Looks the recorder up now. Call it while the library loads: the look-up takes the dynamic loader's lock. A
/// worker thread that needed that lock would deadlock with a library's constructor that waits for the worker.
pub fn find_recorder() {
    LazyLock::force(&RECORDER);
}

/// Whether this copy of the crate records the process, because no other `librankscope` comes before it.
pub fn is_the_recorder() -> bool {
    other_recorder().is_none()
}

/// Whether the process's recorder, which may be another copy than this one, is recording.
#[inline]
pub(crate) fn may_be_recording() -> bool {
    RECORDER.phase.load(Relaxed) == state::RECORDING
}

/// Sends a call to the process's recorder, and returns its result.
///
/// # Safety
/// For [`HookCall::Init`], `comm` is a communicator or null, and this thread may call MPI.
#[inline]
pub unsafe fn send(call: &HookCall<'_>) -> u64 {
    // SAFETY: the entry point needs only a valid `comm` for `Init`, which this function requires too.
    unsafe { (RECORDER.hook)(call) }
}

/// Sends a call about a task handle to the process's recorder, and returns its result.
#[inline]
pub(crate) fn send_task(call: &TaskCall<'_>) -> u64 {
    (RECORDER.task)(call)
}

/// Sends a steering call to the process's recorder.
///
/// # Safety
///
/// For [`SteerCall::Hook`], MPI's thread level allows this thread to call MPI now.
pub unsafe fn send_steer(mut call: SteerCall<'_>) {
    // SAFETY: the entry point needs only that this thread may call MPI for `Hook`, which this function requires too.
    unsafe { (RECORDER.steer)(&mut call) }
}

/// Sends any call but [`HookCall::Init`], which is ignored, and returns its result.
#[inline]
pub fn send_safe(call: HookCall<'_>) -> u64 {
    if matches!(call, HookCall::Init { .. }) {
        return 0;
    }
    // SAFETY: only `Init` has conditions, and it has been ruled out.
    unsafe { send(&call) }
}
