//! Keeps a frame, which is what a rank did over a range of steps, in about a fifth of the memory.
//!
//! Readers and compaction hold very many frames, and decompress only those that they need.

use rankscope_log::OrLog;
use rankscope_model::frame::{Frame, FrameData, StepRange};
use rankscope_model::record::Batch;
use rankscope_model::table::Bounds;
use rankscope_model::timeline::TimelineItem;

use crate::batch;

/// A [`Frame`] as compressed bytes, with the fields that are needed to search for it.
#[derive(Clone, Debug)]
pub struct CompressedFrame {
    /// The steps or 10 ms ticks that the frame covers.
    pub range: StepRange,
    /// The first and last step number as users see them.
    pub step_numbers: Option<(i64, i64)>,
    /// The start and the end, in nanoseconds since the recording began.
    pub span_ns: (u64, u64),
    /// The first and last launch (start of the job) that the data comes from. The encoding does not store them.
    launches: Bounds<u32>,
    bytes: Box<[u8]>,
}

impl CompressedFrame {
    /// Compresses `frame`.
    pub fn new(frame: Frame) -> Self {
        Self {
            range: frame.range,
            step_numbers: frame.step_numbers(),
            span_ns: frame.data.span_ns.0.unwrap_or_default(),
            launches: frame.data.launches,
            bytes: compress(frame),
        }
    }

    /// Decompresses the frame. Its data is empty if it was above the size limit of a record.
    pub fn unpack(&self) -> Frame {
        // Decoding fails only for the empty bytes of a frame that was too large, which `compress` has logged.
        let frame = batch::decode(&self.bytes).ok().and_then(|mut batch| batch.frames.pop());
        let data = frame.map(|frame| frame.data).unwrap_or_default();
        Frame { range: self.range, data: FrameData { launches: self.launches, ..data } }
    }
}

fn compress(frame: Frame) -> Box<[u8]> {
    let bytes = batch::encode(&Batch { frames: vec![frame], ..Batch::default() });
    // The bytes are copied, because shrinking the compressor's oversized buffer would leave holes in the heap.
    bytes.or_log("compress a frame").unwrap_or_default().as_slice().into()
}

impl TimelineItem for CompressedFrame {
    fn range(&self) -> StepRange {
        self.range
    }

    /// Returns the size in bytes.
    fn weight(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }

    fn merge_with(&mut self, other: &Self) {
        let mut frame = self.unpack();
        frame.merge_with(&other.unpack());
        *self = Self::new(frame);
    }
}
