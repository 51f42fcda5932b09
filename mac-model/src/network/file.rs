//! Reads a topology file of any kind that we know.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use super::{Network, conf, ibnetdiscover, yaml};
use crate::limits::TOPOLOGY_BYTES;

/// Names the file, and the line where there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

#[derive(Clone)]
pub(super) struct Place {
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

impl Network {
    /// The kind is told from the content, as users name their copies freely.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (file, mut room) = (Place { file: path.into(), line: 0 }, TOPOLOGY_BYTES);
        let text = text_of(path, &mut room).map_err(|cause| file.error(cause))?;
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let is_yaml = |first: &str| first.starts_with(['-', '[', '{', '%']) || first.starts_with("topology:");
        let network = if lines.clone().any(ibnetdiscover::starts_a_record) {
            ibnetdiscover::read(&text, &file)?
        } else if lines.next().is_some_and(is_yaml) {
            yaml::read(&text, &file)?
        } else {
            conf::read(&text, &file, room)?
        };
        if network.switches.iter().all(|switch| switch.hosts.is_empty()) {
            return Err(file.error("it puts no host under a switch or in a block"));
        }
        Ok(network)
    }
}

/// Takes the file's size from `room`. Bytes that are not UTF-8 occur in comments, and so are let pass.
pub(super) fn text_of(path: &Path, room: &mut u64) -> Result<String, String> {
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
