//! The C hooks. `rankscope.h` is generated from this file, comments and all.
//!
//! Every string is null or a C string, which is the one condition of their safety.

use std::ffi::{c_char, c_int};

use mpi::ffi::{self, MPI_Comm};
use rankscope_model::limits::METADATA_BYTES;
use rankscope_runtime::api::{Borrowed, HookCall, NO_PATCH, Text};
use rankscope_runtime::hooks::{Patch, send};
use rankscope_runtime::mpi_events::catch_panic;
use rankscope_runtime::{api, task};

/// # Safety
/// `string` is null, or a C string that outlives the result.
pub(crate) unsafe fn text<'a>(string: *const c_char) -> Text<'a> {
    // SAFETY: as the caller promises. One byte past the longest limit is enough to see it passed.
    unsafe {
        Borrowed::from_raw(
            string.cast(),
            if string.is_null() { 0 } else { libc::strnlen(string, METADATA_BYTES + 1) },
        )
    }
}

/// Apart, so that the hook saves no registers outside a recording.
#[inline(never)]
unsafe extern "C" fn begin_by_name(patch: u64, name: *const c_char) {
    // SAFETY: a C string.
    task::begin(&unsafe { text(name) }, patch);
}

#[inline(never)]
unsafe extern "C" fn end_by_name(name: *const c_char) {
    // SAFETY: a C string.
    task::end(&unsafe { text(name) });
}

/// Sets an option of `rankscope run`, such as "output" or "display", before rankscope_init. Flags and
/// RANKSCOPE_* variables win over it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_set_option(name: *const c_char, value: *const c_char) {
    // SAFETY: C strings.
    send(unsafe { HookCall::Setting { name: text(name), value: text(value) } });
}

/// Starts recording the ranks of `comm`, after MPI_Init. Collective over `comm`, whose rank 0 writes and
/// renders. Under `rankscope run` the world is being recorded already, and this does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_init(comm: MPI_Comm) {
    // SAFETY: the application calls this as it would an MPI collective.
    unsafe { api::send(&HookCall::Init { comm }) };
}

/// rankscope_init, for a Fortran handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_init_f(comm: c_int) {
    let is_running =
        catch_panic(rankscope_pmpi::attach_to_loaded_mpi) == Some(Ok(())) && api::mpi_is_running();
    // SAFETY: a handle is converted only while MPI runs; at other times init refuses any.
    unsafe { rankscope_init(if is_running { ffi::RSMPI_Comm_f2c(comm) } else { ffi::RSMPI_COMM_NULL }) }
}

/// Ends this rank's recording. MPI_Finalize does so too.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_finalize() {
    send(HookCall::Finalize);
}

/// Ends one step. Ranks may step as often as they like.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_step() {
    send(HookCall::Step);
}

/// Ends the step that the application knows as `number`, at a physical `time`. INT64_MIN stands for the
/// next number, and NAN for no time.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_step_at(number: i64, time: f64) {
    send(HookCall::StepAt { number, time });
}

/// Begins a task on this thread. Tasks nest, and are then named "outer/inner".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_task_begin(name: *const c_char) {
    // SAFETY: a C string.
    unsafe { rankscope_patch_task_begin(NO_PATCH, name) }
}

/// Begins a task that, with all tasks inside it, is on the patch with this id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_patch_task_begin(patch: u64, name: *const c_char) {
    if task::is_recording() {
        // SAFETY: a C string.
        unsafe { begin_by_name(patch, name) }
    }
}

/// Ends the innermost task, which has this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_task_end(name: *const c_char) {
    if task::is_recording() {
        // SAFETY: a C string.
        unsafe { end_by_name(name) }
    }
}

/// Returns the handle of a task's name, with which it begins and ends sooner. Works at any time, even before
/// MPI_Init, and a handle serves every thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_task_handle(name: *const c_char) -> u32 {
    // SAFETY: a C string.
    task::register(&unsafe { text(name) })
}

/// rankscope_task_begin, by handle.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_handle_begin(handle: u32) {
    task::begin(handle, NO_PATCH);
}

/// rankscope_patch_task_begin, by handle.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_patch_handle_begin(patch: u64, handle: u32) {
    task::begin(handle, patch);
}

/// rankscope_task_end, by handle.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_handle_end(handle: u32) {
    task::end(handle);
}

/// Adds a task that the application timed itself, such as a GPU kernel. It is listed under the open task,
/// but is no part of that task's time or of the rank's compute time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_duration(name: *const c_char, seconds: f64) {
    // SAFETY: a C string.
    send(HookCall::Duration { name: unsafe { text(name) }, patch: NO_PATCH, seconds });
}

/// rankscope_duration, on a patch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_patch_duration(patch: u64, name: *const c_char, seconds: f64) {
    // SAFETY: a C string.
    send(HookCall::Duration { name: unsafe { text(name) }, patch, seconds });
}

/// Says that these patches, and no others, are this rank's from now on. They are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_set_patches(patches: *const Patch, count: usize) {
    // SAFETY: `patches` is null or has `count` elements.
    send(HookCall::Patches { patches: unsafe { Borrowed::from_raw(patches, count) } });
}

/// Samples a quantity of this rank. The `unit` may be empty or NULL; "bytes" and "ns" get prefixes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_metric(name: *const c_char, value: f64, unit: *const c_char) {
    // SAFETY: C strings.
    unsafe { rankscope_patch_metric(NO_PATCH, name, value, unit) }
}

/// Samples a quantity of a patch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_patch_metric(
    patch: u64,
    name: *const c_char,
    value: f64,
    unit: *const c_char,
) {
    // SAFETY: C strings.
    send(unsafe { HookCall::Metric { name: text(name), unit: text(unit), patch, value } });
}

/// Notes a fact about the run. If ranks differ, the lowest rank's value stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_metadata(key: *const c_char, value: *const c_char) {
    // SAFETY: C strings.
    send(unsafe { HookCall::Metadata { key: text(key), value: text(value) } });
}

/// Saves a PNG of the step that has just ended. One rank may ask, or all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_snapshot(name: *const c_char) {
    // SAFETY: a C string.
    send(HookCall::Snapshot { name: unsafe { text(name) } });
}
