//! Records each function of a program that was built with `-finstrument-functions` as a task.
//!
//! The compiler inserts a call of `__cyg_profile_func_enter` at the start of every function, and one of
//! `__cyg_profile_func_exit` at its end.
//!
//! A *task* is a named, timed region of the program, and its *handle* is the number of its name.

use std::ffi::c_void;
use std::sync::LazyLock;

use rankscope_config::frameworks::Framework;
use rankscope_runtime::framework::{self, Origin};
use rankscope_runtime::task::{self, Handle};

use super::address_tasks;
use super::setup::{is_enabled, next_tool};

type Hook = unsafe extern "C" fn(function: *const c_void, call_site: *const c_void);

/// The enter function and the exit function, in that order, that this library's definitions hide. They are another
/// tool's, or else the C library's, which do nothing.
pub(super) static NEXT: LazyLock<[Option<Hook>; 2]> = LazyLock::new(|| {
    // SAFETY: GCC and Clang give both functions this type.
    [c"__cyg_profile_func_enter", c"__cyg_profile_func_exit"].map(|symbol| unsafe { next_tool(symbol) })
});

/// Registers the function at `address` as a task, or returns 0 if it is not to be recorded. A function that is
/// filtered out does not count towards the limit on names.
fn register(address: usize) -> Handle {
    if !is_enabled(Framework::Functions) {
        return 0;
    }
    let name = framework::function_at(address);
    // The inline functions of rankscope.h are instrumented along with the program.
    let is_ours = name.starts_with("rankscope_") || name.starts_with("rankscope::");
    if !is_ours && framework::is_wanted(&name) { framework::register(&name, Origin::Function) } else { 0 }
}

/// Passes the function's task to `hook`, unless the function is a signal handler that has interrupted rankscope.
#[inline(always)]
fn record(function: *const c_void, hook: fn(Handle)) {
    if task::is_recording() {
        framework::unless_interrupting(|| match address_tasks::handle(function, register) {
            0 => {}
            handle => hook(handle),
        });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cyg_profile_func_enter(function: *const c_void, call_site: *const c_void) {
    if let Some(next) = NEXT[0] {
        // SAFETY: the compiler's arguments go on to the function that would otherwise have received them.
        unsafe { next(function, call_site) };
    }
    record(function, |handle| _ = framework::begin(handle));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cyg_profile_func_exit(function: *const c_void, call_site: *const c_void) {
    record(function, framework::end);
    if let Some(next) = NEXT[1] {
        // SAFETY: the compiler's arguments go on to the function that would otherwise have received them.
        unsafe { next(function, call_site) };
    }
}
