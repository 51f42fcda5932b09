//! The tests that take long, or need large downloads or much memory. `make test-all` runs them on the installation
//! that `make test` stages.

mod exports;
mod inputs;
mod install;
mod memcheck;
mod other_mpis;
mod page;
mod python_reader;
mod random_programs;
mod sampling;
mod scale;
mod scaling;
mod scorecard;
mod slurm;
mod steps;
mod viewer_memory;
mod wheel;
