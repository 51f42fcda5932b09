//! The symbols through which frameworks find a tool. They must exist from the start of the process, while the back
//! end that implements them comes only with MPI. So each is one jump through a slot, which holds a default until then.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rankscope_os::elf::{Object, next_definition, with_objects};
use rankscope_os::launcher::warn_for_job;

use crate::back_end::{self, BackEnd};

/// The back end that gets the frameworks' calls. It never changes.
static RECEIVER: OnceLock<BackEnd> = OnceLock::new();
/// Whether a framework has started, and has not been warned of.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static SERVES_PERFSTUBS: AtomicBool = AtomicBool::new(false);

type Slots = [(&'static CStr, &'static AtomicPtr<c_void>)];

/// Exports each name as a jump, and lists the names with their slots.
macro_rules! forward {
    ($($name:ident $(=> $default:ident)?),+ $(,)?) => {
        &[$({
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

            match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => (name, &SLOT),
                Err(_) => unreachable!(),
            }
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

extern "C" fn do_nothing() -> usize {
    0
}

/// Kokkos waits for every kernel unless its tool declines. The settings start with `requires_global_fencing`.
extern "C" fn decline_fences(_count: u32, requires_fences: &mut bool) {
    *requires_fences = false;
}

fn fill(slots: &Slots, find: impl Fn(&CStr) -> Option<usize>) {
    for (name, slot) in slots {
        find(name).inspect(|&function| slot.store(function as *mut c_void, Release));
    }
}

/// Until a back end takes over, calls go to the tool that our symbols hide.
pub fn find_other_tools() {
    with_objects(|objects| {
        [FUNCTIONS, PERFSTUBS].map(|slots| fill(slots, |name| next_definition(objects, name)))
    });
}

/// Another tool for PerfStubs may be loaded late.
pub fn note_new_object(address: usize) {
    with_objects(|objects| {
        let is_tool =
            |object: &Object<'_>| object.contains(address) && object.lookup(c"ps_tool_initialize").is_some();
        if !SERVES_PERFSTUBS.load(Relaxed) && objects.iter().any(is_tool) {
            fill(PERFSTUBS, |name| next_definition(objects, name));
        }
    });
}

/// For the back end of an MPI library that has been loaded.
pub fn note_back_end(back_end: BackEnd) {
    let is_missed = RECEIVER.get().is_none_or(|receiver| receiver.address() != back_end.address());
    if is_missed && HAS_STARTED.swap(false, Relaxed) {
        warn_for_job(
            "the annotations of OpenMP, Kokkos or PerfStubs are not recorded, because they began before MPI was \
             loaded. Load MPI first, or name it with --mpi",
        );
    }
    adopt(back_end);
}

fn adopt(back_end: BackEnd) {
    if RECEIVER.set(back_end).is_ok() {
        take_over(FUNCTIONS);
        take_over(KOKKOS);
    }
}

/// Points the slots at the back end's definitions, and hides those. The back end passes calls on to other tools,
/// and a tool that does so too must not come back to it.
fn take_over(slots: &Slots) {
    fill(slots, take_from_back_end);
}

fn take_from_back_end(name: &CStr) -> Option<usize> {
    let receiver = RECEIVER.get()?;
    with_objects(|objects| {
        let symbol = objects.iter().find(|object| object.contains(receiver.address()))?.definition(name)?;
        let function = symbol.address();
        // The user may name the back end itself as Kokkos's tool.
        if !name.to_bytes().starts_with(b"kokkosp_") {
            symbol.hide();
        }
        function
    })
}

/// The back end's definition of a function with which a framework starts its tool.
fn start_function(name: &CStr, found: &OnceLock<usize>) -> Option<usize> {
    HAS_STARTED.store(true, Relaxed);
    if RECEIVER.get().is_none() {
        adopt(back_end::load_likely()?);
    }
    take_from_back_end(name).inspect(|&function| _ = found.set(function));
    found.get().copied()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_init_library(order: c_int, version: u64, devices: u32, info: *const c_void) {
    type Start = unsafe extern "C" fn(c_int, u64, u32, *const c_void);
    static FOUND: OnceLock<usize> = OnceLock::new();
    if let Some(start) = start_function(c"kokkosp_init_library", &FOUND) {
        // SAFETY: the back end's function has this one's type.
        unsafe { std::mem::transmute::<usize, Start>(start)(order, version, devices, info) };
    }
}

/// Called by `librankscope-perfstubs`, before PerfStubs makes any timer.
#[unsafe(no_mangle)]
extern "C" fn rankscope_perfstubs_v1() {
    static FOUND: OnceLock<usize> = OnceLock::new();
    if let Some(start) = start_function(c"rankscope_perfstubs_v1", &FOUND) {
        SERVES_PERFSTUBS.store(true, Relaxed);
        take_over(PERFSTUBS);
        // SAFETY: the back end's function has this one's type.
        unsafe { std::mem::transmute::<usize, extern "C" fn()>(start)() };
    }
}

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
