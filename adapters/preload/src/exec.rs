//! Looks at each program that a job script starts, and warns if it is an MPI program that we will not see.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_os::executable::why_unrecorded;
use rankscope_os::launcher;
use rankscope_os::launcher::warn_for_job;
use rankscope_os::run_variable::{self, Launch};
use rankscope_os::signals::may_be_in_handler;

use crate::HAS_MPI;

type Text = *const c_char;
type Texts = *const Text;

unsafe extern "C" {
    static environ: Texts;
}

/// Exports each function as a call of `check` with these arguments, and then of the next definition.
macro_rules! intercept {
    ($($name:ident($($argument:ident: $type:ty),+) => $checked:tt;)+) => {
        $(mod $name {
            use super::*;

            static NEXT: AtomicUsize = AtomicUsize::new(0);

            pub fn next() -> usize {
                next_definition(&NEXT, concat!(stringify!($name), "\0"))
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),+) -> c_int {
                // SAFETY: the C library defines the function with this type, and these are its caller's arguments.
                unsafe {
                    check $checked;
                    std::mem::transmute::<usize, unsafe extern "C" fn($($type),+) -> c_int>(next())($($argument),+)
                }
            }
        })+

        /// Done beforehand, because a signal handler may call these functions, and may not call `dlsym`.
        pub fn find_next_definitions() {
            $($name::next();)+
        }
    };
}

intercept! {
    execve(path: Text, arguments: Texts, environment: Texts) => (path, environment, false);
    execv(path: Text, arguments: Texts) => (path, environ, false);
    execvp(file: Text, arguments: Texts) => (file, environ, true);
    execvpe(file: Text, arguments: Texts, environment: Texts) => (file, environment, true);
    posix_spawn(id: usize, path: Text, actions: usize, attributes: usize, arguments: Texts, environment: Texts)
        => (path, environment, false);
    posix_spawnp(id: usize, file: Text, actions: usize, attributes: usize, arguments: Texts, environment: Texts)
        => (file, environment, true);
}

/// `name` ends with a null byte.
fn next_definition(found: &AtomicUsize, name: &str) -> usize {
    if found.load(Relaxed) == 0 {
        // SAFETY: the name is a C string.
        found.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) }.addr(), Relaxed);
    }
    found.load(Relaxed)
}

/// # Safety
/// `file` is null or a C string, and `environment` is null or a list of C strings that ends with null.
unsafe fn check(file: Text, environment: Texts, searches_path: bool) {
    // What a rank starts is a helper. A handler may have interrupted `malloc`, which the check calls.
    if HAS_MPI.load(Relaxed) || file.is_null() || may_be_in_handler() || !launcher::speaks() {
        return;
    }
    // SAFETY: the caller vouches for both.
    let (file, is_preloaded) = unsafe {
        let entries = (0..).map_while(|index| environment.as_ref().map(|_| *environment.add(index)));
        let mut variables =
            entries.take_while(|entry| !entry.is_null()).map(|entry| CStr::from_ptr(entry).to_string_lossy());
        let is_preloaded = variables.any(|it| it.starts_with("LD_PRELOAD=") && it.contains("librankscope"));
        (Path::new(OsStr::from_bytes(CStr::from_ptr(file).to_bytes())), is_preloaded)
    };
    // The exec must take place even if the file trips the ELF reader.
    let _ = std::panic::catch_unwind(|| {
        let program = if searches_path { on_path(file)? } else { file.into() };
        let is_wanted = !Launch::inherited().is_disabled && !run_variable::is_helper();
        is_wanted.then(|| why_unrecorded(&program, is_preloaded))?.map(warn_for_job)
    });
}

fn on_path(file: &Path) -> Option<PathBuf> {
    if file.components().count() > 1 {
        return Some(file.into());
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(file))
        .find(|path| path.is_file())
}
