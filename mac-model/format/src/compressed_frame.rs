//! A frame kept as compressed bytes, in about a fifth of the memory.

use rankscope_model::frame::{Activity, Frame, Window};
use rankscope_model::table::Bounds;
use rankscope_model::timeline::Span;

#[derive(Clone, Debug)]
pub struct Packed {
    pub window: Window,
    pub numbers: Option<(i64, i64)>,
    pub span_ns: (u64, u64),
    /// No recording stores them.
    launches: Bounds<u32>,
    bytes: Box<[u8]>,
}

impl Packed {
    pub fn of(frame: Frame) -> Self {
        Self {
            window: frame.window,
            numbers: frame.numbers(),
            span_ns: frame.activity.span_ns.0.unwrap_or_default(),
            launches: frame.activity.launches,
            bytes: crate::pack(frame),
        }
    }

    /// Empty if the frame was past the limit of a record.
    pub fn unpack(&self) -> Frame {
        let activity = crate::unpack(&self.bytes).map(|frame| frame.activity).unwrap_or_default();
        Frame { window: self.window, activity: Activity { launches: self.launches, ..activity } }
    }
}

impl Span for Packed {
    fn window(&self) -> Window {
        self.window
    }

    /// In bytes.
    fn weight(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }

    fn absorb(&mut self, other: &Self) {
        let mut frame = self.unpack();
        frame.absorb(&other.unpack());
        *self = Self::of(frame);
    }
}
