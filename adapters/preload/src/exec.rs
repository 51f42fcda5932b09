//! Intercepts `exec` and `posix_spawn`, to warn when a job script starts an MPI program that will not be recorded.
//!
//! Such a program is statically linked, is set-user-ID, or has lost `LD_PRELOAD`, so rankscope cannot warn from
//! inside it. These functions may be called in a signal handler or after `vfork`, so nothing here writes to the
//! debug log.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_os::executable::why_unrecorded;
use rankscope_os::launcher::warn_for_job;
use rankscope_os::run_variable::{self, RunSettings};
use rankscope_os::signals::may_be_in_handler;
use rankscope_os::{launcher, ld_preload};

use crate::c_name::c_name;
use crate::process;

type CharPointer = *const c_char;
/// A list of C strings that ends with a null pointer, as `argv` and `environ` are.
type StringList = *const CharPointer;

unsafe extern "C" {
    static environ: StringList;
}

/// Exports each function. It calls [`check`] with the arguments after `=>`, and then the C library's definition.
macro_rules! intercept {
    ($($name:ident($($argument:ident: $type:ty),+) => $checked:tt;)+) => {
        $(mod $name {
            use super::*;

            static NEXT: AtomicUsize = AtomicUsize::new(0);

            pub(super) fn next() -> usize {
                next_definition(&NEXT, c_name!($name))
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

        /// Looks up the C library's definitions in advance. A signal handler may call them, but may not call
        /// `dlsym`.
        pub(crate) fn find_next_definitions() {
            $($name::next();)+
        }
    };
}

intercept! {
    execve(path: CharPointer, arguments: StringList, environment: StringList) => (path, environment, false);
    execv(path: CharPointer, arguments: StringList) => (path, environ, false);
    execvp(file: CharPointer, arguments: StringList) => (file, environ, true);
    execvpe(file: CharPointer, arguments: StringList, environment: StringList) => (file, environment, true);
    posix_spawn(id: usize, path: CharPointer, actions: usize, attributes: usize, arguments: StringList, environment: StringList)
        => (path, environment, false);
    posix_spawnp(id: usize, file: CharPointer, actions: usize, attributes: usize, arguments: StringList, environment: StringList)
        => (file, environment, true);
}

/// Returns the definition of `name` that this library hides. `found` caches it.
fn next_definition(found: &AtomicUsize, name: &CStr) -> usize {
    if found.load(Relaxed) == 0 {
        // SAFETY: the name is a C string.
        found.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }.addr(), Relaxed);
    }
    found.load(Relaxed)
}

/// Warns if `file` is an MPI program that will not be recorded when it starts with `environment`.
///
/// # Safety
/// `file` is null or a C string, and `environment` is null or a list of C strings that ends with null.
unsafe fn check(file: CharPointer, environment: StringList, searches_path: bool) {
    // A program that a rank starts is not part of the job. A signal handler may have interrupted `malloc`, which
    // the check calls.
    if process::has_mpi() || file.is_null() || may_be_in_handler() || !launcher::is_first_rank() {
        return;
    }
    // SAFETY: `file` is a C string. The list is read only if it is not null, and only up to its null entry.
    let (file, is_preloaded) = unsafe {
        let entries = (0..).map_while(|index| environment.as_ref().map(|_| *environment.add(index)));
        let mut entries = entries.take_while(|entry| !entry.is_null());
        let is_preloaded = entries.any(|entry| ld_preload::is_set_by(CStr::from_ptr(entry).to_bytes()));
        (Path::new(OsStr::from_bytes(CStr::from_ptr(file).to_bytes())), is_preloaded)
    };
    // The exec must take place even if the file makes the ELF reader panic. Only the warning is lost then.
    let _ = std::panic::catch_unwind(|| {
        let program = if searches_path { on_path(file)? } else { file.into() };
        let is_wanted = !RunSettings::inherited().is_disabled && !run_variable::is_outside_job();
        is_wanted.then(|| why_unrecorded(&program, is_preloaded))?.map(warn_for_job)
    });
}

/// Resolves `file` as `execvp` does.
fn on_path(file: &Path) -> Option<PathBuf> {
    if file.components().count() > 1 {
        return Some(file.into());
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(file))
        .find(|path| path.is_file())
}
