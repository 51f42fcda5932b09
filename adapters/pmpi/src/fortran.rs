//! Fortran's special arguments, which are told by their addresses.

use std::ffi::CStr;
use std::sync::LazyLock;

use crate::arguments::Word;
use crate::linker;

/// The addresses of `objects`, and those that `pointers` hold, of the ones that this MPI has.
fn addresses(objects: &[&CStr], pointers: &[&CStr]) -> Vec<Word> {
    let found = |names: &[&CStr]| names.iter().filter_map(|name| linker::anywhere(name)).collect::<Vec<_>>();
    // SAFETY: each of these symbols is a variable of pointer type.
    let held = found(pointers).into_iter().map(|variable| unsafe { *(variable as *const Word) });
    found(objects).into_iter().chain(held).filter(|&address| address != 0).collect()
}

/// MPICH learns the addresses of its common blocks only at the first Fortran call, which may be this one.
fn make_addresses_known() {
    if let Some(initialise) = linker::anywhere(c"mpirinitf_") {
        // SAFETY: it takes nothing, and only stores those addresses.
        unsafe { std::mem::transmute::<Word, unsafe extern "C" fn()>(initialise)() };
    }
}

pub fn is_in_place(buffer: Word) -> bool {
    static IN_PLACE: LazyLock<Vec<Word>> = LazyLock::new(|| {
        make_addresses_known();
        addresses(&[c"mpi_fortran_in_place_", c"MPIR_F08_MPI_IN_PLACE"], &[c"MPIR_F_MPI_IN_PLACE"])
    });
    IN_PLACE.contains(&buffer)
}

pub fn ignores(status: Word) -> bool {
    static IGNORE: LazyLock<Vec<Word>> = LazyLock::new(|| {
        make_addresses_known();
        let f08 = [c"MPI_F08_STATUS_IGNORE", c"MPI_F08_STATUSES_IGNORE"];
        addresses(&[], &[[c"MPI_F_STATUS_IGNORE", c"MPI_F_STATUSES_IGNORE"], f08].concat())
    });
    IGNORE.contains(&status)
}
