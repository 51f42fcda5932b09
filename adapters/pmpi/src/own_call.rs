//! Makes the MPI calls that the wrappers need for themselves, such as asking for a communicator's size.
//!
//! Their arguments are valid, so they fail only if MPI runs out of resources. The application's call must go on even
//! then, so the failure is only written to the debug log, and the outputs keep their initial values.

use std::ffi::c_int;

/// Calls a function of [`mpi::ffi`], and logs its error code unless that is `MPI_SUCCESS`.
macro_rules! own_call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match mpi::ffi::$function($($argument),*) {
            0 => {}
            code => $crate::own_call::log_failure(stringify!($function), code),
        }
    };
}
pub(crate) use own_call;

#[cold]
#[track_caller]
pub(crate) fn log_failure(function: &str, code: c_int) {
    rankscope_log::debug(format_args!("{function} failed with error code {code}"));
}
