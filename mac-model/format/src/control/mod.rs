//! The control file, through which a viewer or `rankscope control` sends steering commands, such as "pause", to
//! rank 0.
//!
//! It lies next to the recording, so steering needs no network port. Rank 0 replies through the recording. A viewer
//! [connects](connect) with a [`Lease`], a random ID that it repeats in heartbeats. A pause that the viewer
//! requested ends when the heartbeats stop, so a dead viewer cannot hold up a job.

mod client;
mod file;
mod message;

pub use self::client::connect;
pub use self::file::{ControlFile, ControlMessages};
pub use self::message::{ControlMessage, Lease, random_id};
