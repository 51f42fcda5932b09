//! `librankscope`: the recorder, the MPI wrappers and the C hooks in one shared library, so that a process
//! has one recorder whichever languages it is written in.
//!
//! The `_v1` symbols serve rankscope's own Rust hooks, Python package and command, of any release.

mod frameworks;
mod hooks;
mod steering;

use std::ffi::{CString, c_char};
use std::sync::atomic::AtomicU8;

use rankscope_runtime::call::{self, Call, TaskCall};
use rankscope_runtime::steer::{self, call::SteerCall};
use rankscope_runtime::{probe, task};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    // A panic is contained and becomes one warning for the job. This library's own copy of std need not
    // print it on every rank as well.
    std::panic::set_hook(Box::new(|_| {}));
    probe::contain(rankscope_pmpi::restart_if_another_mpi);
    probe::contain(frameworks::on_load);
}

/// The way in for the Rust hooks of a program that has a recorder of its own built in.
///
/// # Safety
/// As for [`call::send`].
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_call_v1(call: &Call<'_>) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { call::perform(call) }
}

/// Likewise for the steering hooks.
///
/// # Safety
/// As for [`steer::call::send`].
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_steer_call_v1(call: &mut SteerCall<'_>) {
    // SAFETY: as the caller promises.
    unsafe { steer::call::perform(call) }
}

/// Likewise for tasks by handle.
#[unsafe(no_mangle)]
extern "C" fn rankscope_task_call_v1(call: &TaskCall<'_>) -> u64 {
    call::perform_task(call)
}

/// Points to a byte that is 1 while tasks are recorded, so that a program can spare itself the calls. It is a
/// pointer because the loader may give a program its own copy of this variable.
#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static rankscope_phase_v1: &AtomicU8 = &task::PHASE;

/// Puts the wrappers in front of the MPI calls of libraries that were loaded before this one.
#[unsafe(no_mangle)]
extern "C" fn rankscope_rebind_v1() {
    probe::contain(rankscope_pmpi::rebind_loaded_objects);
}

/// Two lines for `rankscope doctor`, which are never freed: the MPI, and this node's topology.
#[unsafe(no_mangle)]
extern "C" fn rankscope_describe_v1() -> *const c_char {
    let lines = probe::contain(rankscope_runtime::describe_environment).unwrap_or_default();
    CString::new(lines).unwrap_or_default().into_raw()
}
