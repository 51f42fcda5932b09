//! Tells which loaded objects are MPI libraries, and which binary interface each has.

use std::ffi::{CStr, c_int};

use crate::elf::{Object, Symbol, with_objects};

/// The binary interfaces that rankscope has a back end for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abi {
    OpenMpi,
    /// Also Intel MPI, MVAPICH and Cray MPICH.
    Mpich,
}

impl Abi {
    pub const ALL: [Self; 2] = [Self::OpenMpi, Self::Mpich];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
        }
    }

    /// As `--mpi` takes it, and as the back end's file name has it.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::OpenMpi => "openmpi",
            Self::Mpich => "mpich",
        }
    }

    pub fn back_end_file(self) -> String {
        format!("librankscope-{}.so", self.keyword())
    }

    /// The interface of an MPI library. `None` for the MPI-5 standard ABI, and for any other that is not known.
    pub fn of(library: &Object<'_>) -> Option<Self> {
        let signs = [(c"ompi_mpi_comm_world", Self::OpenMpi), (c"MPIR_Dup_fn", Self::Mpich)];
        let found = signs.into_iter().find(|(symbol, _)| library.lookup(symbol).is_some());
        found.filter(|_| !has_standard_abi(library)).map(|(_, abi)| abi)
    }
}

/// The standard fixes the soname. The symbols do not tell: MPICH 5's own library has the ABI's queries too.
pub fn has_standard_abi(library: &Object<'_>) -> bool {
    library.soname().is_some_and(|soname| soname.to_bytes().starts_with(b"libmpi_abi"))
}

/// An address that identifies the object, if it is a shared MPI library. Serial stubs have no profiling
/// interface, and tools leave this function alone.
pub fn identity(object: &Object<'_>) -> Option<usize> {
    object.lookup(c"PMPI_Get_library_version").filter(|_| !object.is_program())
}

/// Whether `name` starts as the names of MPI's functions do, in C or in any Fortran compiler's spelling.
pub fn is_mpi_name(name: &CStr) -> bool {
    let starts_with = |prefix: &str| {
        name.to_bytes().get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    ["mpi_", "mpix_", "pmpi_", "pmpix_"].into_iter().any(starts_with)
}

pub fn mpi_imports<'a>(object: &Object<'a>) -> impl Iterator<Item = Symbol<'a>> + use<'a> {
    object.imports().filter(|symbol| is_mpi_name(symbol.name))
}

/// Whether the object that holds `address` is an MPI library or calls one.
pub fn concerns_mpi(address: usize) -> bool {
    with_objects(|objects| {
        let object = objects.iter().find(|object| object.contains(address));
        object.is_some_and(|object| identity(object).is_some() || mpi_imports(object).next().is_some())
    })
}

/// Whether the program has called this MPI library's `MPI_Init`.
pub fn is_initialised(library: &Object<'_>) -> bool {
    let Some(function) = library.lookup(c"PMPI_Initialized") else { return false };
    let mut flag = 0;
    // SAFETY: the standard gives the function this type in every ABI, and allows the call at any time.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(*mut c_int) -> c_int>(function)(&mut flag) };
    flag != 0
}
