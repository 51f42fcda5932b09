//! Loads rankscope's private copy of hwloc, for as long as it takes to read the node's topology.
//!
//! An MPI or a program may bring any version of hwloc under the same soname. The private copy has no soname and
//! binds to its own symbols, so neither copy can take the other's place. This library's imports from hwloc are
//! weak, and are bound to the copy here.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStringExt;

use rankscope_os::elf::{Object, with_objects};
use rankscope_runtime::mpi_events::own_folder;

/// The copy's path, relative to the folder of this library.
const FILE: &str = "rankscope/libhwloc.so";

/// Runs `work` while hwloc's functions can be called. If the copy cannot be loaded, `work` is not run.
pub(crate) fn with_private_hwloc(work: &mut dyn FnMut()) -> Result<(), String> {
    // Where only a static hwloc is installed, it is linked in, and there are no imports to bind.
    if !with_objects(|objects| {
        objects.iter().any(|it| it.is_own() && it.imports().any(|it| is_hwloc_symbol(it.name)))
    }) {
        work();
        return Ok(());
    }
    let path = own_folder().unwrap_or_default().join(FILE);
    let path = CString::new(path.into_os_string().into_vec()).unwrap_or_default();
    // SAFETY: the path is a C string, hwloc has no constructors, and after a failure `dlerror` returns a C string.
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
        // SAFETY: the object at this path is the copy that was installed with this library.
        unsafe { bind(own, hwloc) }.then_some(())
    });
    is_bound.inspect(|()| work());
    // SAFETY: `work` has returned, and keeps no pointer into hwloc.
    if unsafe { libc::dlclose(library) } != 0 {
        rankscope_log::debug(format_args!("cannot unload {FILE}"));
    }
    is_bound.ok_or_else(|| format!("{FILE} is not the one that rankscope was built with"))
}

fn is_hwloc_symbol(name: &CStr) -> bool {
    name.to_bytes().starts_with(b"hwloc_")
}

/// Binds the imports of this library, `own`, to `hwloc`, and turns hwloc's plug-ins off. Returns false if a
/// function is missing or a reference cannot be patched.
///
/// # Safety
/// `hwloc` is the version that this library was compiled for.
unsafe fn bind(own: &Object<'_>, hwloc: &Object<'_>) -> bool {
    let mut own_imports = own.references().filter(|reference| is_hwloc_symbol(reference.symbol.name));
    let mut getenv_imports = hwloc.references().filter(|reference| reference.symbol.name == c"getenv");
    // SAFETY: the copy is the library that this code was compiled for, and the replacement has `getenv`'s type.
    unsafe {
        own_imports.all(|reference| {
            hwloc.lookup(reference.symbol.name).is_some_and(|function| reference.bind(function))
        }) && getenv_imports.all(|reference| reference.bind(getenv_without_plugins as *const () as usize))
    }
}

/// Replaces `getenv` within the copy, so that it finds no plug-ins. They would link to the system's hwloc or the
/// program's, and they discover only devices that rankscope does not show. It also turns libxml2 off, which the wheel
/// does not bring.
///
/// # Safety
/// `name` is a C string.
unsafe extern "C" fn getenv_without_plugins(name: *const c_char) -> *const c_char {
    // SAFETY: hwloc calls this in place of `getenv`, which takes a C string.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"HWLOC_PLUGINS_PATH" => c"/dev/null".as_ptr(),
            b"HWLOC_LIBXML" => c"0".as_ptr(),
            _ => libc::getenv(name),
        }
    }
}
