//! Carries each rank's records to rank 0, without ever blocking the application.
//!
//! `send_queue` holds a rank's unsent records. `tree` passes them to the first rank of the node, and from there
//! between nodes.

pub(crate) mod send_queue;
pub(crate) mod tree;
