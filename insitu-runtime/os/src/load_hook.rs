//! Learns of each library that the process loads, before that library's constructors run.
//!
//! The C runtime gives every program and library an `_init` function, which the loader calls once the library
//! and all that came with it are relocated. It calls `__gmon_start__` if any object defines that, as gprof's
//! start-up code does. Defining it changes nothing about how libraries are found, whereas a wrapper round
//! `dlopen` would take the caller's run path out of the search.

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

/// Runs `handler`, unless it is running already and has loaded a library itself. The loader's lock keeps other
/// threads out. `errno` keeps its value, and a panic stops here.
pub fn run(handler: impl FnOnce()) {
    static IS_RUNNING: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" {
        static environ: *const *const std::ffi::c_char;
    }
    // SAFETY: the C library defines the variable. It is null until that library's own constructor has run,
    // which a library that does not depend on it may precede.
    if unsafe { environ.is_null() } || IS_RUNNING.swap(true, Ordering::Acquire) {
        return;
    }
    // SAFETY: the pointer is to this thread's `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        // The panic hook has reported the panic, and the program must go on.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(handler));
        *libc::__errno_location() = errno;
    }
    IS_RUNNING.store(false, Ordering::Release);
}
