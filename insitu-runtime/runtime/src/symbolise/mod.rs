//! From an address in this process to a function, a file and a line. None of it is for a hot path.

mod demangle;
mod module;

use std::collections::HashMap;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rankscope_model::call_site::{CodeAddress, SourceLocation};

use self::module::Module;

/// The module that holds `address`, and the offset in it. The module is not read.
pub fn locate(address: usize) -> CodeAddress {
    type Search = (u64, Option<(PathBuf, u64)>);
    unsafe extern "C" fn look(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live record, with its headers and a C string, and our own pointer.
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
    // SAFETY: `look` takes this type of pointer.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    let Some((path, offset)) = search.1 else { return CodeAddress::default() };
    // The loader has no name for the program itself.
    let path = match path {
        _ if path.as_os_str().is_empty() => std::env::current_exe().ok(),
        _ if path.is_absolute() => Some(path),
        _ => mapped_file(address),
    };
    CodeAddress { module: path.unwrap_or_default().to_string_lossy().into(), offset }
}

/// The file that is mapped at `address`. The loader keeps a relative path as it was given, and the program may
/// have changed its folder since.
fn mapped_file(address: usize) -> Option<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then(|| Some(line[line.find('/')?..].into()))?
    })
}

/// Where a relative call that ends this code leads, from its start. Other bytes give the same only by rare chance.
fn callee(code: &[u8]) -> Option<i64> {
    let word = i64::from(i32::from_le_bytes(*code.last_chunk()?));
    Some(code.len() as i64 + if cfg!(target_arch = "aarch64") { (word << 38 >> 36) - 4 } else { word })
}

/// Keeps the modules that it has read, until it is dropped.
#[derive(Default)]
pub struct Symboliser(HashMap<String, Option<Module>>);

impl Symboliser {
    /// The functions that a call returns into at this address: those that were inlined first, each with its
    /// line where there is debug information. Empty if the module tells nothing.
    pub fn callers(&mut self, address: &CodeAddress) -> Vec<SourceLocation> {
        // The call itself lies before its return address.
        let frames = self.module(address).map(|module| module.frames(address.offset.saturating_sub(1)));
        frames
            .into_iter()
            .flatten()
            .map(|frame| SourceLocation { address: address.clone(), ..frame })
            .collect()
    }

    /// The function whose code holds this address, by the symbol table alone.
    pub fn function(&mut self, address: &CodeAddress) -> Option<String> {
        self.module(address)?.symbol(address.offset)
    }

    /// The function that a call returns into, and which of its calls to the same callee that is, from 1.
    pub fn numbered_call(&mut self, address: &CodeAddress) -> Option<(String, usize)> {
        let (module, inside) = (self.module(address)?, address.offset.checked_sub(1)?);
        let code = module.code_through(inside)?;
        let calls = (0..=code.len()).filter(|&end| callee(&code[..end]) == callee(code));
        Some((module.symbol(inside)?, calls.count()))
    }

    fn module(&mut self, CodeAddress { module, .. }: &CodeAddress) -> Option<&Module> {
        self.0.entry(module.clone()).or_insert_with(|| Module::open(module)).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_of_ours_and_one_of_the_c_librarys_are_named() {
        let mut symboliser = Symboliser::default();
        let own = locate(locate as *const () as usize);
        assert_eq!(symboliser.function(&own).unwrap(), "rankscope_runtime::symbolise::locate");
        // SAFETY: the name is a C string.
        let theirs = locate(unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"qsort_r".as_ptr()) } as usize + 5);
        assert_eq!(symboliser.callers(&theirs)[0].function, "qsort_r");
        assert_eq!(symboliser.callers(&locate(8)), []);
    }
}
