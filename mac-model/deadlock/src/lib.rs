//! Finds which ranks of a stalled job wait for which, and whether some of them can never continue.
//!
//! Rank 0 reads the wait state that each stalled rank has written to a shared file. [`diagnose`] builds a wait-for
//! graph from those states and finds its deadlocks. [`Confirmation`] adds a check that the states were all true at
//! one moment. A deadlock is reported only if it is proved: whatever is unknown counts as able to continue.

#![forbid(unsafe_code)]

mod confirmation;
mod deadlock_sets;
mod diagnosis;
mod graph;
mod proof;

pub use self::confirmation::Confirmation;
pub use self::diagnosis::diagnose;
