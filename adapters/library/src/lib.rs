//! A back end, such as `librankscope-openmpi.so`: the recorder, the MPI wrappers
//! and the C hooks in one shared library, built once for each binary interface of MPI.
//!
//! A program either links it, or gets it from the library that `rankscope run` preloads. Because everything is in
//! one library, a process has one recorder whichever languages it is written in.
//!
//! The symbols that end in `_v1` are not for applications. rankscope's own Rust hooks, C header, Python package,
//! preloaded library and command use them, and may come from another release, so their signatures are frozen. They
//! name an MPI library by its *identity*, an address inside it. A *task* is a named, timed region of the program.

mod frameworks;
mod hooks;
mod hwloc;
mod steering;

use std::ffi::{CString, c_char};
use std::sync::atomic::AtomicU8;

use rankscope_log::OrLog;
use rankscope_os::elf::{Object, with_objects};
use rankscope_os::mpi_library::concerns_mpi;
use rankscope_os::{export_load_hook, gpu_library, kokkos, ld_preload};
use rankscope_runtime::api::{HookCall, SteerCall, TaskCall};
use rankscope_runtime::{api, mpi_events, task};

/// The library's constructor.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    // A panic is caught and becomes one warning for the job, so this library's own copy of std need not print it on
    // every rank as well.
    std::panic::set_hook(Box::new(|_| {}));
    mpi_events::load_hwloc_with(hwloc::with_private_hwloc);
    mpi_events::catch_panic(frameworks::on_load);
    // A user who preloads the back end itself wants a recording without calling the init hook.
    if ld_preload::contains(&rankscope_pmpi::abi().back_end_file()) {
        mpi_events::start_with_mpi();
    }
    if !ld_preload::contains(ld_preload::PRELOAD_LIBRARY) {
        // SAFETY: the environment is changed only if the user has named this library as Kokkos's tool. In a linked
        // program this runs before `main`, when only other constructors can have started threads. Under `dlopen` any
        // thread may exist, and the risk that one uses the environment just then is accepted. Skipping the change
        // whenever there are threads would lose Kokkos in programs whose BLAS starts its pool at load time.
        mpi_events::catch_panic(|| unsafe { kokkos::reconcile_variables() });
    }
}

// Under `rankscope run` this load hook is hidden by the preloaded library's load hook, which calls
// `rankscope_attach_v1` instead.
export_load_hook!(on_new_object);

/// Wraps the calls of a library that has just been loaded. `address` lies in that library.
fn on_new_object(address: usize) {
    let has_calls_to_wrap =
        |it: &Object<'_>| it.contains(address) && (concerns_mpi(it) || gpu_library::is_wrapped(it));
    if with_objects(|objects| objects.iter().any(has_calls_to_wrap)) && mpi_events::is_the_recorder() {
        rankscope_rebind_v1();
    }
}

/// Wraps the MPI calls of all loaded libraries. If that keeps failing, the init hook warns. Released versions of the
/// Python package call this symbol.
#[unsafe(no_mangle)]
extern "C" fn rankscope_rebind_v1() {
    mpi_events::catch_panic(|| rankscope_pmpi::attach_to_loaded_mpi().or_log("attach to MPI"));
}

/// Attaches the wrappers to the MPI library with this identity, and makes the recording start at its `MPI_Init`.
/// Returns null, or else the reason for a failure, which is never freed.
///
/// # Safety
/// That library has the binary interface that this back end was built for.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_attach_v1(identity: usize) -> *const c_char {
    mpi_events::start_with_mpi();
    // SAFETY: the library has this back end's binary interface, which is the wrappers' own.
    let result = mpi_events::catch_panic(|| unsafe { rankscope_pmpi::attach(identity) });
    match result.unwrap_or(Err("rankscope has an internal error".into())) {
        Ok(()) => std::ptr::null(),
        Err(reason) => CString::new(reason).unwrap_or_default().into_raw(),
    }
}

/// Returns the identity of the MPI library that the wrappers are attached to, or 0.
#[unsafe(no_mangle)]
extern "C" fn rankscope_attached_v1() -> usize {
    rankscope_pmpi::attached_identity()
}

/// Performs a hook for a Rust program. Such a program has a recorder built in, but uses this one if it is loaded.
///
/// # Safety
/// An init call is made as an MPI collective would be, on a live communicator.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_call_v1(call: &HookCall<'_>) -> u64 {
    // SAFETY: an init call has a live communicator, and comes from a thread that may call MPI.
    unsafe { api::perform(call) }
}

/// Performs a steering hook for a Rust program.
///
/// # Safety
/// The steer hook itself is called as an MPI collective would be.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_steer_call_v1(call: &mut SteerCall<'_>) {
    // SAFETY: the steer hook, the only steering hook that calls MPI, comes from a thread that may do so.
    unsafe { api::perform_steer(call) }
}

/// Registers a task's name, or begins a task by its handle, for a Rust program.
#[unsafe(no_mangle)]
extern "C" fn rankscope_task_call_v1(call: &TaskCall<'_>) -> u64 {
    api::perform_task(call)
}

/// Points to a byte that is 1 while tasks are recorded, so that a program can skip the task hooks at other times.
/// It is a pointer because a copy relocation may give the program its own copy of this variable.
#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static rankscope_phase_v1: &AtomicU8 = &task::PHASE;

/// Returns two lines for `rankscope doctor`: the MPI that this was built with, and this node's topology. The string is
/// never freed.
#[unsafe(no_mangle)]
extern "C" fn rankscope_describe_v1() -> *const c_char {
    let node = mpi_events::catch_panic(rankscope_runtime::describe_node).unwrap_or_default();
    CString::new(format!("{}\n{node}", rankscope_pmpi::header_version())).unwrap_or_default().into_raw()
}
