//! Takes NVTX's ranges from the preloaded library, which implements NVTX's tool interface.
//!
//! A domain is given by its name, at an address that stays the same, and is null for the default domain.

use std::ffi::c_char;

use rankscope_runtime::framework::ranges::{self, Source};

/// # Safety
/// Each argument is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_nvtx_push_v1(domain: *const c_char, name: *const c_char) {
    // SAFETY: the conditions are this function's own.
    unsafe { ranges::push(Source::Nvtx, domain, name) };
}

#[unsafe(no_mangle)]
extern "C" fn rankscope_nvtx_pop_v1(domain: *const c_char) {
    ranges::pop(Source::Nvtx, domain);
}

/// # Safety
/// Each argument is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_nvtx_start_v1(domain: *const c_char, name: *const c_char) -> u64 {
    // SAFETY: the conditions are this function's own.
    unsafe { ranges::start(Source::Nvtx, domain, name) }
}

#[unsafe(no_mangle)]
extern "C" fn rankscope_nvtx_end_v1(id: u64) {
    ranges::end(id);
}
