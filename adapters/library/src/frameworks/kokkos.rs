//! Implements the Kokkos Tools interface. Kernels, regions, fences and deep copies are recorded as tasks, and
//! allocated and copied bytes as metrics.
//!
//! Kokkos finds each `kokkosp_*` function by name, and passes every label as a C string. The task handle 0 means
//! that nothing was begun.
//!
//! A *task* is a named, timed region of the program, and its *handle* is the number of its name.

use std::ffi::{CStr, c_char, c_int, c_void};

use rankscope_config::frameworks::Framework;
use rankscope_runtime::framework::{self, Label, PthreadLocal};
use rankscope_runtime::task::{self, Handle};

use super::setup::{OPTIONS, is_enabled};
use crate::hooks::text;

/// The first version of the interface in which a tool can decline the fence after each kernel. It came with Kokkos
/// 3.4.
const FENCES_ARE_OPTIONAL: u64 = 20_210_225;
/// The device types Serial, OpenMP and Threads, as they appear in the top byte of a device's ID. Their kernels have
/// ended when the launch returns.
const SYNCHRONOUS_DEVICES: [u32; 3] = [0, 1, 6];

/// This thread's open regions. Kokkos ends a region without naming it.
static REGIONS: PthreadLocal<Vec<Handle>> = PthreadLocal::new();
/// This thread's open deep copies, which also end without a name.
static COPIES: PthreadLocal<Vec<Handle>> = PthreadLocal::new();

/// A `Kokkos_Profiling_SpaceHandle`: the null-terminated name of a memory space, such as `Host` or `Cuda`.
#[repr(C)]
struct MemorySpace([u8; 64]);

impl MemorySpace {
    fn name(&self) -> impl std::fmt::Display {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

fn is_recording() -> bool {
    task::is_recording() && is_enabled(Framework::Kokkos)
}

fn begin(name: &str) -> Handle {
    if is_recording() { framework::begin(Label(&name.into())) } else { 0 }
}

/// Notes in the run's metadata how kernel times are to be read.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_init_library(_order: c_int, version: u64, _devices: u32, _: *const c_void) {
    let times = if OPTIONS.kokkos_fences || version < FENCES_ARE_OPTIONAL {
        "fenced: each kernel is timed to its end"
    } else {
        "host time: with no fences, a kernel on a GPU is timed only for its launch"
    };
    if is_enabled(Framework::Kokkos) {
        framework::metadata("Kokkos times".into(), times.into());
    }
}

/// The second argument is Kokkos's struct of settings, whose first field is `requires_global_fencing`.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_count: u32, requires_fences: &mut bool) {
    *requires_fences = is_enabled(Framework::Kokkos) && OPTIONS.kokkos_fences;
}

/// Records Kokkos's metadata, except for its dozens of build macros, which would far outnumber the program's own
/// entries.
#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_declare_metadata(key: *const c_char, value: *const c_char) {
    // SAFETY: Kokkos passes C strings, and `key` is checked for null before it is read.
    unsafe {
        if is_enabled(Framework::Kokkos)
            && !key.is_null()
            && !CStr::from_ptr(key).to_bytes().starts_with(b"KOKKOS_")
        {
            framework::metadata(text(key), text(value));
        }
    }
}

/// Begins a kernel's task. A kernel that may still be running when its launch returns is labelled `(host time)`.
///
/// # Safety
/// `name` is null or a C string.
unsafe fn begin_kernel(name: *const c_char, device: u32) -> Handle {
    if !is_recording() || name.is_null() {
        0
    } else if OPTIONS.kokkos_fences || SYNCHRONOUS_DEVICES.contains(&(device >> 24)) {
        // SAFETY: `name` is not null here, so it is a C string.
        framework::begin(Label(&unsafe { text(name) }))
    } else {
        // SAFETY: `name` is not null here, so it is a C string.
        begin(&format!("{} (host time)", unsafe { CStr::from_ptr(name) }.to_string_lossy()))
    }
}

/// Exports the begin and end functions for each kind of kernel. Kokkos keeps the task's handle between the two.
macro_rules! kernels {
    ($($begin:ident, $end:ident;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(name: *const c_char, device: u32, kernel: *mut u64) {
            // SAFETY: Kokkos passes a C string, and a pointer to the ID that it will later pass to the end
            // function.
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
    // SAFETY: Kokkos passes a pointer to the ID that it will later pass to `kokkosp_end_fence`.
    unsafe { fence.write(begin("Kokkos::fence").into()) };
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_fence(fence: u64) {
    framework::end(fence as Handle);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: Kokkos passes the region's name as a C string.
    let begin = || if is_recording() { framework::begin(Label(&unsafe { text(name) })) } else { 0 };
    REGIONS.with(|open| open.push(begin()));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    framework::end(REGIONS.with(Vec::pop).flatten().unwrap_or(0));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_begin_deep_copy(
    to: MemorySpace,
    _to_label: *const c_char,
    _to_address: *const c_void,
    from: MemorySpace,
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

/// Adds `bytes` to the memory in use. It counts outside a recording too, so that the amount includes earlier
/// allocations.
fn change_memory(space: &MemorySpace, bytes: i64) {
    if is_enabled(Framework::Kokkos) {
        framework::change_level(format!("Kokkos memory in {}", space.name()), bytes);
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_allocate_data(space: MemorySpace, _label: *const c_char, _: *const c_void, bytes: u64) {
    change_memory(&space, bytes as i64);
    if is_recording() {
        framework::count_bytes(format!("Kokkos allocations in {}", space.name()), bytes);
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_deallocate_data(
    space: MemorySpace,
    _label: *const c_char,
    _: *const c_void,
    bytes: u64,
) {
    change_memory(&space, (bytes as i64).wrapping_neg());
}
