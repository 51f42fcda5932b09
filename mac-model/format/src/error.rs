//! The errors of opening a recording, and of reading or writing one of its records.

use std::path::PathBuf;

/// Why a recording cannot be opened or read. The messages are for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system reported an error.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder that was being used.
        path: PathBuf,
        /// The operating system's error.
        cause: std::io::Error,
    },
    /// This folder has no segment, which is the file that one launch of a job writes.
    #[error("{} holds no rankscope recording; name the folder that was given to `rankscope run -o`", .0.display())]
    NoRecording(PathBuf),
    /// The folder has segments, but not the one that was asked for.
    #[error("{} has no segment {wanted}; its newest is {newest}", folder.display())]
    NoSuchSegment {
        /// The run's folder.
        folder: PathBuf,
        /// The number that was asked for.
        wanted: u32,
        /// The highest number in the folder.
        newest: u32,
    },
    /// This file does not start with a recording's header.
    #[error("{} is not a rankscope recording", .0.display())]
    NotARecording(PathBuf),
    /// The file is from a development build that came before the first release.
    #[error("{} has format version {found}, which no release of rankscope wrote; record the run again", path.display())]
    TooOld {
        /// The file.
        path: PathBuf,
        /// The version in its header.
        found: u32,
    },
    /// The file was written by a later rankscope.
    #[error("{} has format version {found}, but this rankscope reads up to {supported}; upgrade it", path.display())]
    TooNew {
        /// The file.
        path: PathBuf,
        /// The version in its header.
        found: u32,
        /// The version that this build reads.
        supported: u32,
    },
}

impl Error {
    /// Returns a function for `map_err` that adds `path` to an I/O error.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }
}

/// Why a record cannot be read or written. Each message completes the sentence "the record ...".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RecordError {
    /// The bytes end inside the record, as when the writer was killed or is still writing.
    #[error("is cut short")]
    Torn,
    /// The record's bytes do not match its CRC.
    #[error("fails its checksum")]
    Checksum,
    /// The payload is, or claims to be, above the size limit.
    #[error("is larger than the limit of {} MiB", rankscope_model::limits::RECORD_BYTES >> 20)]
    TooLarge,
    /// The payload is not valid for the record's kind.
    #[error("is malformed")]
    Malformed,
}

impl From<RecordError> for std::io::Error {
    fn from(error: RecordError) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, format!("a record {error}"))
    }
}
