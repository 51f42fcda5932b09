//! Where in the program an MPI function is called.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// A return address as the linker laid it out, which is the same on every rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CodeAddress {
    /// The path of the program or the library. Empty if it is unknown, or past the limit.
    pub module: String,
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSite {
    /// The MPI function.
    pub function: String,
    pub address: CodeAddress,
}

/// What rank 0 found at an address. A part that the module does not tell is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceLocation {
    pub address: CodeAddress,
    /// Demangled, without its parameters.
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl CodeAddress {
    /// `exchange (halo.c:42)`, or with less knowledge `exchange (solver+0x12a4)` or `solver+0x12a4`.
    pub fn describe(&self, source: Option<&SourceLocation>) -> String {
        let name = |path| Path::new(path).file_name().unwrap_or_default().to_string_lossy();
        let place = match source {
            Some(SourceLocation { file, line: line @ 1.., .. }) => format!("{}:{line}", name(file)),
            _ if self.module.is_empty() => "an unknown place".into(),
            _ => format!("{}+{:#x}", name(&self.module), self.offset),
        };
        match source.filter(|source| !source.function.is_empty()) {
            Some(source) => format!("{} ({place})", source.function),
            None => place,
        }
    }
}
