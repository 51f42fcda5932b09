//! Every way in which a program can reach MPI, on Debian's two MPIs and the standard ABI. The harness's `scenarios::linking` lists
//! the ways, and `system/other_mpis.rs` runs them on other MPIs.

use rankscope_tests::scenarios::linking::{
    FROM_C_AND_PYTHON, FROM_F08, FROM_FORTRAN, IN_OTHER_SPELLINGS, WITH_LARGE_COUNTS, check,
};
use rankscope_tests::{Mpi, Sandbox};

#[test]
fn open_mpi_from_c_and_python() {
    check(Sandbox::new(Mpi::Open), &[FROM_C_AND_PYTHON]);
}

#[test]
fn mpich_from_c_and_python() {
    check(Sandbox::new(Mpi::Mpich), &[FROM_C_AND_PYTHON]);
}

#[test]
fn open_mpi_from_fortran() {
    check(Sandbox::new(Mpi::Open), &[FROM_FORTRAN, IN_OTHER_SPELLINGS, &[FROM_F08]]);
}

#[test]
fn mpich_from_fortran() {
    check(Sandbox::new(Mpi::Mpich), &[FROM_FORTRAN, IN_OTHER_SPELLINGS, &[FROM_F08, WITH_LARGE_COUNTS]]);
}

#[test]
fn the_standard_abi_from_c() {
    check(Sandbox::with_standard_abi(), &[FROM_C_AND_PYTHON]);
}
