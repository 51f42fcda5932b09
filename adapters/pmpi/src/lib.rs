//! The MPI wrappers. Linking this crate, or preloading a library that holds it, is all that it takes.
//!
//! A wrapper takes each argument as one machine word and passes it on untouched, so one template serves C
//! and Fortran. Arguments are interpreted only after the call has succeeded, and only those that MPI says
//! are significant on this rank. The watchdog alone looks earlier, at those of a call that is blocked.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("the MPI wrappers rely on the calling conventions of 64-bit Linux");

mod arguments;
mod clues;
mod collective;
mod completion;
mod constants;
mod datatype;
mod export;
mod fortran;
mod groups;
mod kin;
mod lifecycle;
mod linker;
mod peers;
mod ranks;
mod rebind;
mod receive;
mod requests;
mod spec;
mod status;
mod suspense;
mod transfer;
mod wrapper;

pub use lifecycle::restart_if_another_mpi;
pub use rebind::{rebind_if_bypassed, rebind_loaded_objects};

#[allow(non_snake_case, clippy::too_many_arguments)]
mod generated {
    use std::ffi::c_int;

    use rankscope_runtime::probe::Function;

    use crate::arguments::{Binding, Word};
    use crate::export::export;
    use crate::spec::{Family, Role, Spec};
    use crate::suspense::explain;
    use crate::wrapper::{Learnt, Wrapper};

    include!(concat!(env!("OUT_DIR"), "/wrappers.rs"));
}
