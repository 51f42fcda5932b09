//! Reads single frames from a recording when they are asked for.
//!
//! A frame is what one rank did over a range of steps, and a batch is the record that holds some of them. A segment
//! is the file of one launch.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::{Extent, OpenSegment, RecordError, decode};
use rankscope_log::log;
use rankscope_model::cells_of_fields;
use rankscope_model::frame::Frame;
use rankscope_model::record::Record;
use serde::{Deserialize, Serialize};

/// Where a frame lies in its segment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Location {
    /// The offset and the length of its batch.
    pub offset: u64,
    pub bytes: u32,
    /// Its position in the batch.
    pub position: u32,
}
cells_of_fields!(Location { offset: u64, bytes: u32, position: u32 });

/// An open segment, from which frames are read.
#[derive(Debug)]
pub struct FrameFile {
    /// The file.
    pub segment: OpenSegment,
    has_failed: AtomicBool,
}

impl FrameFile {
    /// Reads frames from `segment`.
    pub fn new(segment: OpenSegment) -> Self {
        Self { segment, has_failed: false.into() }
    }

    /// Warns, the first time only, that the frame at `location` could not be read.
    pub(crate) fn report_failure(&self, location: Location, error: &io::Error) {
        if !self.has_failed.swap(true, Relaxed) {
            log(format_args!(
                "warning: {}: cannot read byte {}: {error}; the figures of single steps lack what was stored there, \
                 but those of the whole run are complete",
                self.segment.path().display(),
                location.offset
            ));
        }
    }
}

/// Keeps the rest of the last batch that was read, because its frames are mostly asked for one after another.
#[derive(Default)]
pub(crate) struct BatchCache {
    offset: u64,
    frames: Vec<Option<Frame>>,
}

impl BatchCache {
    /// Returns the frame at `location`, with the rank's own symbol IDs. All calls must pass the same file.
    pub(crate) fn take(&mut self, file: &FrameFile, location: Location) -> io::Result<Frame> {
        let Location { offset, bytes, position } = location;
        let take = |frames: &mut [Option<Frame>]| frames.get_mut(position as usize)?.take();
        if offset == self.offset
            && let Some(frame) = take(&mut self.frames)
        {
            return Ok(frame);
        }
        file.segment.read_each(&[Extent { offset, bytes, rank: 0 }], |_, mut record| {
            let Some(Record::Batch(batch)) = decode(&mut record)? else {
                return Err(io::Error::from(RecordError::Malformed));
            };
            (self.offset, self.frames) = (offset, batch.frames.into_iter().map(Some).collect());
            Ok(())
        })?;
        Ok(take(&mut self.frames).ok_or(RecordError::Malformed)?)
    }
}
