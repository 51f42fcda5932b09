//! Finds which ranks of a stalled job wait for which, and whether some of them can never continue.

#![forbid(unsafe_code)]

mod confirmation;
mod deadlock_sets;
mod diagnosis;
mod graph;
mod proof;

pub use self::confirmation::Confirmation;
pub use self::diagnosis::diagnose;
