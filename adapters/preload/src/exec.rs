//! Looks at each program that a job script starts, and warns if it is an MPI program that we will not see.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rankscope_model::launcher;
use rankscope_os::executable::why_unrecorded;
use rankscope_os::run_variable::{self, Launch};
use rankscope_os::stderr::warn_for_job;

use crate::HAS_MPI;

type Strings = *const *const c_char;
/// `execv` and `execvp` ignore the third argument.
type Exec = unsafe extern "C" fn(*const c_char, Strings, Strings) -> c_int;

const NAMES: [&CStr; 3] = [c"execve", c"execv", c"execvp"];
static NEXT: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; _];

unsafe extern "C" {
    static environ: Strings;
}

/// Done beforehand, because a signal handler may call these functions, and may not call `dlsym`.
pub fn find_next_definitions() {
    (0..NAMES.len()).for_each(|index| _ = next(index));
}

fn next(index: usize) -> Exec {
    if NEXT[index].load(Relaxed) == 0 {
        // SAFETY: the name is a C string.
        NEXT[index].store(unsafe { libc::dlsym(libc::RTLD_NEXT, NAMES[index].as_ptr()) }.addr(), Relaxed);
    }
    // SAFETY: the C library defines each of these functions, and comes after every preloaded library.
    unsafe { std::mem::transmute::<usize, Exec>(NEXT[index].load(Relaxed)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
    // SAFETY: these are the caller's arguments to this function.
    unsafe {
        check(path, environment, false);
        next(0)(path, arguments, environment)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: these are the caller's arguments to this function, which passes on the process's environment.
    unsafe {
        check(path, environ, false);
        next(1)(path, arguments, environ)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(file: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: these are the caller's arguments to this function, which passes on the process's environment.
    unsafe {
        check(file, environ, true);
        next(2)(file, arguments, environ)
    }
}

/// # Safety
/// `file` is null or a C string, and `environment` is null or a list of C strings that ends with null.
unsafe fn check(file: *const c_char, environment: Strings, searches_path: bool) {
    // What a rank starts is a helper.
    if HAS_MPI.load(Relaxed) || file.is_null() || !launcher::speaks() {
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
