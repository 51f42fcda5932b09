//! What rankscope needs from the process that it is loaded into: the loaded ELF objects, the MPI libraries
//! among them, what `rankscope run` has passed on, and standard error.
//!
//! The preloaded library uses this crate in every process of a job, so it depends on neither MPI nor hwloc.

pub mod elf;
pub mod executable;
pub mod kokkos;
pub mod launcher;
pub mod load_hook;
pub mod mpi_library;
pub mod run_variable;
pub mod signals;
