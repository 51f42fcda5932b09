//! Tests whether `LD_PRELOAD` names one of rankscope's libraries.
//!
//! An entry may be a bare file name or a path, so the tests look for a part of the file's name.

/// The start of the file name of every library of rankscope's.
pub(crate) const ANY_LIBRARY: &str = "librankscope";
/// The start of the file name of the library that `rankscope run` preloads.
pub const PRELOAD_LIBRARY: &str = "librankscope-preload";

/// Returns whether this process's `LD_PRELOAD` contains the file name `library`.
pub fn contains(library: &str) -> bool {
    std::env::var_os("LD_PRELOAD").is_some_and(|list| list.to_string_lossy().contains(library))
}

/// Returns whether `entry`, one `NAME=value` of an environment, preloads any library of rankscope's.
pub fn is_set_by(entry: &[u8]) -> bool {
    entry.strip_prefix(b"LD_PRELOAD=").is_some_and(|list| String::from_utf8_lossy(list).contains(ANY_LIBRARY))
}
