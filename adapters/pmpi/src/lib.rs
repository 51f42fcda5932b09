//! The MPI wrappers, and the code that puts them between a program and the MPI library that it has loaded.
//!
//! A wrapper calls the real MPI function and reports its time and traffic to the recorder, through
//! [`rankscope_runtime::mpi_events`]. It takes each argument as one machine word, so one generic body serves C and
//! Fortran. It passes the arguments on unchanged, except that it supplies ignored statuses and a missing `ierror`.
//!
//! Most arguments are interpreted only after the call has succeeded, and only if MPI says that they are significant on
//! this rank. Three things are read before the call: the requests that it may free (`SavedRequests::save`), a matched
//! message (`matched_message`), and what it may block on (`blocked_args::before_call`). The last is for the
//! watchdog, the thread that reports a rank which stays in one call for too long.
//!
//! | Job | Modules |
//! |---|---|
//! | Install the wrappers | `attach`, `interpose`, `bypass`, `entry_point` |
//! | Run a wrapper | `templates`, `wrapper`, `forward`, `lifecycle` |
//! | Read a call | `spec`, `arguments`, `fortran`, `status`, `datatype` |
//! | Count its traffic | `transfer`, `collective`, `comm`, `request` |
//! | Describe it to a trace | `trace` |
//! | Explain a blocked call | `blocked_args`, `wait_info` |
//!
//! The build script generates one wrapper for each function in `calls.txt` and each language binding.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
compile_error!("the MPI wrappers rely on the calling conventions of 64-bit Linux");

mod arguments;
mod attach;
mod blocked_args;
mod bypass;
mod callbacks;
mod collective;
mod comm;
mod constants;
mod datatype;
mod entry_point;
mod fortran;
mod forward;
mod interpose;
mod lifecycle;
mod own_call;
mod request;
mod spec;
mod status;
mod templates;
mod trace;
mod traffic_event;
mod transfer;
mod wait_info;
mod wrapper;

pub use attach::{attach, attach_to_loaded_mpi, attached_identity};
pub use constants::{abi, header_version};
