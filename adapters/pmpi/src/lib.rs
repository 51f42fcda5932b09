//! The MPI wrappers, and what puts them between a program and the MPI library that it has loaded.
//!
//! A wrapper takes each argument as one machine word and passes it on untouched, so one template serves C
//! and Fortran. Arguments are interpreted only after the call has succeeded, and only those that MPI says
//! are significant on this rank. The watchdog alone looks earlier, at those of a call that is blocked.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("the MPI wrappers rely on the calling conventions of 64-bit Linux");

mod arguments;
mod attach;
mod bypass;
mod clues;
mod collective;
mod completion;
mod constants;
mod datatype;
mod entry;
mod failed_request;
mod fortran;
mod forward;
mod groups;
mod interpose;
mod kin;
mod lifecycle;
mod peers;
mod ranks;
mod receive;
mod requests;
mod spec;
mod status;
mod suspense;
mod transfer;
mod wrapper;

pub use attach::{attach, attach_to_loaded_mpi, attached_identity};
pub use constants::{abi, header_version};

#[allow(non_snake_case, clippy::too_many_arguments)]
mod generated {
    use std::ffi::c_int;

    use rankscope_runtime::mpi_events::MpiFunction;

    use crate::arguments::{Binding, Word};
    use crate::entry::{Entry, entry};
    use crate::spec::{Family, Role, Spec};
    use crate::suspense::explain;
    use crate::wrapper::{Learnt, Wrapper};

    include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));
}
