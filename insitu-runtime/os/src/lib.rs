//! Inspects and patches the process that rankscope is loaded into: its ELF objects, the MPI libraries among them,
//! its signal mask, its shared memory, and the variables that the launcher and `rankscope run` have set.
//!
//! The preloaded library, the MPI wrappers, the runtime and the command all build on this crate. The preloaded
//! library runs in every process of a job, so this crate depends on neither MPI nor hwloc.
//!
//! [`load_hook`] gives a callback for each library that the process loads, which is how rankscope notices an MPI
//! that is loaded late.

pub mod elf;
pub mod executable;
pub mod gpu_library;
pub mod kokkos;
pub mod launcher;
pub mod ld_preload;
pub mod load_hook;
pub mod memory_map;
pub mod mpi_library;
pub mod own_memory;
pub mod run_variable;
pub mod shared_memory;
pub mod signals;
