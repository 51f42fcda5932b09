//! The values of the options `frameworks` and `counters`: the libraries whose regions rankscope records as tasks,
//! and the perf counters that it reads.
//!
//! A task is a named, timed region of the application.

use std::ffi::{OsStr, OsString};

/// The variable that lists the tool libraries for Kokkos 3.7 and later.
pub const KOKKOS_VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
/// The variable that names the tool library for Kokkos before 3.7.
pub const OLD_KOKKOS_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";

/// The variable that names NVTX's one tool library.
pub const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";
/// The variables that show another tool, such as Nsight, to be attached to NVTX. It can also attach through CUDA's driver.
const NVTX_TOOL_VARIABLES: [&str; 2] = [NVTX_VARIABLE, "CUDA_INJECTION64_PATH"];

/// Returns the variable by which a tool other than rankscope gets NVTX's calls.
pub fn other_nvtx_tool() -> Option<&'static str> {
    let is_other = |value: OsString| !value.is_empty() && !lists_rankscope(&value);
    NVTX_TOOL_VARIABLES.into_iter().find(|name| std::env::var_os(name).is_some_and(is_other))
}

/// Returns whether `tools`, a framework's list of tool libraries, includes rankscope's.
pub fn lists_rankscope(tools: &OsStr) -> bool {
    tools.to_string_lossy().contains("librankscope")
}

/// A library from which rankscope can record tasks, steps, patches or a GPU's load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Framework {
    /// Kernels and regions, through the Kokkos Tools interface.
    Kokkos,
    /// The timers of libraries that use PerfStubs.
    PerfStubs,
    /// Parallel regions, through the OpenMP tools interface (OMPT).
    OpenMp,
    /// The functions of a program that was built with `-finstrument-functions`.
    Functions,
    /// The steps and the subdomains of LAMMPS.
    Lammps,
    /// The boxes of PETSc's structured grids.
    Petsc,
    /// The ranges of NVIDIA's NVTX.
    Nvtx,
    /// The ranges of AMD's ROCTx.
    Roctx,
    /// The load of NVIDIA's GPUs, through NVML.
    Nvml,
}

impl Framework {
    /// Each framework with the name that the option takes.
    pub const NAMED: [(&str, Self); 9] = [
        ("kokkos", Self::Kokkos),
        ("perfstubs", Self::PerfStubs),
        ("openmp", Self::OpenMp),
        ("functions", Self::Functions),
        ("lammps", Self::Lammps),
        ("petsc", Self::Petsc),
        ("nvtx", Self::Nvtx),
        ("roctx", Self::Roctx),
        ("nvml", Self::Nvml),
    ];
}

/// An event that Linux's `perf_event_open` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    /// Retired instructions.
    Instructions,
    /// CPU cycles.
    Cycles,
    /// Cache misses, usually of the last level.
    CacheMisses,
    /// Page faults.
    PageFaults,
    /// The time spent running on a CPU.
    TaskClock,
}

impl Counter {
    /// Each counter with its name, in the order of the variants.
    pub const NAMED: [(&str, Self); 5] = [
        ("instructions", Self::Instructions),
        ("cycles", Self::Cycles),
        ("cache misses", Self::CacheMisses),
        ("page faults", Self::PageFaults),
        ("task clock", Self::TaskClock),
    ];

    /// Returns the name of the counter's metric.
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}
