//! The files in a run's folder: the recording, the control file and the stall file.
//!
//! Each launch of a job writes one [`Segment`]: a header followed by checksummed records. Rank 0 appends to it with
//! [`encode`] and keeps it small with a [`Compactor`], while viewers follow it with a [`SegmentReader`].
//! `docs/format.md` gives the byte layout. Through the [`control`] file, viewers send steering commands to rank 0.
//! Through the [`stall_file`], blocked ranks tell rank 0 what they wait for. [`ResumeOffset`] lets a remote viewer
//! continue after a reconnect, and [`TrackedSegment`] finds a segment whose folder was renamed.

#![forbid(unsafe_code)]

mod batch;
mod codec;
mod columns;
mod compaction;
mod compaction_header;
pub mod compressed_frame;
pub mod control;
pub mod disk_full;
mod error;
mod framing;
mod payload;
mod reader;
mod segment;
pub mod stall_file;
mod tracked_segment;

use std::time::Duration;

pub use self::codec::{decode, decode_unless_batch, encode, is_end, symbols_in, warnings_in};
pub use self::compaction::{CompactionPlan, Compactor};
pub use self::compaction_header::ResumeOffset;
pub use self::error::{Error, RecordError};
pub use self::framing::{file_header, read_record};
pub use self::reader::{ReadPosition, SegmentReader};
pub use self::segment::Segment;
pub use self::tracked_segment::TrackedSegment;

/// A running job updates its segment's modification time every second. After this long without an update, a
/// viewer takes the job to have stopped.
pub const LIVENESS_TIMEOUT: Duration = Duration::from_secs(10);
