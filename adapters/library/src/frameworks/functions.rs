//! The functions of a program built with `-finstrument-functions`, as tasks.

use std::ffi::c_void;
use std::sync::LazyLock;

use rankscope_config::frameworks::Framework;
use rankscope_runtime::framework::{self, Origin};
use rankscope_runtime::task::{self, Handle};

use super::{code, is_on, next};

type Hook = unsafe extern "C" fn(function: *const c_void, call_site: *const c_void);

/// Another tool's, or else the C library's, which do nothing.
pub static NEXT: LazyLock<[Option<Hook>; 2]> = LazyLock::new(|| {
    // SAFETY: the compilers give both this type.
    [c"__cyg_profile_func_enter", c"__cyg_profile_func_exit"].map(|symbol| unsafe { next(symbol) })
});

/// A function that is left out takes none of the room for names.
fn register(address: usize) -> Handle {
    if !is_on(Framework::Functions) {
        return 0;
    }
    let name = framework::function_at(address);
    // The inline hooks of our header are instrumented along with the program.
    let is_ours = name.starts_with("rankscope_") || name.starts_with("rankscope::");
    if !is_ours && framework::is_wanted(&name) { framework::register(&name, Origin::Function) } else { 0 }
}

#[inline(always)]
fn record(function: *const c_void, hook: fn(Handle)) {
    if task::is_recording() {
        framework::unless_interrupting(|| match code::handle(function, register) {
            0 => {}
            handle => hook(handle),
        });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cyg_profile_func_enter(function: *const c_void, call_site: *const c_void) {
    if let Some(next) = NEXT[0] {
        // SAFETY: it is called as it would have been without us.
        unsafe { next(function, call_site) };
    }
    record(function, |handle| _ = framework::begin(handle));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cyg_profile_func_exit(function: *const c_void, call_site: *const c_void) {
    record(function, framework::end);
    if let Some(next) = NEXT[1] {
        // SAFETY: it is called as it would have been without us.
        unsafe { next(function, call_site) };
    }
}
