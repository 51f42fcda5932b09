//! The load hook: a callback for each library that the process loads, made before that library's constructors run.
//!
//! The C runtime gives every program and library an `_init` function, which the loader calls once the library and
//! its dependencies are relocated. `_init` calls `__gmon_start__` if any object defines it, which is how gprof
//! starts. Defining that symbol changes nothing about how libraries are found, whereas intercepting `dlopen` would
//! take the caller's run path out of the search.

use std::sync::atomic::{AtomicBool, Ordering};

/// Defines `__gmon_start__` to call `$handler`, a `fn(usize)`, with an address in the new object.
#[macro_export]
macro_rules! export_load_hook {
    ($handler:path) => {
        const _: () = {
            extern "C" fn body(caller: usize) {
                $crate::load_hook::run(|| $handler(caller));
            }

            // SAFETY: this passes the return address as the only argument, and leaves the stack as it is.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn __gmon_start__() {
                cfg_select! {
                    target_arch = "x86_64" => std::arch::naked_asm!("mov rdi, [rsp]", "jmp {}", sym body),
                    _ => std::arch::naked_asm!("mov x0, x30", "b {}", sym body),
                }
            }
        };
    };
}

/// Runs `handler` inside a load hook, constructor or destructor. It preserves `errno`, and stops any panic.
///
/// A nested call, made because the handler has itself loaded a library, does nothing. The loader's lock keeps other
/// threads out.
pub fn run(handler: impl FnOnce()) {
    static IS_RUNNING: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" {
        static environ: *const *const std::ffi::c_char;
    }
    // `environ` is null until the C library's constructor has run. A library that does not depend on the C library
    // can be initialised before that, and the handlers need the environment.
    // SAFETY: the C library defines `environ` as a pointer, and it is only compared with null.
    if unsafe { environ.is_null() } || IS_RUNNING.swap(true, Ordering::Acquire) {
        return;
    }
    // SAFETY: the pointer is to this thread's `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(handler)).is_err() {
            rankscope_log::debug("a handler for the loading or unloading of a library panicked");
        }
        *libc::__errno_location() = errno;
    }
    IS_RUNNING.store(false, Ordering::Release);
}
