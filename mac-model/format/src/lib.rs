//! Recordings on disk. `docs/format.md` gives the byte layout.

#![forbid(unsafe_code)]

mod codec;
mod columns;
mod compaction;
mod compaction_header;
pub mod compressed_frame;
pub mod control;
pub mod disk_full;
mod folder;
mod reader;
pub mod stall_file;
mod tracked;

use std::path::PathBuf;
use std::time::Duration;

pub use codec::{
    FORMAT_VERSION, decode, decode_unless_batch, encode, file_header, is_end, symbols_in, warnings_in,
};
pub(crate) use codec::{decode_page, encode_page, pack, unpack};
pub use compaction::{CompactionPlan, Compactor};
pub use compaction_header::ResumeOffset;
pub use folder::Segment;
pub use reader::{ReadPosition, SegmentReader, read_record};
pub use tracked::TrackedSegment;

/// A viewer takes a job that gives no sign of life for this long to have stopped.
pub const LIVENESS_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{} holds no rankscope recording; name the folder that was given to `rankscope run -o`", .0.display())]
    NoRecording(PathBuf),
    #[error("{} has no segment {wanted}; its newest is {newest}", folder.display())]
    NoSuchSegment { folder: PathBuf, wanted: u32, newest: u32 },
    #[error("{} is not a rankscope recording", .0.display())]
    NotARecording(PathBuf),
    #[error("{} has format version {found}, but this rankscope reads up to {FORMAT_VERSION}; upgrade it", path.display())]
    TooNew { path: PathBuf, found: u32 },
}

impl Error {
    fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }
}

/// Why a record cannot be read or written.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RecordError {
    #[error("is cut short")]
    Torn,
    #[error("fails its checksum")]
    Checksum,
    #[error("is larger than the limit of {} MiB", rankscope_model::limits::RECORD_BYTES >> 20)]
    TooLarge,
    #[error("is malformed")]
    Malformed,
}
