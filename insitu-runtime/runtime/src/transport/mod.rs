//! Carries each rank's records to rank 0, without ever blocking the application.

pub(crate) mod send_queue;
pub(crate) mod tree;
