//! Carries each rank's records to rank 0, without ever blocking the application.
//!
//! | Module | Its part of the way |
//! |---|---|
//! | `send_queue` | Holds a rank's unsent records, and merges their frames while they wait |
//! | `node` | Carries them through shared memory to the node's *leader*, its first rank |
//! | `tree` | Carries them from leader to leader through MPI |
//! | `file_relay` | Carries them to rank 0 through the run's folder, while the tree stands still |
//! | `route` | Joins those parts for the helper thread, which runs all of them but the tree |

mod file_relay;
pub(crate) mod node;
pub(crate) mod route;
pub(crate) mod send_queue;
pub(crate) mod tree;
