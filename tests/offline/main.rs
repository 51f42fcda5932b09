//! The tests that start no MPI job. `make check` runs them.

mod dashboard;
mod header;
mod model;
