//! A frame kept as compressed bytes, in about a fifth of the memory.

use rankscope_model::frame::{Frame, FrameData, StepRange};
use rankscope_model::table::Bounds;
use rankscope_model::timeline::TimelineItem;

#[derive(Clone, Debug)]
pub struct CompressedFrame {
    pub range: StepRange,
    pub step_numbers: Option<(i64, i64)>,
    pub span_ns: (u64, u64),
    /// No recording stores them.
    launches: Bounds<u32>,
    bytes: Box<[u8]>,
}

impl CompressedFrame {
    pub fn new(frame: Frame) -> Self {
        Self {
            range: frame.range,
            step_numbers: frame.step_numbers(),
            span_ns: frame.data.span_ns.0.unwrap_or_default(),
            launches: frame.data.launches,
            bytes: crate::pack(frame),
        }
    }

    /// Empty if the frame was past the limit of a record.
    pub fn unpack(&self) -> Frame {
        let activity = crate::unpack(&self.bytes).map(|frame| frame.data).unwrap_or_default();
        Frame { range: self.range, data: FrameData { launches: self.launches, ..activity } }
    }
}

impl TimelineItem for CompressedFrame {
    fn range(&self) -> StepRange {
        self.range
    }

    /// In bytes.
    fn weight(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }

    fn merge_with(&mut self, other: &Self) {
        let mut frame = self.unpack();
        frame.merge_with(&other.unpack());
        *self = Self::new(frame);
    }
}
