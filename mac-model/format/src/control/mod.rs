//! The control file, through which a viewer or `rankscope control` sends steering commands to rank 0.

mod client;
mod file;
mod message;

pub use self::client::connect;
pub use self::file::{ControlFile, ControlMessages};
pub use self::message::{ControlMessage, Lease, random_id};
