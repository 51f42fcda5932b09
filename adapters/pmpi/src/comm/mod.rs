//! What the wrappers know about communicators and windows.
//!
//! A call names its peers by their ranks in a communicator, but traffic is recorded by world rank. `translation`
//! converts between the two, from an `info::CommInfo` that `cache` reads from MPI once for each communicator.
//! `comm_id` and `history` identify a communicator across ranks and count its collective calls, so that the
//! watchdog (the thread that examines a stalled rank) can tell which blocked calls match each other.
//!
//! `world_like` is the lock-free fast path for communicators that have the world's ranks in the world's order.
//! `groups` translates the members of an MPI group.

pub(crate) mod cache;
pub(crate) mod comm_id;
mod groups;
pub(crate) mod history;
pub(crate) mod info;
pub(crate) mod translation;
mod world_like;
