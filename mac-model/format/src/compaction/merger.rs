//! Merges each rank's frames as compaction reads them, holding back only the one frame per rank that may still
//! grow.
//!
//! A frame is what a rank did over a range of steps. At resolution R, a merged frame may span 1/R of its distance
//! from the newest step, so that recent steps keep more detail than old ones. A frame's weight is its size in table
//! rows. Its positions lie on one of two axes: steps, or 10 ms ticks.

use std::collections::BTreeMap;

use rankscope_model::frame::{Frame, StepRange};
use rankscope_model::record::{Batch, Record};

use crate::compressed_frame::CompressedFrame;

/// Held frames stay uncompressed up to this total weight, about 2 MB. The rest are compressed, which is slower.
const MAX_PLAIN_WEIGHT: usize = 40_000;

/// The lowest resolution above 0. It leaves each rank 4 to 8 frames of equal width, however long the run is.
pub(super) const MIN_RESOLUTION: u64 = 1;

enum HeldFrame {
    Plain(Box<Frame>),
    Compressed(CompressedFrame),
}

/// The state of one merging pass over a recording.
pub(super) struct Merger {
    resolution: u64,
    /// The highest position on each axis, indexed by `Axis`.
    newest: [u64; 2],
    /// The newest frame of each rank, which the next one may merge into.
    held: BTreeMap<u32, HeldFrame>,
    /// The weight of the held frames that are not compressed.
    plain_weight: usize,
}

impl Merger {
    pub(super) fn new(resolution: u64, newest: [u64; 2]) -> Self {
        Self { resolution, newest, held: BTreeMap::new(), plain_weight: 0 }
    }

    /// Merges a batch's frames. Returns a batch of those that can grow no further, with all the new symbols.
    pub(super) fn add(&mut self, mut batch: Batch) -> Option<Record> {
        let mut frames: Vec<Frame> =
            self.held.remove(&batch.rank).map(|held| self.release(held)).into_iter().collect();
        for frame in batch.frames {
            match frames.last_mut() {
                Some(kept) if self.may_join(kept.range, frame.range) => kept.merge_with(&frame),
                _ => frames.push(frame),
            }
        }
        if let Some(frame) = frames.pop_if(|_| !batch.last) {
            self.hold(batch.rank, frame);
        }
        batch.frames = frames;
        (batch.last || !batch.frames.is_empty() || !batch.new_symbols.is_empty())
            .then_some(Record::Batch(batch))
    }

    /// Returns a batch for each frame that is still held.
    pub(super) fn finish(mut self) -> impl Iterator<Item = Record> {
        let held = std::mem::take(&mut self.held).into_iter();
        held.map(move |(rank, held)| {
            Record::Batch(Batch { rank, frames: vec![self.release(held)], ..Batch::default() })
        })
    }

    /// Returns whether two frames may merge. The test uses the smallest aligned block of 2ⁿ positions around both,
    /// so that all ranks end up with the same boundaries.
    fn may_join(&self, kept: StepRange, next: StepRange) -> bool {
        let (start, last) = (kept.start.min(next.start), kept.end.max(next.end) - 1);
        let width = 1_u128 << (u64::BITS - (start ^ last).leading_zeros());
        let newest = u128::from(self.newest[kept.axis as usize]);
        let is_narrow = match self.resolution {
            MIN_RESOLUTION => 4 * width <= newest,
            resolution => {
                width * u128::from(resolution) <= newest.saturating_sub(u128::from(start) / width * width)
            }
        };
        let overlap = next.start < kept.end && kept.start < next.end;
        kept.axis == next.axis && (overlap || is_narrow)
    }

    fn hold(&mut self, rank: u32, frame: Frame) {
        let weight = self.plain_weight + frame.data.weight();
        let held = if weight <= MAX_PLAIN_WEIGHT {
            self.plain_weight = weight;
            HeldFrame::Plain(Box::new(frame))
        } else {
            HeldFrame::Compressed(CompressedFrame::new(frame))
        };
        self.held.insert(rank, held);
    }

    fn release(&mut self, held: HeldFrame) -> Frame {
        match held {
            HeldFrame::Plain(frame) => {
                self.plain_weight -= frame.data.weight();
                *frame
            }
            HeldFrame::Compressed(compressed) => compressed.unpack(),
        }
    }
}
