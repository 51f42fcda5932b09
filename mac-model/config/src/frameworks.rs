//! The values of the options `frameworks` and `counters`: the libraries whose regions rankscope records as tasks,
//! and the perf counters that it reads.
//!
//! A task is a named, timed region of the application.

use std::ffi::OsStr;

/// The variable that lists the tool libraries for Kokkos 3.7 and later.
pub const KOKKOS_VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
/// The variable that names the tool library for Kokkos before 3.7.
pub const OLD_KOKKOS_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";

/// Returns whether `tools`, a framework's list of tool libraries, includes rankscope's.
pub fn lists_rankscope(tools: &OsStr) -> bool {
    tools.to_string_lossy().contains("librankscope")
}

/// A library from which rankscope can record tasks, steps or patches.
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
}

impl Framework {
    /// Each framework with the name that the option takes.
    pub const NAMED: [(&str, Self); 6] = [
        ("kokkos", Self::Kokkos),
        ("perfstubs", Self::PerfStubs),
        ("openmp", Self::OpenMp),
        ("functions", Self::Functions),
        ("lammps", Self::Lammps),
        ("petsc", Self::Petsc),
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
