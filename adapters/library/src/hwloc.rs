//! The back end's own hwloc. It is a copy that is installed with us, and is loaded only while a node is read.
//!
//! An MPI or a program may bring any version of hwloc under the same soname. The copy has no soname and binds to
//! itself, so neither can take the other's place.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStringExt;

use rankscope_os::elf::{Object, with_objects};
use rankscope_runtime::mpi_events::own_folder;

const FILE: &str = "rankscope/libhwloc.so";

/// Runs `work` while hwloc's functions can be called.
pub fn with_private_hwloc(work: &mut dyn FnMut()) -> Result<(), String> {
    // A site that has only a static hwloc gets that one linked in.
    if !with_objects(|objects| {
        objects.iter().any(|it| it.is_own() && it.imports().any(|it| is_hwlocs(it.name)))
    }) {
        work();
        return Ok(());
    }
    let path = own_folder().unwrap_or_default().join(FILE);
    let path = CString::new(path.into_os_string().into_vec()).unwrap_or_default();
    // SAFETY: the path is a C string, and a failure leaves a message. hwloc has no constructors.
    let library = unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        if library.is_null() {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into());
        }
        library
    };
    let is_bound = with_objects(|objects| {
        let (own, hwloc) =
            (objects.iter().find(|it| it.is_own())?, objects.iter().find(|it| it.path == &*path)?);
        bind(own, hwloc).then_some(())
    });
    is_bound.inspect(|()| work());
    // SAFETY: `work` has returned, and keeps nothing of hwloc's.
    unsafe { libc::dlclose(library) };
    is_bound.ok_or_else(|| format!("{FILE} is not the one that rankscope was built with"))
}

fn is_hwlocs(name: &CStr) -> bool {
    name.to_bytes().starts_with(b"hwloc_")
}

fn bind(own: &Object<'_>, hwloc: &Object<'_>) -> bool {
    let mut ours = own.references().filter(|reference| is_hwlocs(reference.symbol.name));
    let mut of_getenv = hwloc.references().filter(|reference| reference.symbol.name == c"getenv");
    // SAFETY: the copy is the library that this code was compiled for, and the replacement has `getenv`'s type.
    unsafe {
        ours.all(|reference| {
            hwloc.lookup(reference.symbol.name).is_some_and(|function| reference.bind(function))
        }) && of_getenv.all(|reference| reference.bind(getenv_without_plugins as *const () as usize))
    }
}

/// hwloc's plug-ins would link to the system's hwloc or the program's. They serve only devices that we leave out.
unsafe extern "C" fn getenv_without_plugins(name: *const c_char) -> *const c_char {
    // SAFETY: hwloc passes a C string.
    unsafe {
        if CStr::from_ptr(name) == c"HWLOC_PLUGINS_PATH" { c"/dev/null".as_ptr() } else { libc::getenv(name) }
    }
}
