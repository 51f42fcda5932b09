//! The table of the wrappers' entry points, and the look-up from a symbol's name to its entry point.
//!
//! The build script generates the table from `calls.txt`. It has one entry for each MPI function in each language
//! binding.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, c_int};

use rankscope_os::mpi_library::is_mpi_name;
use rankscope_runtime::mpi_events::MpiFunction;

use crate::arguments::{Binding, Word};
use crate::spec::{Family, Role, Spec};
use crate::templates::{self, Symbol};
use crate::wait_info::resolve_waits;
use crate::wrapper::{SymbolCache, Wrapper};

/// The wrapper of one function in one language binding. It is not exported: `interpose` routes calls to it.
pub(crate) struct EntryPoint {
    pub wrapper: &'static Wrapper,
    /// The code that the application's call jumps to. Its true signature is that of the wrapped function.
    code: unsafe extern "C-unwind" fn(),
    /// The function that `code` jumps to. It is on the stack for as long as the call lasts.
    body: *const (),
}

// SAFETY: `body` is the address of a function, and is only compared with others.
unsafe impl Sync for EntryPoint {}

/// Passes an argument through a register. The compiler would otherwise copy two arguments on the stack with one wide
/// load, which stalls because the caller has just stored them one by one.
#[inline(always)]
fn own_cell(mut word: Word) -> Cell<Word> {
    // SAFETY: the assembly has no instruction.
    unsafe { std::arch::asm!("/* {} */", inout(reg) word, options(pure, nomem, nostack, preserves_flags)) };
    Cell::new(word)
}

/// Makes an [`EntryPoint`] that calls a template (one of the generic bodies in [`templates`]) with the arguments and
/// the caller's return address.
///
/// The return address identifies the call site, but Rust cannot ask for it. So the entry point is two instructions.
/// They copy that address into the first floating-point argument, which no MPI function uses, and jump to the
/// wrapper. The items define `$wrapper`.
macro_rules! entry_point {
    ($symbol:ident($($word:ident),*) { $($item:item)* } $wrapper:ident, $template:ident) => {{
        $($item)*

        struct ThisSymbol;

        impl Symbol for ThisSymbol {
            const WRAPPER: &'static Wrapper = &$wrapper;
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        unsafe extern "C-unwind" fn $symbol($($word: Word,)* caller: f64) -> c_int {
            // SAFETY: calls arrive here only once the wrapper is installed, and these are the application's
            // arguments to its function. The build script picks the template that fits the way in which the
            // function is counted.
            unsafe { templates::$template::<ThisSymbol, _>(&[$(own_cell($word)),*], caller.to_bits() as Word) }
        }

        // SAFETY: the other registers and the stack reach the wrapper unchanged.
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn code() {
            cfg_select! {
                target_arch = "x86_64" => std::arch::naked_asm!("movq xmm0, [rsp]", "jmp {}", sym $symbol),
                _ => std::arch::naked_asm!("fmov d0, x30", "b {}", sym $symbol),
            }
        }

        EntryPoint { wrapper: &$wrapper, code, body: $symbol as *const () }
    }};
}

// This defines a `Spec` for each function, and `ENTRY_POINTS`.
include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));

impl EntryPoint {
    /// Finds the entry point for a C symbol, or for a Fortran symbol in any compiler's spelling.
    pub(crate) fn find(symbol: &CStr) -> Option<&'static Self> {
        let name = table_spelling(Some(symbol).filter(|symbol| is_mpi_name(symbol))?.to_str().ok()?);
        let index =
            ENTRY_POINTS.binary_search_by(|entry| entry.wrapper.symbol.to_bytes().cmp(name.as_bytes()));
        Some(&ENTRY_POINTS[index.ok()?])
    }

    /// Finds the entry point of the function that has this profiling name, such as that of `MPI_Send` for
    /// `PMPI_Send`.
    pub(crate) fn find_by_profiling_name(symbol: &CStr) -> Option<&'static Self> {
        let is_profiling_name = matches!(symbol.to_bytes().first(), Some(b'P' | b'p'));
        is_profiling_name.then(|| Self::find(&symbol[1..]))?
    }

    /// Lists the wrappers as the sampler finds them in a stack, each with the name of its MPI function.
    pub(crate) fn bodies() -> Vec<(usize, &'static str)> {
        ENTRY_POINTS.iter().map(|entry| (entry.body.addr(), entry.wrapper.spec.function.name)).collect()
    }

    pub(crate) fn address(&self) -> Word {
        self.code as Word
    }
}

/// Returns whether an MPI symbol is Fortran's. Only the names of C mix upper and lower case.
pub(crate) fn is_fortran_name(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase()) || !name.bytes().any(|byte| byte.is_ascii_uppercase())
}

/// Converts a symbol's name to the spelling that the table uses.
///
/// The table has Fortran's names in lower case with one trailing underscore. Compilers also write them in upper
/// case, and with no underscore or two. For large counts the table has `_f08ts_large`, which MPICH spells
/// `_c_f08ts` from version 4.2.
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
    fn every_spelling_of_a_fortran_name_maps_to_the_one_in_the_table() {
        assert_eq!(["mpi_send", "mpi_send_", "mpi_send__", "MPI_SEND"].map(table_spelling), ["mpi_send_"; 4]);
        let large = ["mpi_send_c_f08ts_", "mpi_send_f08ts_large_", "mpi_win_allocate_c_f08_"];
        assert_eq!(
            large.map(table_spelling),
            ["mpi_send_f08ts_large_", "mpi_send_f08ts_large_", "mpi_win_allocate_f08_large_"]
        );
        assert_eq!(table_spelling("MPI_Send_c"), "MPI_Send_c");
    }
}
