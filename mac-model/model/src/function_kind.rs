//! Tells the program's own functions from those of the system's libraries, by their names and modules.
//!
//! Advice names a function that the user can change. So time in `memcpy` or `exp` is blamed on the caller, and a call
//! of MPI on the first caller above the layer that wraps MPI. A *module* is a program, a library or a Python file.

use crate::gpu_call;

/// The starts of the file names of the language runtimes.
const SYSTEM_MODULES: &[&str] = &[
    "ld-",
    "linux-vdso",
    "libc.",
    "libc-",
    "libm.",
    "libm-",
    "libmvec",
    "libpthread",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libgfortran",
    "libifcore",
    "libimf",
    "libsvml",
    "libz.",
    "libpython",
    "<frozen",
];
const OPENMP_MODULES: &[&str] = &["libgomp", "libomp", "libiomp"];
/// The starts of the names of library functions that get compiled into a program.
const SYSTEM_FUNCTIONS: &[&str] =
    &["std::", "<std::", "core::", "<core::", "alloc::", "<alloc::", "__gnu_cxx::", "fmt::", "rankscope_"];
/// The starts of the names of system functions that convert numbers to text or back, or that compress.
const FORMATTING_FUNCTIONS: &[&str] = &[
    "_gfortran_transfer_",
    "_gfortran_st_",
    "for_write_",
    "for_read_",
    "std::ostream",
    "std::istream",
    "std::basic_ostream",
    "std::basic_istream",
    "std::num_put",
    "std::num_get",
    "core::fmt::",
    "fmt::",
    "strtod",
    "deflate",
    "inflate",
    "gzwrite",
];
/// The starts of the file names, and of the function names, of libraries through which programs call MPI.
const MPI_LAYER_MODULES: &[&str] = &["libPstream", "libpetsc", "libboost_mpi", "libhdf5"];
const MPI_LAYER_FUNCTIONS: &[&str] = &[
    "Foam::Pstream",
    "Foam::UPstream",
    "Foam::UIPstream",
    "Foam::UOPstream",
    "Foam::IPstream",
    "Foam::OPstream",
    "Foam::reduce",
    "Foam::returnReduce",
    "Foam::gSum",
    "Foam::gAverage",
    "amrex::ParallelDescriptor",
    "boost::mpi::",
];

/// Whose code a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// The program's, or that of a library which the program has chosen.
    Program,
    /// A library through which the program calls MPI, and which may compute too.
    MpiLayer,
    /// A language's runtime or standard library.
    System,
    /// A system function that formats, parses or compresses data.
    Formatting,
    /// The OpenMP runtime, in which threads mostly wait.
    OpenMp,
    /// A GPU's driver or runtime.
    GpuRuntime,
    /// An MPI function.
    Mpi,
    /// A [placeholder](crate::stack::Placeholder).
    Placeholder,
}

/// Returns the last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl FunctionKind {
    /// Classifies the function `name` in the module at `path`.
    pub fn of(name: &str, path: &str) -> Self {
        let starts = |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let file = file_name(path);
        let is_python_library = path.contains("/numpy/")
            || path.contains("/mpi4py/")
            || (path.contains("/lib/python3") && !path.contains("-packages/"));
        let is_system = starts(file, SYSTEM_MODULES) || starts(name, SYSTEM_FUNCTIONS) || is_python_library;
        let formats = name.contains("printf") || name.contains("scanf") || starts(name, FORMATTING_FUNCTIONS);
        match is_system {
            true if formats => Self::Formatting,
            true => Self::System,
            false if starts(file, OPENMP_MODULES) => Self::OpenMp,
            false if gpu_call::is_runtime(name, file) => Self::GpuRuntime,
            false if starts(file, MPI_LAYER_MODULES) || starts(name, MPI_LAYER_FUNCTIONS) => Self::MpiLayer,
            false => Self::Program,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FunctionKind::*;
    use super::*;

    #[test]
    fn functions_are_classified_by_name_and_module() {
        for (name, path, kind) in [
            ("my_printf", "/home/a/solver", Program),
            ("solve", "/opt/lib/libcfd.so", Program),
            ("step", "/env/lib/python3.12/site-packages/solver/main.py", Program),
            ("wait", "/usr/lib/python3.11/threading.py", System),
            ("_sum", "/env/lib/python3.12/site-packages/numpy/_core/_methods.py", System),
            ("exp", "/lib/libm.so.6", System),
            ("__snprintf_chk", "/lib/libc.so.6", Formatting),
            ("GOMP_barrier", "/lib/libgomp.so.1", OpenMp),
            ("VecNorm", "/lib/libpetsc_real.so.3.18", MpiLayer),
            ("Foam::gSumProd<double>", "/lib/libOpenFOAM.so", MpiLayer),
        ] {
            assert_eq!(FunctionKind::of(name, path), kind, "{name}");
        }
    }
}
