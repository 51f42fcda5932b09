//! Turns an address in this process into a module (the program or a library) and an offset in it.
//!
//! That pair means the same on every rank and after the run, so call sites are recorded in this form.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rankscope_log::OrLog;
use rankscope_model::call_site::CodeAddress;
use rankscope_os::memory_map;

/// Returns the module that holds `address` and the offset in it, or the default value if no module does.
///
/// It reads no module's file. It also avoids `dladdr`, which waits for the dynamic loader's lock: the application
/// holds that lock while it calls MPI from a library's constructor.
pub fn locate(address: usize) -> CodeAddress {
    type Search = (u64, Option<(PathBuf, u64)>);
    unsafe extern "C" fn look(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: `dl_iterate_phdr` passes a live record with `dlpi_phnum` headers and a C string, and `search` is
        // the `Search` that `locate` gave it.
        let (info, (address, found), headers, name) = unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (&*info, &mut *search.cast::<Search>(), headers, CStr::from_ptr((*info).dlpi_name))
        };
        let offset = address.wrapping_sub(info.dlpi_addr);
        let holds = |part: &libc::Elf64_Phdr| {
            part.p_type == libc::PT_LOAD && offset.wrapping_sub(part.p_vaddr) < part.p_memsz
        };
        *found = headers.iter().any(holds).then(|| (OsStr::from_bytes(name.to_bytes()).into(), offset));
        found.is_some().into()
    }
    let mut search: Search = (address as u64, None);
    // SAFETY: `look` casts the pointer to a `Search`, and `search` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    let Some((path, offset)) = search.1 else { return CodeAddress::default() };
    // The loader has no name for the program itself.
    let path = match path {
        _ if path.as_os_str().is_empty() => std::env::current_exe().or_log("find the program's file"),
        _ if path.is_absolute() => Some(path),
        _ => mapped_file(address),
    };
    CodeAddress { module: path.unwrap_or_default().to_string_lossy().into(), offset }
}

/// Returns the file that is mapped at `address`. The dynamic loader keeps a relative path as it was given, and the
/// program may have changed its working directory since.
fn mapped_file(address: usize) -> Option<PathBuf> {
    let mappings = memory_map::mappings().or_log("read /proc/self/maps")?;
    mappings.into_iter().find(|mapping| mapping.addresses.contains(&address))?.path.map(PathBuf::from)
}
