//! Finds the functions that the wrappers stand in front of, and calls them.

use std::ffi::{CStr, CString, c_int, c_void};

use rankscope_runtime::probe;

use crate::arguments::Word;

pub fn lookup(scope: *mut c_void, name: &CStr) -> Option<Word> {
    // SAFETY: the scope is a pseudo-handle or an open library.
    Some(unsafe { libc::dlsym(scope, name.as_ptr()) } as Word).filter(|&address| address != 0)
}

/// The next definition after ours. That may be another tool's, which then keeps working.
pub fn next(name: &CStr) -> Option<Word> {
    lookup(libc::RTLD_NEXT, name).or_else(|| in_private_libraries(name))
}

pub fn anywhere(name: &CStr) -> Option<Word> {
    lookup(libc::RTLD_DEFAULT, name).or_else(|| in_private_libraries(name))
}

/// Python and plug-in systems load MPI's libraries where the global search does not look.
fn in_private_libraries(name: &CStr) -> Option<Word> {
    let libraries = loaded_objects().into_iter().filter(Loaded::is_mpi);
    libraries.filter_map(|library| lookup(library.open()?, name)).find(|&found| !is_ours(found))
}

/// A library in this process.
pub struct Loaded {
    pub path: CString,
    pub base: Word,
}

impl Loaded {
    pub fn is_mpi(&self) -> bool {
        let file = self.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        file.starts_with(b"libmpi") || file.starts_with(b"mca_")
    }

    /// The handle is never closed, so that addresses found through it stay valid.
    pub fn open(&self) -> Option<*mut c_void> {
        // SAFETY: this loads nothing new.
        Some(unsafe { libc::dlopen(self.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
            .filter(|handle| !handle.is_null())
    }
}

pub fn loaded_objects() -> Vec<Loaded> {
    unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live record with a C string in it, and our own pointer.
        unsafe {
            let object =
                Loaded { path: CStr::from_ptr((*info).dlpi_name).into(), base: (*info).dlpi_addr as Word };
            (*objects.cast::<Vec<Loaded>>()).push(object);
        }
        0
    }
    let mut objects: Vec<Loaded> = Vec::new();
    // SAFETY: `collect` takes this type of pointer.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut objects).cast()) };
    objects
}

pub fn is_ours(address: Word) -> bool {
    probe::is_own_code(address as *const c_void)
}

/// Calls `function` with these arguments. A Fortran subroutine's result means nothing.
///
/// # Safety
/// `function` takes these words, and no floating-point argument.
#[inline(always)]
pub unsafe fn call(function: Word, words: &[Word]) -> c_int {
    macro_rules! word {
        ($argument:ident) => {
            Word
        };
    }
    macro_rules! by_length {
        ([$($taken:ident)*] $($rest:ident)*) => {
            if let &[$($taken),*] = words {
                // SAFETY: as the caller promises.
                return unsafe {
                    std::mem::transmute::<Word, unsafe extern "C-unwind" fn($(word!($taken)),*) -> c_int>(function)($($taken),*)
                };
            }
            by_length!(@next [$($taken)*] $($rest)*);
        };
        (@next [$($taken:ident)*] $next:ident $($rest:ident)*) => { by_length!([$($taken)* $next] $($rest)*) };
        (@next [$($taken:ident)*]) => {};
    }
    by_length!([] a b c d e f g h i j k l m n o p);
    unreachable!("`Wrapper` admits no more than {MOST_WORDS} arguments")
}

pub const MOST_WORDS: usize = 16;
