//! The tests that start no MPI job. `make check` runs them.

mod command;
mod dashboard;
mod header;
mod model;
