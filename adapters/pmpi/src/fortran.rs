//! Handles two ways in which MPI's Fortran bindings differ from C.
//!
//! Special arguments such as `MPI_IN_PLACE` and `MPI_STATUS_IGNORE` are variables, which are recognised by their
//! addresses. And the indices of requests start at 1 rather than 0.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

use mpi::ffi::{self, MPI_Status};
use rankscope_os::elf::with_objects;

use crate::constants::{BYTE, PROC_NULL};
use crate::forward;
use crate::forward::Word;
use crate::own_call::own_call;
use crate::spec::{Role, Spec};

/// Returns the address of every definition of these names. Each library that includes `mpif.h` defines its common
/// blocks again.
fn definitions(names: &[&CStr]) -> Vec<Word> {
    with_objects(|objects| {
        objects.iter().flat_map(|object| names.iter().filter_map(|name| object.lookup(name))).collect()
    })
}

/// Returns the addresses of the `variables`, and the addresses that the `pointers` hold. Names that this MPI lacks
/// are skipped.
///
/// # Safety
/// Each name in `pointers` is that of a variable of pointer type.
unsafe fn addresses(variables: &[&CStr], pointers: &[&CStr]) -> Vec<Word> {
    // SAFETY: each of these symbols is a variable of pointer type.
    let held = definitions(pointers).into_iter().map(|variable| unsafe { *(variable as *const Word) });
    definitions(variables).into_iter().chain(held).filter(|&address| address != 0).collect()
}

/// Makes MPICH store the addresses of its common blocks. It would otherwise do so only within the first Fortran
/// call, and a wrapper needs them before that call.
fn initialise_mpich_addresses() {
    if let Some(&initialise) = definitions(&[c"mpirinitf_"]).first() {
        // SAFETY: `mpirinitf_` takes no arguments, and only stores those addresses.
        unsafe { std::mem::transmute::<Word, unsafe extern "C" fn()>(initialise)() };
    }
}

/// Returns whether `buffer` is the address of Fortran's `MPI_IN_PLACE`.
pub(crate) fn is_in_place(buffer: Word) -> bool {
    static IN_PLACE: LazyLock<Vec<Word>> = LazyLock::new(|| {
        initialise_mpich_addresses();
        // SAFETY: MPICH declares `MPIR_F_MPI_IN_PLACE` as a `void *`.
        unsafe { addresses(&[c"mpi_fortran_in_place_", c"MPIR_F08_MPI_IN_PLACE"], &[c"MPIR_F_MPI_IN_PLACE"]) }
    });
    IN_PLACE.contains(&buffer)
}

/// Returns whether `status` is the address of Fortran's `MPI_STATUS_IGNORE` or `MPI_STATUSES_IGNORE`.
pub(crate) fn is_status_ignore(status: Word) -> bool {
    static IGNORE: LazyLock<Vec<Word>> = LazyLock::new(|| {
        initialise_mpich_addresses();
        let f08 = [c"MPI_F08_STATUS_IGNORE", c"MPI_F08_STATUSES_IGNORE"];
        // SAFETY: the MPI standard defines these four C variables as pointers.
        unsafe { addresses(&[], &[[c"MPI_F_STATUS_IGNORE", c"MPI_F_STATUSES_IGNORE"], f08].concat()) }
    });
    IGNORE.contains(&status)
}

/// Returns the index that `function`, such as `MPI_Waitany`, gives to the first request. The standard says 1, but
/// the `mpi_f08` of MPICH 4.0 counts from 0. So the function is tried on a receive from `MPI_PROC_NULL`, which
/// completes at once.
///
/// # Safety
/// `function` is a Fortran binding of the function of `spec` and takes `words` arguments. This thread may call MPI.
pub(crate) unsafe fn first_index(function: Word, spec: &Spec, words: usize) -> c_int {
    // Each argument gets enough room for a status. The value 1 serves as the count of requests.
    let mut values = vec![[1 as c_int; size_of::<MPI_Status>()]; words];
    let (Some(requests), Some(index)) =
        (spec.position(Role::Requests), spec.position(Role::Index).or(spec.position(Role::Indices)))
    else {
        return 1;
    };
    // SAFETY: every argument points to enough integers, and the function completes and frees the request.
    unsafe {
        let mut request = ffi::RSMPI_REQUEST_NULL;
        own_call!(PMPI_Irecv(
            std::ptr::null_mut(),
            0,
            BYTE,
            PROC_NULL,
            0,
            ffi::RSMPI_COMM_SELF,
            &mut request
        ));
        values[requests][0] = ffi::RSMPI_Request_c2f(request);
        forward::call(
            function,
            &values.iter_mut().map(|value| Cell::new(value.as_mut_ptr() as Word)).collect::<Vec<_>>(),
        );
    }
    c_int::from(values[index][0] != 0)
}
