//! Exports the symbols through which Kokkos, OpenMP, PerfStubs and `-finstrument-functions` find a profiling tool.
//!
//! The symbols must exist from the start of the process, but the back end that implements them is loaded only with
//! MPI. So each symbol is one jump through a *slot*, which is a function pointer. Until a back end is loaded, the
//! slot holds another tool's function, or one that does nothing.
//!
//! A *back end* is the shared library with the MPI wrappers and the recorder for one binary interface of MPI.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rankscope_os::elf::{Object, next_definition, with_objects};
use rankscope_os::launcher::warn_for_job;

use crate::back_end::{self, BackEnd};
use crate::c_name::c_name;
use crate::nvtx;

/// The back end that receives the frameworks' calls. It is the first one loaded, and never changes.
static TARGET: OnceLock<BackEnd> = OnceLock::new();
/// Whether a framework has started its tool. It is cleared when [`note_back_end`] has warned about that.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
/// Whether the PerfStubs slots point at the back end.
static SERVES_PERFSTUBS: AtomicBool = AtomicBool::new(false);

/// The names of exported functions, each with the slot that the function jumps through.
type Slots = [(&'static CStr, &'static AtomicPtr<c_void>)];

/// Exports each name as a jump through a slot, and evaluates to the [`Slots`]. A slot starts as the function after
/// `=>`, or as [`do_nothing`].
macro_rules! forward {
    ($($name:ident $(=> $default:ident)?),+ $(,)?) => {
        &[$({
            // The array's first element is `$default` if there is one.
            static SLOT: AtomicPtr<c_void> = AtomicPtr::new([$($default as *mut c_void,)? do_nothing as *mut c_void][0]);

            // SAFETY: the slot holds a function that takes this one's arguments, which stay where they are.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                cfg_select! {
                    target_arch = "x86_64" => std::arch::naked_asm!("jmp [rip + {}]", sym SLOT),
                    _ => std::arch::naked_asm!("adrp x16, {0}", "ldr x16, [x16, :lo12:{0}]", "br x16", sym SLOT),
                }
            }

            (c_name!($name), &SLOT)
        }),+]
    };
}

static FUNCTIONS: &Slots = forward![__cyg_profile_func_enter, __cyg_profile_func_exit];

static KOKKOS: &Slots = forward![
    kokkosp_request_tool_settings => decline_fences,
    kokkosp_declare_metadata,
    kokkosp_begin_parallel_for,
    kokkosp_end_parallel_for,
    kokkosp_begin_parallel_reduce,
    kokkosp_end_parallel_reduce,
    kokkosp_begin_parallel_scan,
    kokkosp_end_parallel_scan,
    kokkosp_begin_fence,
    kokkosp_end_fence,
    kokkosp_push_profile_region,
    kokkosp_pop_profile_region,
    kokkosp_begin_deep_copy,
    kokkosp_end_deep_copy,
    kokkosp_allocate_data,
    kokkosp_deallocate_data,
];

static PERFSTUBS: &Slots = forward![
    ps_tool_timer_create,
    ps_tool_create_counter,
    ps_tool_timer_start,
    ps_tool_timer_stop,
    ps_tool_sample_counter,
    ps_tool_start_string,
    ps_tool_stop_string,
    ps_tool_stop_current,
    ps_tool_dynamic_phase_start,
    ps_tool_dynamic_phase_stop,
    ps_tool_set_metadata,
    ps_tool_pause_measurement,
    ps_tool_resume_measurement,
    ps_tool_finalize,
    ps_tool_register_thread,
    ps_tool_dump_data,
    ps_tool_set_parameter,
    ps_tool_get_timer_data,
    ps_tool_get_counter_data,
    ps_tool_get_metadata,
    ps_tool_free_timer_data,
    ps_tool_free_counter_data,
    ps_tool_free_metadata,
];

/// Ignores any arguments, and returns null for the functions that return a pointer.
extern "C" fn do_nothing() -> usize {
    0
}

/// Stops Kokkos from waiting for every kernel, as it does by default when it has a tool. The argument is Kokkos's
/// struct of settings, whose first field is `requires_global_fencing`.
extern "C" fn decline_fences(_count: u32, requires_fences: &mut bool) {
    *requires_fences = false;
}

/// Points each slot at the function that `find` returns for its name, if there is one.
///
/// # Safety
/// `find` returns only functions that have the signature which the framework gives that name.
unsafe fn fill(slots: &Slots, find: impl Fn(&CStr) -> Option<usize>) {
    for (name, slot) in slots {
        if let Some(function) = find(name) {
            slot.store(function as *mut c_void, Release);
        }
    }
}

/// Points the slots at the definitions that this library's symbols hide.
fn forward_to_other_tool(objects: &[Object<'_>], slots: &Slots) {
    // SAFETY: each is the definition that the framework would have called without this library.
    unsafe { fill(slots, |name| next_definition(objects, name)) };
}

/// Sends the calls to any other tool that is loaded, until a back end takes over.
pub(crate) fn find_other_tools() {
    with_objects(|objects| {
        forward_to_other_tool(objects, FUNCTIONS);
        forward_to_other_tool(objects, PERFSTUBS);
    });
}

/// Sends PerfStubs' calls to `new_object` if it is a PerfStubs tool, unless the back end receives them already.
pub(crate) fn note_new_object(objects: &[Object<'_>], new_object: &Object<'_>) {
    if !SERVES_PERFSTUBS.load(Relaxed) && new_object.lookup(c"ps_tool_initialize").is_some() {
        forward_to_other_tool(objects, PERFSTUBS);
    }
}

/// Offers the frameworks' calls to the back end of an MPI library that has been loaded. It warns if a framework
/// has already started with another back end, or with none.
pub(crate) fn note_back_end(back_end: BackEnd) {
    let is_missed = TARGET.get().is_none_or(|target| target.address() != back_end.address());
    if is_missed && HAS_STARTED.swap(false, Relaxed) {
        warn_for_job(
            "the annotations of OpenMP, Kokkos or PerfStubs are not recorded, because they began before MPI was \
             loaded. Load MPI first, or name it with --mpi",
        );
    }
    adopt(back_end);
}

/// Makes `back_end` the [`TARGET`], unless there is one already.
fn adopt(back_end: BackEnd) {
    if TARGET.set(back_end).is_ok() {
        take_over(FUNCTIONS);
        take_over(KOKKOS);
        nvtx::connect(take_from_back_end);
    }
}

/// Points the slots at the back end's definitions.
fn take_over(slots: &Slots) {
    // SAFETY: the back end defines each of these names with the framework's signature.
    unsafe { fill(slots, take_from_back_end) };
}

/// Returns the back end's definition of `name`, and hides it from later look-ups. The back end passes calls on to
/// other tools, and a tool that does the same must not arrive at the back end again.
fn take_from_back_end(name: &CStr) -> Option<usize> {
    let target = TARGET.get()?;
    with_objects(|objects| {
        let symbol = objects.iter().find(|object| object.contains(target.address()))?.definition(name)?;
        let function = symbol.address();
        // Kokkos's functions stay visible, because the user may name the back end itself as Kokkos's tool.
        if !name.to_bytes().starts_with(b"kokkosp_") {
            // SAFETY: this library exports the same name with the same signature, so look-ups find that.
            unsafe { symbol.hide() };
        }
        function
    })
}

/// Returns the back end's definition of `name`, a function with which a framework starts its tool. It loads a back
/// end if there is none yet. `found` keeps the address, because the definition is hidden after the first call.
fn start_function(name: &CStr, found: &OnceLock<usize>) -> Option<usize> {
    HAS_STARTED.store(true, Relaxed);
    if TARGET.get().is_none() {
        adopt(back_end::load_likely()?);
    }
    take_from_back_end(name).map(|function| found.get_or_init(|| function)).or(found.get()).copied()
}

/// Kokkos calls this when it has loaded its tool.
#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_init_library(order: c_int, version: u64, devices: u32, info: *const c_void) {
    type Start = unsafe extern "C" fn(c_int, u64, u32, *const c_void);
    static FOUND: OnceLock<usize> = OnceLock::new();
    if let Some(start) = start_function(c"kokkosp_init_library", &FOUND) {
        // SAFETY: the back end defines `kokkosp_init_library` with this type, and these are Kokkos's arguments.
        unsafe { std::mem::transmute::<usize, Start>(start)(order, version, devices, info) };
    }
}

/// `librankscope-perfstubs` calls this when PerfStubs starts, before any timer is made.
#[unsafe(no_mangle)]
extern "C" fn rankscope_perfstubs_v1() {
    static FOUND: OnceLock<usize> = OnceLock::new();
    if let Some(start) = start_function(c"rankscope_perfstubs_v1", &FOUND) {
        SERVES_PERFSTUBS.store(true, Relaxed);
        take_over(PERFSTUBS);
        // SAFETY: the back end's `rankscope_perfstubs_v1` takes and returns nothing.
        unsafe { std::mem::transmute::<usize, extern "C" fn()>(start)() };
    }
}

/// An OpenMP runtime calls this to find its tool. Without a back end, the call goes to any other tool.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> *mut c_void {
    type Start = unsafe extern "C" fn(c_uint, *const c_char) -> *mut c_void;
    static FOUND: OnceLock<usize> = OnceLock::new();
    let name = c"ompt_start_tool";
    let start =
        start_function(name, &FOUND).or_else(|| with_objects(|objects| next_definition(objects, name)));
    // SAFETY: the OpenMP standard gives every definition this type.
    start.map_or(std::ptr::null_mut(), |start| unsafe {
        std::mem::transmute::<usize, Start>(start)(version, runtime)
    })
}
