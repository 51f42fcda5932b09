//! Kokkos Tools: kernels, regions, fences and copies as tasks, and memory and copied bytes as metrics.

use std::ffi::{CStr, c_char, c_int, c_void};

use rankscope_config::frameworks::Framework;
use rankscope_runtime::framework::{self, Label, PthreadLocal};
use rankscope_runtime::task::{self, Handle};

use super::{OPTIONS, is_on};
use crate::hooks::text;

/// The version of the interface from which a tool can decline fences, that of Kokkos 3.4.
const FENCES_ARE_OPTIONAL: u64 = 20_210_225;
/// Serial, OpenMP and Threads, by the top byte of a device's id. Their kernels end before the launch returns.
const SYNCHRONOUS: [u32; 3] = [0, 1, 6];

/// Kokkos ends these without naming them.
static REGIONS: PthreadLocal<Vec<Handle>> = PthreadLocal::new();
static COPIES: PthreadLocal<Vec<Handle>> = PthreadLocal::new();

/// `Kokkos_Profiling_SpaceHandle`.
#[repr(C)]
struct Space([u8; 64]);

impl Space {
    fn name(&self) -> impl std::fmt::Display {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

fn is_recording() -> bool {
    task::is_recording() && is_on(Framework::Kokkos)
}

fn begin(name: &str) -> Handle {
    if is_recording() { framework::begin(Label(&name.into())) } else { 0 }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_init_library(_order: c_int, version: u64, _devices: u32, _: *const c_void) {
    let times = if OPTIONS.kokkos_fences || version < FENCES_ARE_OPTIONAL {
        "fenced: each kernel is timed to its end"
    } else {
        "host time: with no fences, a kernel on a GPU is timed only for its launch"
    };
    if is_on(Framework::Kokkos) {
        framework::metadata("Kokkos times".into(), times.into());
    }
}

/// The settings start with `requires_global_fencing`.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_count: u32, requires_fences: &mut bool) {
    *requires_fences = is_on(Framework::Kokkos) && OPTIONS.kokkos_fences;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_declare_metadata(key: *const c_char, value: *const c_char) {
    // SAFETY: C strings. Kokkos declares dozens of its own build macros, which would bury the program's.
    unsafe {
        if is_on(Framework::Kokkos)
            && !key.is_null()
            && !CStr::from_ptr(key).to_bytes().starts_with(b"KOKKOS_")
        {
            framework::metadata(text(key), text(value));
        }
    }
}

/// # Safety
/// `name` is null or a C string.
unsafe fn begin_kernel(name: *const c_char, device: u32) -> Handle {
    if !is_recording() || name.is_null() {
        0
    } else if OPTIONS.kokkos_fences || SYNCHRONOUS.contains(&(device >> 24)) {
        // SAFETY: as the caller promises.
        framework::begin(Label(&unsafe { text(name) }))
    } else {
        // SAFETY: as the caller promises.
        begin(&format!("{} (host time)", unsafe { CStr::from_ptr(name) }.to_string_lossy()))
    }
}

macro_rules! kernels {
    ($($begin:ident, $end:ident;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(name: *const c_char, device: u32, kernel: *mut u64) {
            // SAFETY: Kokkos passes a C string, and a place for what it will pass to the end.
            unsafe { kernel.write(begin_kernel(name, device).into()) };
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(kernel: u64) {
            framework::end(kernel as Handle);
        }
    )+};
}
kernels! {
    kokkosp_begin_parallel_for, kokkosp_end_parallel_for;
    kokkosp_begin_parallel_reduce, kokkosp_end_parallel_reduce;
    kokkosp_begin_parallel_scan, kokkosp_end_parallel_scan;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_begin_fence(_reason: *const c_char, _device: u32, fence: *mut u64) {
    // SAFETY: Kokkos passes a place for what it will pass to the end.
    unsafe { fence.write(begin("Kokkos::fence").into()) };
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_fence(fence: u64) {
    framework::end(fence as Handle);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: a C string.
    let begin = || if is_recording() { framework::begin(Label(&unsafe { text(name) })) } else { 0 };
    REGIONS.with(|open| open.push(begin()));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    framework::end(REGIONS.with(Vec::pop).flatten().unwrap_or(0));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_begin_deep_copy(
    to: Space,
    _to_label: *const c_char,
    _to_address: *const c_void,
    from: Space,
    _from_label: *const c_char,
    _from_address: *const c_void,
    bytes: u64,
) {
    if is_recording() {
        framework::count_bytes(format!("Kokkos copies from {} to {}", from.name(), to.name()), bytes);
    }
    COPIES.with(|open| open.push(begin("Kokkos::deep_copy")));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_deep_copy() {
    framework::end(COPIES.with(Vec::pop).flatten().unwrap_or(0));
}

fn change_memory(space: &Space, bytes: i64) {
    if is_on(Framework::Kokkos) {
        framework::change_level(format!("Kokkos memory in {}", space.name()), bytes);
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_allocate_data(space: Space, _label: *const c_char, _: *const c_void, bytes: u64) {
    change_memory(&space, bytes as i64);
    if is_recording() {
        framework::count_bytes(format!("Kokkos allocations in {}", space.name()), bytes);
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_deallocate_data(space: Space, _label: *const c_char, _: *const c_void, bytes: u64) {
    change_memory(&space, (bytes as i64).wrapping_neg());
}
