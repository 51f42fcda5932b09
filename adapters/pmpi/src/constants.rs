//! The constants of the MPI that this crate was compiled for. Most are C macros, which `constants.c` exports.

use std::ffi::{CStr, c_char, c_int, c_void};

use mpi::ffi::{MPI_Datatype, MPI_Op};
use rankscope_os::mpi_library::Abi;

// SAFETY: `constants.c` and rsmpi's shim define each as a constant of this type.
unsafe extern "C" {
    #[link_name = "RANKSCOPE_IN_PLACE"]
    pub(crate) safe static IN_PLACE: *const c_void;
    #[link_name = "RANKSCOPE_ROOT"]
    pub(crate) safe static ROOT: c_int;
    #[link_name = "RANKSCOPE_ERR_IN_STATUS"]
    pub(crate) safe static ERR_IN_STATUS: c_int;
    #[link_name = "RANKSCOPE_NO_OP"]
    pub(crate) safe static NO_OP: MPI_Op;
    #[link_name = "RANKSCOPE_BYTE"]
    pub(crate) safe static BYTE: MPI_Datatype;
    #[link_name = "RANKSCOPE_COMMON_TYPES"]
    pub(crate) safe static COMMON_TYPES: [MPI_Datatype; 16];
    #[link_name = "RANKSCOPE_HEADER_VERSION"]
    safe static HEADER_VERSION: *const c_char;
    #[link_name = "RSMPI_ANY_SOURCE"]
    pub(crate) safe static ANY_SOURCE: c_int;
    #[link_name = "RSMPI_PROC_NULL"]
    pub(crate) safe static PROC_NULL: c_int;
}

/// Returns the binary interface that the wrappers were compiled for.
pub const fn abi() -> Abi {
    include!(concat!(env!("OUT_DIR"), "/abi.rs"))
}

pub(crate) const IS_OPEN_MPI: bool = matches!(abi(), Abi::OpenMpi);

/// Names the MPI whose `mpi.h` the wrappers were compiled with, as in `Open MPI v4.1.4`.
pub fn header_version() -> String {
    // SAFETY: `constants.c` points it at a string literal.
    unsafe { CStr::from_ptr(HEADER_VERSION) }.to_string_lossy().into()
}
