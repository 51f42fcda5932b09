//! `librankscope-MPI.so`, the back end for one binary interface of MPI: the recorder, the MPI wrappers and the
//! C hooks in one shared library, so that a process has one recorder whichever languages it is written in.
//!
//! The `_v1` symbols serve rankscope's own Rust hooks, Python package, preloaded library and command, of any release.

mod frameworks;
mod hooks;
mod hwloc;
mod steering;

use std::ffi::{CString, c_char};
use std::sync::atomic::AtomicU8;

use rankscope_os::mpi_library::concerns_mpi;
use rankscope_os::{export_load_hook, kokkos};
use rankscope_runtime::api::{HookCall, SteerCall, TaskCall};
use rankscope_runtime::{api, mpi_events, task};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    // A panic is contained and becomes one warning for the job. This library's own copy of std need not
    // print it on every rank as well.
    std::panic::set_hook(Box::new(|_| {}));
    mpi_events::load_hwloc_with(hwloc::with_private_hwloc);
    mpi_events::catch_panic(frameworks::on_load);
    let preloaded = std::env::var("LD_PRELOAD").unwrap_or_default();
    if preloaded.contains(&rankscope_pmpi::abi().back_end_file()) {
        mpi_events::start_with_mpi();
    }
    if !preloaded.contains("librankscope-preload") {
        // SAFETY: a program that names this library as Kokkos's tool links it, so its own code has not begun.
        mpi_events::catch_panic(|| unsafe { kokkos::reconcile_variables() });
    }
}

// Under `rankscope run`, the preloaded library's hook comes first, and calls `rankscope_attach_v1`.
export_load_hook!(on_new_object);

fn on_new_object(address: usize) {
    if concerns_mpi(address) && mpi_events::is_the_recorder() {
        rankscope_rebind_v1();
    }
}

/// Has the MPI library with this identity recorded from its `MPI_Init` on. Returns null, or else the reason
/// why it cannot be, which is never freed.
#[unsafe(no_mangle)]
extern "C" fn rankscope_attach_v1(identity: usize) -> *const c_char {
    mpi_events::start_with_mpi();
    match mpi_events::catch_panic(|| rankscope_pmpi::attach(identity))
        .unwrap_or(Err("rankscope has an internal error".into()))
    {
        Ok(()) => std::ptr::null(),
        Err(reason) => CString::new(reason).unwrap_or_default().into_raw(),
    }
}

/// The identity of the MPI library that the wrappers are attached to, or 0.
#[unsafe(no_mangle)]
extern "C" fn rankscope_attached_v1() -> usize {
    rankscope_pmpi::attached_identity()
}

/// The way in for the Rust hooks of a program that has a recorder of its own built in.
///
/// # Safety
/// As for [`api::send`].
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_call_v1(call: &HookCall<'_>) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { api::perform(call) }
}

/// Likewise for the steering hooks.
///
/// # Safety
/// As for [`api::send_steer`].
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_steer_call_v1(call: &mut SteerCall<'_>) {
    // SAFETY: as the caller promises.
    unsafe { api::perform_steer(call) }
}

/// Likewise for tasks by handle.
#[unsafe(no_mangle)]
extern "C" fn rankscope_task_call_v1(call: &TaskCall<'_>) -> u64 {
    api::perform_task(call)
}

/// Points to a byte that is 1 while tasks are recorded, so that a program can spare itself the calls. It is a
/// pointer because the loader may give a program its own copy of this variable.
#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static rankscope_phase_v1: &AtomicU8 = &task::PHASE;

/// Puts the wrappers in front of the MPI calls of all loaded libraries. If that fails, the init hook says why.
#[unsafe(no_mangle)]
extern "C" fn rankscope_rebind_v1() {
    mpi_events::catch_panic(rankscope_pmpi::attach_to_loaded_mpi);
}

/// Two lines for `rankscope doctor`, which are never freed: the MPI of the build, and this node's topology.
#[unsafe(no_mangle)]
extern "C" fn rankscope_describe_v1() -> *const c_char {
    let node = mpi_events::catch_panic(rankscope_runtime::describe_node).unwrap_or_default();
    CString::new(format!("{}\n{node}", rankscope_pmpi::header_version())).unwrap_or_default().into_raw()
}
