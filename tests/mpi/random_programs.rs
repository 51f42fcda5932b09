//! A few random MPI programs on each MPI. `system/random_programs.rs` runs hundreds.

use rankscope_tests::scenarios::assert_random_programs_are_counted;
use rankscope_tests::{Mpi, Sandbox};

#[test]
fn on_open_mpi() {
    assert_random_programs_are_counted(&Sandbox::new(Mpi::Open), 4, 0..20);
}

/// MPICH's ranks spin while they wait, so it gets few.
#[test]
fn on_mpich() {
    assert_random_programs_are_counted(&Sandbox::new(Mpi::Mpich), 2, 0..8);
}

#[test]
fn on_the_standard_abi() {
    assert_random_programs_are_counted(&Sandbox::with_standard_abi(), 2, 0..8);
}
