//! Hundreds of random MPI programs on each MPI.

use rankscope_tests::scenarios::assert_random_programs_are_counted;
use rankscope_tests::{Mpi, Sandbox};

#[test]
fn on_open_mpi() {
    for (ranks, seeds) in [(2, 100..400), (5, 400..700)] {
        assert_random_programs_are_counted(&Sandbox::new(Mpi::Open), ranks, seeds);
    }
}

#[test]
fn on_mpich() {
    for first in [100, 200] {
        assert_random_programs_are_counted(&Sandbox::new(Mpi::Mpich), 2, first..first + 100);
    }
}
