//! Recognises the MPI libraries among the loaded objects, and the binary interface (ABI) of each.
//!
//! rankscope has one back end for each ABI: a shared library with the MPI wrappers and the recorder.

use std::ffi::{CStr, c_int};

use crate::elf::{Object, Symbol};

/// The binary interfaces that rankscope has a back end for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abi {
    /// The ABI of Open MPI, whose handles are pointers.
    OpenMpi,
    /// The ABI of MPICH, whose handles are integers. Intel MPI, MVAPICH and Cray MPICH share it.
    Mpich,
    /// The ABI that MPI 5 has standardised. Its handles are pointers, and the predefined ones are small numbers.
    Standard,
}

impl Abi {
    /// Every ABI, in the order of the discriminants.
    pub const ALL: [Self; 3] = [Self::OpenMpi, Self::Mpich, Self::Standard];

    /// Returns the name to use in a message.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::Standard => "the MPI-5 ABI",
        }
    }

    /// Returns the word in the back end's file name.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::OpenMpi => "openmpi",
            Self::Mpich => "mpich",
            Self::Standard => "abi",
        }
    }

    /// Returns the file name of the back end for this ABI.
    pub fn back_end_file(self) -> String {
        format!("librankscope-{}.so", self.keyword())
    }

    /// Detects the ABI of an MPI library. Returns `None` for an unknown one.
    pub fn detect(library: &Object<'_>) -> Option<Self> {
        // The standard prescribes the soname. Symbols cannot decide it, because MPICH 5's native library also has the
        // `MPI_Abi_*` functions.
        if library.soname().is_some_and(|soname| soname.to_bytes().starts_with(b"libmpi_abi")) {
            return Some(Self::Standard);
        }
        let markers = [(c"ompi_mpi_comm_world", Self::OpenMpi), (c"MPIR_Dup_fn", Self::Mpich)];
        markers.into_iter().find(|(symbol, _)| library.lookup(symbol).is_some()).map(|(_, abi)| abi)
    }
}

/// Returns an address that identifies the object if it is a shared MPI library, and `None` otherwise.
///
/// The address is that of `PMPI_Get_library_version`. Serial stubs lack it, because they have no profiling
/// interface, and profiling tools do not define it.
pub fn identity(object: &Object<'_>) -> Option<usize> {
    object.lookup(c"PMPI_Get_library_version").filter(|_| !object.is_program())
}

/// Returns whether `name` has the prefix of an MPI function, in C or in any Fortran compiler's spelling.
pub fn is_mpi_name(name: &CStr) -> bool {
    let starts_with = |prefix: &str| {
        name.to_bytes().get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    ["mpi_", "mpix_", "pmpi_", "pmpix_"].into_iter().any(starts_with)
}

/// Returns the MPI symbols that the object imports.
pub fn mpi_imports<'a>(object: &Object<'a>) -> impl Iterator<Item = Symbol<'a>> + use<'a> {
    object.imports().filter(|symbol| is_mpi_name(symbol.name))
}

/// Returns whether the object is an MPI library or calls one.
pub fn concerns_mpi(object: &Object<'_>) -> bool {
    identity(object).is_some() || mpi_imports(object).next().is_some()
}

/// Returns whether the program has called this MPI library's `MPI_Init`.
pub fn is_initialised(library: &Object<'_>) -> bool {
    let Some(function) = library.lookup(c"PMPI_Initialized") else { return false };
    let mut flag = 0;
    // A failure leaves the flag at 0, which is the right answer then.
    // SAFETY: the standard gives `PMPI_Initialized` this type in every ABI, and allows the call at any time.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_int) -> c_int>(function)(&mut flag) };
    flag != 0
}
