//! Reads the text of a topology file, and builds error messages that name the file and the line.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use rankscope_model::limits::TOPOLOGY_BYTES;

/// Why a topology file cannot be used. The message names the file, and the line if there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A file, or a line of it.
#[derive(Clone)]
pub(crate) struct Location {
    pub file: Rc<Path>,
    /// The line number, counted from 1. It is 0 for the file as a whole.
    pub line: usize,
}

impl Location {
    /// Returns the location of `line` in the same file.
    pub(crate) fn at(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line }
    }

    /// Returns an error that gives this location and `cause`.
    pub(crate) fn error(&self, cause: impl std::fmt::Display) -> Error {
        match (self.file.display(), self.line) {
            (file, 0) => Error(format!("{file}: {cause}")),
            (file, line) => Error(format!("{file}: line {line}: {cause}")),
        }
    }
}

/// Reads a file with its line ends normalised, and subtracts its size from `bytes_left`. Bytes that are not UTF-8
/// are tolerated, because they occur in comments.
pub(crate) fn read_text(path: &Path, bytes_left: &mut u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(*bytes_left + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    let too_large = || format!("the topology is larger than the limit of {} MiB", TOPOLOGY_BYTES >> 20);
    *bytes_left = bytes_left.checked_sub(bytes.len() as u64).ok_or_else(too_large)?;
    if bytes.contains(&0) {
        return Err("it is not text in UTF-8; save it as that".into());
    }
    Ok(String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        // Text that is copied from a web page has no-break spaces, which YAML does not take for spaces.
        .replace('\u{a0}', " "))
}
