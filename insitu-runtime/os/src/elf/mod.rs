//! Lists the ELF objects (the program and its shared libraries) that are loaded in this process.
//!
//! Everything is read from memory. The files are never opened, because a file may have been replaced since it was
//! loaded. `symbols` reads an object's dynamic symbols and relocations, and `patch` changes them. `unwinding` finds its unwind tables.

mod patch;
mod symbols;
mod unwinding;

use std::ffi::{CStr, c_int, c_void};

use libc::{Elf64_Phdr, dl_phdr_info};

pub use self::symbols::{Reference, Symbol};
pub use self::unwinding::{LockedList, with_locked_list};
use crate::ld_preload;

/// An ELF note that marks each program or library with rankscope's code in it.
#[used]
#[unsafe(link_section = ".note.rankscope")]
static NOTE: Note = Note { name_bytes: 10, content_bytes: 0, kind: 1, name: *b"rankscope\0\0\0" };

/// The layout of an ELF note that has a name and no content. The name is padded to a multiple of four bytes.
#[repr(C)]
struct Note {
    name_bytes: u32,
    content_bytes: u32,
    kind: u32,
    name: [u8; 12],
}

/// The program or one of its shared libraries, which stays loaded for `'a`.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    /// The path that the loader opened, which may be relative. It is empty for the program.
    pub path: &'a CStr,
    /// The load bias: the loader has added it to every address in the file.
    base: usize,
    /// The program headers.
    segments: &'a [Elf64_Phdr],
    /// The entries of the dynamic section, each a tag and a value.
    dynamic: &'a [[u64; 2]],
}

/// Runs `work` on the loaded objects. They are listed in load order, with the program first.
///
/// The loader's list is locked meanwhile, so no library is loaded or unloaded. `work` must not call `dlopen`,
/// `dlsym` or `dladdr`: another thread may hold the lock that those take while it waits for the list.
pub fn with_objects<T>(work: impl FnOnce(&[Object<'_>]) -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    loop {
        let loads = load_count();
        // glibc lists a library before it has relocated it, and `dladdr` waits for any `dlopen` in progress. If yet
        // another load begins before the list is locked, the count differs and the loop tries again.
        // SAFETY: `Dl_info` holds only pointers, for which zero is valid, and `dladdr` accepts any address.
        unsafe { libc::dladdr((&raw const NOTE).cast(), &mut std::mem::zeroed()) };
        for_each_header(|first| {
            if first.dlpi_adds == loads {
                let mut objects = Vec::new();
                for_each_header(|info| {
                    // SAFETY: the outer `dl_iterate_phdr` keeps the list locked until `work` has returned.
                    objects.push(unsafe { Object::new(info) });
                    true
                });
                // A panic must not unwind through glibc, so it is carried out of the callback and resumed there.
                result = work
                    .take()
                    .map(|work| std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&objects))));
            }
            false
        });
        if let Some(result) = result {
            return result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    }
}

/// Returns how many objects the process has loaded so far, including those that it has unloaded again.
pub fn load_count() -> u64 {
    let mut loads = 0;
    for_each_header(|info| {
        loads = info.dlpi_adds;
        false
    });
    loads
}

/// Calls `visit` for each object until it returns false. Calls may nest, because glibc's lock is recursive.
fn for_each_header<F: FnMut(&dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn callback<F: FnMut(&dl_phdr_info) -> bool>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a live record, and the pointer to `visit` that it was given below.
        c_int::from(!unsafe { (*visit.cast::<F>())(&*info) })
    }
    // SAFETY: `callback::<F>` takes a pointer to an `F`.
    unsafe { libc::dl_iterate_phdr(Some(callback::<F>), (&raw mut visit).cast()) };
}

impl<'a> Object<'a> {
    /// # Safety
    /// `info` comes from `dl_iterate_phdr`, and the object that it describes stays loaded for `'a`.
    unsafe fn new(info: &dl_phdr_info) -> Self {
        let base = info.dlpi_addr as usize;
        // SAFETY: the loader's record points to a C string and to the program headers, and the dynamic
        // section is mapped where its header says.
        unsafe {
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let header = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC);
            let dynamic: &[[u64; 2]] = header.map_or(&[], |header| {
                let start = base.wrapping_add(header.p_vaddr as usize);
                std::slice::from_raw_parts(start as *const _, header.p_memsz as usize / 16)
            });
            let used = dynamic.iter().take_while(|[tag, _]| *tag != 0).count();
            Self { path: CStr::from_ptr(info.dlpi_name), base, segments, dynamic: &dynamic[..used] }
        }
    }

    /// Returns whether this is the executable rather than a library.
    pub fn is_program(&self) -> bool {
        self.path.is_empty()
    }

    /// Returns the file's name for use in a message, or `the program` for the executable.
    pub fn name(&self) -> std::borrow::Cow<'a, str> {
        let file = self.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if self.is_program() { "the program".into() } else { String::from_utf8_lossy(file) }
    }

    /// Returns whether `address` lies in one of the object's loaded segments.
    pub fn contains(&self, address: usize) -> bool {
        self.segment_at(libc::PT_LOAD, address).is_some()
    }

    /// Returns whether this very copy of rankscope's code is linked into the object.
    pub fn is_own(&self) -> bool {
        self.contains((&raw const NOTE).addr())
    }

    /// Returns whether any copy of rankscope's code is linked into the object. A process can hold several: the
    /// preloaded library, the library with the MPI wrappers, and a Rust program's built-in copy.
    pub fn has_rankscope(&self) -> bool {
        self.segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE).any(|notes| {
            let start = self.base.wrapping_add(notes.p_vaddr as usize);
            // SAFETY: the closure runs only if the notes start in a loaded segment, and their header gives their
            // size.
            let bytes = self
                .contains(start)
                .then(|| unsafe { std::slice::from_raw_parts(start as *const u8, notes.p_filesz as usize) });
            bytes.is_some_and(|bytes| bytes.windows(NOTE.name.len()).any(|part| part == NOTE.name))
        })
    }

    /// Finds the segment of type `kind`, a `PT_*` constant, that holds `address`.
    fn segment_at(&self, kind: u32, address: usize) -> Option<&'a Elf64_Phdr> {
        let offset = address.wrapping_sub(self.base) as u64;
        let holds = |segment: &&Elf64_Phdr| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz;
        self.segments.iter().filter(|segment| segment.p_type == kind).find(holds)
    }

    /// Returns the values of the dynamic section's entries that have this `DT_*` tag.
    fn dynamic_values(&self, tag: i64) -> impl Iterator<Item = usize> + use<'a> {
        self.dynamic
            .iter()
            .filter(move |&&[entry_tag, _]| entry_tag.cast_signed() == tag)
            .map(|&[_, value]| value as usize)
    }

    /// Returns the address of the table that a `DT_*` tag points to. glibc adds the load bias to such entries,
    /// except in a read-only dynamic section, so both forms are tried.
    fn table_address(&self, tag: i64) -> Option<usize> {
        let entry = self.dynamic_values(tag).next()?;
        [entry, self.base.wrapping_add(entry)].into_iter().find(|&address| self.contains(address))
    }
}

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.segments, other.segments)
    }
}

/// Finds the definition of `name` that a definition of rankscope's hides, as `RTLD_NEXT` would. It is the first one
/// in a library that was loaded after rankscope's first library and is not itself rankscope's.
pub fn next_definition(objects: &[Object<'_>], name: &CStr) -> Option<usize> {
    let later = objects.iter().skip_while(|object| object.is_program() || !object.has_rankscope());
    let is_ours =
        |object: &Object<'_>| object.has_rankscope() || object.name().starts_with(ld_preload::ANY_LIBRARY);
    later.filter(|object| !is_ours(object)).find_map(|object| object.lookup(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permissions(address: usize) -> String {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let holds = |line: &&str| {
            let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
            let [start, end] = [start, end].map(|bound| usize::from_str_radix(bound, 16).unwrap());
            (start..end).contains(&address)
        };
        maps.lines().find(holds).unwrap().split(' ').nth(1).unwrap().into()
    }

    #[test]
    fn symbols_are_found_where_the_loader_finds_them() {
        // SAFETY: the name is a C string.
        let expected = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"getpid".as_ptr()) }.addr();
        with_objects(|objects| {
            let libc = objects.iter().find(|object| object.soname() == Some(c"libc.so.6")).unwrap();
            assert_eq!([libc.lookup(c"getpid"), libc.lookup(c"no_such_function")], [Some(expected), None]);
            assert!(
                libc.symbols().any(|symbol| symbol.name == c"getpid" && symbol.address() == Some(expected))
            );
            assert!(objects[0].is_own() && objects[0].has_rankscope() && !libc.has_rankscope());
            assert!(objects[0].imports().any(|symbol| symbol.name == c"dladdr"));
        });
    }

    #[test]
    fn a_read_only_reference_is_rebound_and_is_read_only_again() {
        extern "C" fn fixed_id() -> libc::pid_t {
            -7
        }
        #[inline(never)]
        fn process_group() -> libc::pid_t {
            // SAFETY: `getpgrp` has no preconditions.
            unsafe { libc::getpgrp() }
        }
        let slot = with_objects(|objects| {
            let reference = objects[0].references().find(|it| it.symbol.name == c"getpgrp").unwrap();
            // SAFETY: both functions take nothing and return an id.
            assert!(unsafe { reference.bind(fixed_id as *const () as usize) });
            reference.slot
        });
        assert_eq!((process_group(), &*permissions(slot)), (-7, "r--p"));
    }
}
