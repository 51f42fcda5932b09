//! Reads a topology file of any kind that we know.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use rankscope_model::limits::TOPOLOGY_BYTES;

/// Names the file, and the line where there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

#[derive(Clone)]
pub(crate) struct Place {
    pub file: Rc<Path>,
    /// From 1; 0 is the whole file.
    pub line: usize,
}

impl Place {
    pub fn at(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line }
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        match (self.file.display(), self.line) {
            (file, 0) => Error(format!("{file}: {cause}")),
            (file, line) => Error(format!("{file}: line {line}: {cause}")),
        }
    }
}

/// Takes the file's size from `room`. Bytes that are not UTF-8 occur in comments, and so are let pass.
pub(crate) fn text_of(path: &Path, room: &mut u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(*room + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    let too_large = || format!("the topology is larger than the limit of {} MiB", TOPOLOGY_BYTES >> 20);
    *room = room.checked_sub(bytes.len() as u64).ok_or_else(too_large)?;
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
