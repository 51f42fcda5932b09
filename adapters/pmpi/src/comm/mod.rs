//! What the wrappers know about communicators and windows.
//!
//! A call names its peers by their ranks in a communicator, but traffic is recorded by world rank. An
//! `info::CommInfo` converts between the two, and `cache` reads one from MPI once for each communicator.
//! `comm_id` and `history` identify a communicator across ranks and count its collective calls, so that the
//! watchdog (the thread that examines a stalled rank) can tell which blocked calls match each other.
//!
//! `groups` translates the members of an MPI group.

pub(crate) mod cache;
pub(crate) mod comm_id;
mod groups;
pub(crate) mod history;
pub(crate) mod info;
