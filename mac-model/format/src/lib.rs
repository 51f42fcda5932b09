//! The files in a run's folder: the recording, its index, the control file, the stall file and the relay file.
//!
//! Each launch of a job writes one [`Segment`]: a header followed by checksummed records. Rank 0 appends to it with
//! [`encode`] and keeps it small with a [`Compactor`], while viewers follow it with a [`SegmentReader`].
//! An [`OpenSegment`] and its [`RecordMap`] give access to any record, and an [`index_file`] saves reading them all.
//! `docs/format.md` gives the byte layout. Through the [`control`] file, viewers send steering commands to rank 0.
//! Through the [`stall_file`], blocked ranks tell rank 0 what they wait for. Through the [`relay_file`], nodes
//! pass it their records while MPI does not. [`ResumeOffset`] lets a remote viewer
//! continue after a reconnect, and [`TrackedSegment`] finds a segment whose folder was renamed.

#![forbid(unsafe_code)]

mod batch;
mod codec;
pub mod columns;
mod compaction;
mod compaction_header;
pub mod control;
pub mod disk_full;
mod error;
pub mod events;
pub mod frames;
mod framing;
pub mod index_file;
mod open_segment;
mod payload;
mod reader;
mod record_map;
pub mod relay_file;
mod segment;
pub mod stall_file;
mod tracked_segment;
mod version_3;

use std::time::Duration;

pub use self::batch::BatchOutline;
pub use self::codec::{
    batch_outline, decode, decode_unless_batch, encode, is_end, is_trace, outlines_in, trace_bytes_in,
    warnings_in,
};
pub use self::compaction::{CompactionPlan, Compactor, merge_batches};
pub use self::compaction_header::ResumeOffset;
pub use self::error::{Error, RecordError};
pub use self::framing::{file_header, move_whole_records, read_record};
pub use self::open_segment::{Extent, OpenSegment, is_at};
pub use self::reader::{ReadPosition, SegmentReader};
pub use self::record_map::RecordMap;
pub use self::segment::{Segment, remove_if_present};
pub use self::tracked_segment::TrackedSegment;

/// A running job updates its segment's modification time every second. After this long without an update, a
/// viewer takes the job to have stopped.
pub const LIVENESS_TIMEOUT: Duration = Duration::from_secs(10);
