//! The C hooks, with which a program marks its steps, tasks (named pieces of work) and patches (boxes of its
//! domain). Each converts its arguments and passes them to the runtime.
//!
//! `rankscope.h` is generated from this file, and the hooks' doc comments become its comments. So they have no `#
//! Safety` sections. The header states their shared condition once: every string is null or a C string.

use std::ffi::{c_char, c_int};

use mpi::ffi::{self, MPI_Comm};
use rankscope_model::limits::METADATA_BYTES;
use rankscope_runtime::api::{Borrowed, HookCall, NO_PATCH, Text};
use rankscope_runtime::hooks::{Patch, send};
use rankscope_runtime::mpi_events::catch_panic;
use rankscope_runtime::{api, task};

/// Borrows a C string, without reading further than any hook would accept.
///
/// # Safety
/// `string` is null, or a C string that outlives the result.
pub(crate) unsafe fn text<'a>(string: *const c_char) -> Text<'a> {
    // One byte beyond the longest limit is enough to show that the limit is exceeded.
    // SAFETY: a string that is not null is readable up to its terminator, and `strnlen` counts no further.
    unsafe {
        Borrowed::from_raw(
            string.cast(),
            if string.is_null() { 0 } else { libc::strnlen(string, METADATA_BYTES + 1) },
        )
    }
}

/// This and [`end_by_name`] are separate functions so that the hooks save no registers outside a recording.
///
/// # Safety
/// `name` is null or a C string.
#[inline(never)]
unsafe extern "C" fn begin_by_name(patch: u64, name: *const c_char) {
    // SAFETY: rankscope.h requires `name` to be null or a C string.
    task::begin(&unsafe { text(name) }, patch);
}

/// # Safety
/// `name` is null or a C string.
#[inline(never)]
unsafe extern "C" fn end_by_name(name: *const c_char) {
    // SAFETY: rankscope.h requires `name` to be null or a C string.
    task::end(&unsafe { text(name) });
}

/// Sets an option of `rankscope run`, such as "output" or "display". Call it before rankscope_init. Flags and
/// RANKSCOPE_* variables take precedence over it.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_set_option(name: *const c_char, value: *const c_char) {
    // SAFETY: rankscope.h requires both strings to be null or C strings.
    send(unsafe { HookCall::Setting { name: text(name), value: text(value) } });
}

/// Starts recording the ranks of `comm`. Call it after MPI_Init. It is collective over `comm`, whose rank 0 writes
/// the recording and starts the viewer. Under `rankscope run` all ranks are being recorded already, and this does
/// nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_init(comm: MPI_Comm) {
    // SAFETY: this hook is collective, so the application calls it with a live communicator on a thread that may
    // call MPI.
    unsafe { api::send(&HookCall::Init { comm }) };
}

/// Does the same as rankscope_init, for a communicator's Fortran handle.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_init_f(comm: c_int) {
    let is_running =
        catch_panic(rankscope_pmpi::attach_to_loaded_mpi) == Some(Ok(())) && api::mpi_is_running();
    // SAFETY: the handle is converted only while MPI is running. At other times the init hook warns, and does not
    // use its communicator.
    unsafe { rankscope_init(if is_running { ffi::RSMPI_Comm_f2c(comm) } else { ffi::RSMPI_COMM_NULL }) }
}

/// Ends this rank's recording. MPI_Finalize does so too.
#[unsafe(no_mangle)]
extern "C" fn rankscope_finalize() {
    send(HookCall::Finalize);
}

/// Ends one step of the simulation. It is not collective, and ranks may take different numbers of steps.
#[unsafe(no_mangle)]
extern "C" fn rankscope_step() {
    send(HookCall::Step);
}

/// Ends one step, and gives it the application's own `number` and physical `time`. INT64_MIN stands for the next
/// number, and NAN for no time.
#[unsafe(no_mangle)]
extern "C" fn rankscope_step_at(number: i64, time: f64) {
    send(HookCall::StepAt { number, time });
}

/// Begins a task on this thread. Tasks nest, and are then named "outer/inner".
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_task_begin(name: *const c_char) {
    // SAFETY: rankscope.h requires `name` to be null or a C string.
    unsafe { rankscope_patch_task_begin(NO_PATCH, name) }
}

/// Begins a task whose time, with that of all tasks inside it, is attributed to the patch with this id.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_patch_task_begin(patch: u64, name: *const c_char) {
    if task::is_recording() {
        // SAFETY: rankscope.h requires `name` to be null or a C string.
        unsafe { begin_by_name(patch, name) }
    }
}

/// Ends this thread's innermost task, which must have this name.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_task_end(name: *const c_char) {
    if task::is_recording() {
        // SAFETY: rankscope.h requires `name` to be null or a C string.
        unsafe { end_by_name(name) }
    }
}

/// Returns a handle for a task's name. Beginning and ending a task by handle is faster than by name. It may be
/// called at any time, even before MPI_Init, and a handle is valid on every thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_task_handle(name: *const c_char) -> u32 {
    // SAFETY: rankscope.h requires `name` to be null or a C string.
    task::register(&unsafe { text(name) })
}

/// Does the same as rankscope_task_begin, by handle.
#[unsafe(no_mangle)]
extern "C" fn rankscope_handle_begin(handle: u32) {
    task::begin(handle, NO_PATCH);
}

/// Does the same as rankscope_patch_task_begin, by handle.
#[unsafe(no_mangle)]
extern "C" fn rankscope_patch_handle_begin(patch: u64, handle: u32) {
    task::begin(handle, patch);
}

/// Does the same as rankscope_task_end, by handle.
#[unsafe(no_mangle)]
extern "C" fn rankscope_handle_end(handle: u32) {
    task::end(handle);
}

/// Adds a task that the application timed itself, such as a GPU kernel. It is listed under the open task,
/// but is no part of that task's time or of the rank's compute time.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_duration(name: *const c_char, seconds: f64) {
    // SAFETY: rankscope.h requires `name` to be null or a C string.
    send(HookCall::Duration { name: unsafe { text(name) }, patch: NO_PATCH, seconds });
}

/// Does the same as rankscope_duration, and attributes the time to the patch with this id.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_patch_duration(patch: u64, name: *const c_char, seconds: f64) {
    // SAFETY: rankscope.h requires `name` to be null or a C string.
    send(HookCall::Duration { name: unsafe { text(name) }, patch, seconds });
}

/// Declares the `count` patches that this rank owns from now on, replacing any earlier list. They are copied.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_set_patches(patches: *const Patch, count: usize) {
    // SAFETY: `patches` is null or has `count` elements.
    send(HookCall::Patches { patches: unsafe { Borrowed::from_raw(patches, count) } });
}

/// Records one sample of a quantity of this rank. The `unit` may be empty or NULL. Values in "bytes" and "ns" are
/// shown with prefixes.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_metric(name: *const c_char, value: f64, unit: *const c_char) {
    // SAFETY: rankscope.h requires both strings to be null or C strings.
    unsafe { rankscope_patch_metric(NO_PATCH, name, value, unit) }
}

/// Records one sample of a quantity of the patch with this id.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_patch_metric(
    patch: u64,
    name: *const c_char,
    value: f64,
    unit: *const c_char,
) {
    // SAFETY: rankscope.h requires both strings to be null or C strings.
    send(unsafe { HookCall::Metric { name: text(name), unit: text(unit), patch, value } });
}

/// Records a fact about the run, such as the name of its input file. If ranks give different values, the lowest
/// rank's is kept.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_metadata(key: *const c_char, value: *const c_char) {
    // SAFETY: rankscope.h requires both strings to be null or C strings.
    send(unsafe { HookCall::Metadata { key: text(key), value: text(value) } });
}

/// Saves a PNG of the step that has just ended. One rank may call it, or all.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_snapshot(name: *const c_char) {
    // SAFETY: rankscope.h requires `name` to be null or a C string.
    send(HookCall::Snapshot { name: unsafe { text(name) } });
}
