//! Call sites: the places in the program from which MPI functions are called.
//!
//! Ranks record only the return address. Rank 0 later looks up its function, file and line, and records those
//! separately.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// A return address as a module and a link-time offset, so that it is equal on every rank despite address
/// randomisation.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CodeAddress {
    /// The path of the program or library. It is empty if it is unknown, or if the limit on call sites was reached.
    pub module: String,
    /// The address as the linker laid the module out.
    pub offset: u64,
}

/// An MPI function together with the address from which it is called.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSite {
    /// The name of the MPI function.
    pub function: String,
    /// The return address of the call.
    pub address: CodeAddress,
}

/// The source position of an address. A field is empty or 0 if the module's symbols do not give it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceLocation {
    /// The address that was looked up.
    pub address: CodeAddress,
    /// The calling function's name, demangled and without its parameters.
    pub function: String,
    /// The path of the source file.
    pub file: String,
    /// The line in that file, counted from 1.
    pub line: u32,
}

impl CallSite {
    /// Returns whether it calls a blocking collective in which every member needs every other.
    pub fn involves_all(&self) -> bool {
        ["MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall", "MPI_Barrier"]
            .iter()
            .any(|name| self.function.starts_with(name))
    }
}

impl CodeAddress {
    /// Formats the address as `exchange (halo.c:42)`, or as `exchange (solver+0x12a4)` or `solver+0x12a4` if less
    /// is known.
    pub fn describe(&self, source: Option<&SourceLocation>) -> String {
        let name = |path| Path::new(path).file_name().unwrap_or_default().to_string_lossy();
        let location = match source {
            Some(SourceLocation { file, line: line @ 1.., .. }) => format!("{}:{line}", name(file)),
            _ if self.module.is_empty() => "an unknown place".into(),
            _ => format!("{}+{:#x}", name(&self.module), self.offset),
        };
        match source.filter(|source| !source.function.is_empty()) {
            Some(source) => format!("{} ({location})", source.function),
            None => location,
        }
    }
}
