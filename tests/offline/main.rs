//! The tests that start no MPI job. `make check` runs them.

mod command;
mod dashboard;
mod findings;
mod gpus;
mod header;
mod model;
mod placement_files;
mod released_formats;
mod reports;
mod scaling;
mod traces;
mod true_findings;
