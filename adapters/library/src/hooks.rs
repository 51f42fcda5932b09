//! The C hooks. `rankscope.h` is generated from this file, comments and all.
//!
//! Every string is null or a C string, which is the one condition of their safety.

use std::ffi::{c_char, c_int};

use mpi::ffi::{self, MPI_Comm};
use rankscope_model::limits::METADATA_BYTES;
use rankscope_runtime::call::{self, Borrowed, Call, NO_PATCH, Text};
use rankscope_runtime::hooks::{Patch, send};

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

/// Sets an option of `rankscope run`, such as "output" or "display", before rankscope_init. Flags and
/// RANKSCOPE_* variables win over it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_set_option(name: *const c_char, value: *const c_char) {
    // SAFETY: C strings.
    send(unsafe { Call::Setting { name: text(name), value: text(value) } });
}

/// Starts recording the ranks of `comm`, after MPI_Init. Collective over `comm`, whose rank 0 writes and
/// renders. Under `rankscope run` the world is being recorded already, and this does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_init(comm: MPI_Comm) {
    rankscope_runtime::probe::contain(rankscope_pmpi::rebind_if_bypassed);
    // SAFETY: the application calls this as it would an MPI collective.
    unsafe { call::send(&Call::Init { comm }) };
}

/// rankscope_init, for a Fortran handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_init_f(comm: c_int) {
    // SAFETY: a handle is converted only while MPI runs; at other times init refuses any.
    unsafe {
        rankscope_init(if call::mpi_is_running() { ffi::RSMPI_Comm_f2c(comm) } else { ffi::RSMPI_COMM_NULL })
    }
}

/// Ends this rank's recording. MPI_Finalize does so too.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_finalize() {
    send(Call::Finalize);
}

/// Ends one step. Ranks may step as often as they like.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_step() {
    send(Call::Step);
}

/// Ends the step that the application knows as `number`, at a physical `time`. INT64_MIN stands for the
/// next number, and NAN for no time.
#[unsafe(no_mangle)]
pub extern "C" fn rankscope_step_at(number: i64, time: f64) {
    send(Call::StepAt { number, time });
}

/// Begins a task on this thread. Tasks nest, and are then named "outer/inner".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_task_begin(name: *const c_char) {
    // SAFETY: a C string.
    send(Call::BeginTask { name: unsafe { text(name) }, patch: NO_PATCH });
}

/// Begins a task that, with all tasks inside it, is on the patch with this id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_patch_task_begin(patch: u64, name: *const c_char) {
    // SAFETY: a C string.
    send(Call::BeginTask { name: unsafe { text(name) }, patch });
}

/// Ends the innermost task, which has this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_task_end(name: *const c_char) {
    // SAFETY: a C string.
    send(Call::EndTask { name: unsafe { text(name) } });
}

/// Adds a task that the application timed itself, such as a GPU kernel. It is listed under the open task,
/// but is no part of that task's time or of the rank's compute time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_duration(name: *const c_char, seconds: f64) {
    // SAFETY: a C string.
    send(Call::Duration { name: unsafe { text(name) }, patch: NO_PATCH, seconds });
}

/// rankscope_duration, on a patch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_patch_duration(patch: u64, name: *const c_char, seconds: f64) {
    // SAFETY: a C string.
    send(Call::Duration { name: unsafe { text(name) }, patch, seconds });
}

/// Says that these patches, and no others, are this rank's from now on. They are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_set_patches(patches: *const Patch, count: usize) {
    // SAFETY: `patches` is null or has `count` elements.
    send(Call::Patches { patches: unsafe { Borrowed::from_raw(patches, count) } });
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
    send(unsafe { Call::Metric { name: text(name), unit: text(unit), patch, value } });
}

/// Notes a fact about the run. If ranks differ, the lowest rank's value stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_metadata(key: *const c_char, value: *const c_char) {
    // SAFETY: C strings.
    send(unsafe { Call::Metadata { key: text(key), value: text(value) } });
}

/// Saves a PNG of the step that has just ended. One rank may ask, or all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankscope_snapshot(name: *const c_char) {
    // SAFETY: a C string.
    send(Call::Snapshot { name: unsafe { text(name) } });
}
