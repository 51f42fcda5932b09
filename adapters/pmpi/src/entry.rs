//! The table of the wrappers' entry points, and how a symbol's name leads to one.

use std::borrow::Cow;
use std::ffi::CStr;

use rankscope_os::mpi_library::is_mpi_name;

use crate::arguments::Word;
use crate::generated::ENTRIES;
use crate::wrapper::Wrapper;

/// The wrapper of one function in one language binding. No symbol exports it: `interpose` routes calls to it.
pub struct Entry {
    pub wrapper: &'static Wrapper,
    pub code: unsafe extern "C-unwind" fn(),
}

/// Makes an [`Entry`] whose wrapper learns who called it.
///
/// Rust cannot ask for a return address. So the entry point is two instructions: they copy that address into the
/// first floating-point argument, which no MPI function uses, and jump to the wrapper.
macro_rules! entry {
    ($symbol:ident($($word:ident),*) { $($item:item)* } $wrapper:ident.$template:ident::<$unique:ty, _>) => {{
        $($item)*

        unsafe extern "C-unwind" fn $symbol($($word: Word,)* caller: f64) -> c_int {
            // SAFETY: these are the caller's arguments to this MPI function.
            unsafe { $wrapper.$template::<$unique, _>([$($word),*], caller.to_bits() as Word) }
        }

        // SAFETY: the other registers and the stack reach the wrapper as they came.
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn code() {
            cfg_select! {
                target_arch = "x86_64" => std::arch::naked_asm!("movq xmm0, [rsp]", "jmp {}", sym $symbol),
                _ => std::arch::naked_asm!("fmov d0, x30", "b {}", sym $symbol),
            }
        }

        Entry { wrapper: &$wrapper, code }
    }};
}
pub(crate) use entry;

impl Entry {
    /// The entry for a symbol of C, or of Fortran in any compiler's spelling.
    pub fn named(symbol: &CStr) -> Option<&'static Self> {
        let name = table_spelling(Some(symbol).filter(|symbol| is_mpi_name(symbol))?.to_str().ok()?);
        let index = ENTRIES.binary_search_by(|entry| entry.wrapper.symbol.to_bytes().cmp(name.as_bytes()));
        Some(&ENTRIES[index.ok()?])
    }

    /// The entry of the function whose profiling name this is, as `PMPI_Send` is that of `MPI_Send`.
    pub fn behind_profiling_name(symbol: &CStr) -> Option<&'static Self> {
        let is_profiling_name = matches!(symbol.to_bytes().first(), Some(b'P' | b'p'));
        is_profiling_name.then(|| Self::named(&symbol[1..]))?
    }

    pub fn address(&self) -> Word {
        self.code as Word
    }
}

/// Only C's names mix upper and lower case.
pub fn is_fortran_name(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase()) || !name.bytes().any(|byte| byte.is_ascii_uppercase())
}

/// The table has Fortran's names in lower case with one underscore. Compilers also write them in upper case, and
/// with no underscore or two. For large counts it has `_f08ts_large`, which MPICH spells `_c_f08ts` from 4.2.
fn table_spelling(name: &str) -> Cow<'_, str> {
    if !is_fortran_name(name) {
        return name.into();
    }
    let lower = name.trim_end_matches('_').to_lowercase();
    match lower.rsplit_once("_c_f08") {
        Some((function, descriptors)) => format!("{function}_f08{descriptors}_large_").into(),
        None => (lower + "_").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_fortran_name_leads_to_the_tables() {
        assert_eq!(["mpi_send", "mpi_send_", "mpi_send__", "MPI_SEND"].map(table_spelling), ["mpi_send_"; 4]);
        let large = ["mpi_send_c_f08ts_", "mpi_send_f08ts_large_", "mpi_win_allocate_c_f08_"];
        assert_eq!(
            large.map(table_spelling),
            ["mpi_send_f08ts_large_", "mpi_send_f08ts_large_", "mpi_win_allocate_f08_large_"]
        );
        assert_eq!(table_spelling("MPI_Send_c"), "MPI_Send_c");
    }
}
