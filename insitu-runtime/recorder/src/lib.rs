//! The counters of one rank's threads, and the frames that are cut from them.

pub mod patch;
