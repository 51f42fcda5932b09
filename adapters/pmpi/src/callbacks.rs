//! Callbacks from a running MPI wrapper to the modules that install the wrappers and describe blocked calls.
//!
//! Those modules import the table of all wrappers, so the wrappers cannot import them in turn. They register these
//! functions instead, before any wrapper can be reached.

use std::sync::OnceLock;

pub(crate) static CALLBACKS: OnceLock<Callbacks> = OnceLock::new();

pub(crate) struct Callbacks {
    /// Runs when `MPI_Init` has succeeded under `rankscope run`, whether or not the recording has started.
    pub after_start: fn(),
    /// Runs when the program calls `MPI_Finalize`, before the recording ends.
    pub before_finalize: fn(),
    /// Runs whenever a communicator or a window is used for the first time.
    pub on_new_comm: fn(),
}
