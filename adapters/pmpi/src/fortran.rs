//! What differs in Fortran: special arguments that are told by their addresses, and indices.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

use mpi::ffi::{self, MPI_Status};
use rankscope_os::elf::with_objects;

use crate::arguments::Word;
use crate::constants::{BYTE, PROC_NULL};
use crate::forward;
use crate::spec::{Role, Spec};

/// Every definition of these names. Each library that uses `mpif.h` defines its common blocks again.
fn definitions(names: &[&CStr]) -> Vec<Word> {
    with_objects(|objects| {
        objects.iter().flat_map(|object| names.iter().filter_map(|name| object.lookup(name))).collect()
    })
}

/// The addresses of `objects`, and those that `pointers` hold, of the ones that this MPI has.
fn addresses(objects: &[&CStr], pointers: &[&CStr]) -> Vec<Word> {
    // SAFETY: each of these symbols is a variable of pointer type.
    let held = definitions(pointers).into_iter().map(|variable| unsafe { *(variable as *const Word) });
    definitions(objects).into_iter().chain(held).filter(|&address| address != 0).collect()
}

/// MPICH learns the addresses of its common blocks only at the first Fortran call, which may be this one.
fn make_addresses_known() {
    if let Some(&initialise) = definitions(&[c"mpirinitf_"]).first() {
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

/// The number that this binding of `MPI_Waitany` or its like gives to the first request. The standard says
/// 1, but MPICH 4.0's mpi_f08 counts from 0, so the function is tried on a request that is complete.
///
/// # Safety
/// `function` is the Fortran function of `spec`, and this thread may call MPI.
pub unsafe fn first_index(function: Word, spec: &Spec, words: usize) -> c_int {
    // Room for any argument, a status included; the count of requests is among those left at 1.
    let mut values = vec![[1 as c_int; size_of::<MPI_Status>()]; words];
    let (Some(requests), Some(index)) =
        (spec.position(Role::Requests), spec.position(Role::Index).or(spec.position(Role::Indices)))
    else {
        return 1;
    };
    // SAFETY: every argument points to enough integers, and the function completes and frees the request.
    unsafe {
        let mut request = ffi::RSMPI_REQUEST_NULL;
        ffi::PMPI_Irecv(std::ptr::null_mut(), 0, BYTE, PROC_NULL, 0, ffi::RSMPI_COMM_SELF, &mut request);
        values[requests][0] = ffi::RSMPI_Request_c2f(request);
        forward::call(
            function,
            &values.iter_mut().map(|value| value.as_mut_ptr() as Word).collect::<Vec<_>>(),
        );
    }
    c_int::from(values[index][0] != 0)
}
