//! Interposes after the fact, for a library that is loaded once the application's MPI calls have been
//! bound, as from Python. It does what the loader would have done had we come first.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;

use object::read::ReadCache;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use crate::arguments::Word;
use crate::linker::{self, Loaded};

/// Rebinds if MPI itself comes before us, as when the hooks are linked into a library of the program's.
pub fn rebind_if_bypassed() {
    let [first, real] = [c"MPI_Send", c"PMPI_Send"].map(|name| linker::lookup(libc::RTLD_DEFAULT, name));
    // MPI defines the one as an alias of the other.
    if first == real {
        rebind_loaded_objects();
    }
}

/// Points every loaded object's references to MPI functions at our wrappers. MPI's own objects are left
/// alone, and so is any whose file cannot be read.
pub fn rebind_loaded_objects() {
    let (own, others): (Vec<_>, Vec<_>) =
        linker::loaded_objects().into_iter().partition(|object| linker::is_ours(object.base));
    let Some(own) = own.first().and_then(Loaded::open) else { return };
    for object in others.iter().filter(|object| !object.is_mpi()) {
        for (slot, name) in mpi_references(object).unwrap_or_default() {
            if let Some(wrapper) = linker::lookup(own, &name).filter(|&found| linker::is_ours(found)) {
                // SAFETY: the slot is where the loader puts this function's address.
                unsafe { overwrite(slot, wrapper) };
            }
        }
    }
}

/// The address of each slot that the object keeps for an MPI function, and that function's name.
fn mpi_references(object: &Loaded) -> Option<Vec<(Word, CString)>> {
    // The loader has no name for the program itself.
    let path = if object.path.is_empty() { c"/proc/self/exe" } else { &object.path };
    let cache = ReadCache::new(std::fs::File::open(OsStr::from_bytes(path.to_bytes())).ok()?);
    let file = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let symbols = file.dynamic_symbol_table()?;
    let reference = |(offset, relocation): (u64, object::Relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = symbols.symbol_by_index(index).ok().filter(|symbol| symbol.is_undefined())?;
        let name = symbol.name().ok().filter(|name| name.starts_with("MPI") || name.starts_with("mpi"))?;
        Some((object.base + offset as Word, CString::new(name).ok()?))
    };
    Some(file.dynamic_relocations()?.filter_map(reference).collect())
}

/// # Safety
/// `slot` is a pointer-sized entry in a loaded object's data.
unsafe fn overwrite(slot: Word, address: Word) {
    // SAFETY: as the caller promises. The page may be read-only; it stays writable, as we cannot know that
    // it was not so before.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as Word;
        if libc::mprotect((slot / page * page) as *mut _, page, libc::PROT_READ | libc::PROT_WRITE) == 0 {
            (slot as *mut Word).write_volatile(address);
        }
    }
}
