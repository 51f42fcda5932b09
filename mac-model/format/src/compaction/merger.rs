//! Merges each rank's frames as compaction reads them, holding back only the one frame per rank that may still
//! grow.
//!
//! A frame is what a rank did over a range of steps. At resolution R, a merged frame may span 1/R of its distance
//! from the newest step, so that recent steps keep more detail than old ones. A frame's
//! positions lie on one of two axes: steps, or 10 ms ticks.

use std::collections::BTreeMap;

use rankscope_model::frame::{Frame, StepRange};
use rankscope_model::record::{Batch, Record};

/// The lowest resolution above 0. It leaves each rank 4 to 8 frames of equal width, however long the run is.
pub(super) const MIN_RESOLUTION: u64 = 1;

/// The state of one merging pass over a block of ranks.
pub(super) struct Merger {
    resolution: u64,
    /// The highest position on each axis, indexed by `Axis`.
    newest: [u64; 2],
    /// The newest frame of each rank, which the next one may merge into.
    held: BTreeMap<u32, Frame>,
}

impl Merger {
    pub(super) fn new(resolution: u64, newest: [u64; 2]) -> Self {
        Self { resolution, newest, held: BTreeMap::new() }
    }

    /// Merges a batch's frames. Returns a batch of those that can grow no further, with all the new symbols.
    pub(super) fn add(&mut self, mut batch: Batch) -> Option<Record> {
        let mut frames: Vec<Frame> = self.held.remove(&batch.rank).into_iter().collect();
        for frame in batch.frames {
            match frames.last_mut() {
                Some(kept) if self.may_join(kept.range, frame.range) => kept.merge_with(&frame),
                _ => frames.push(frame),
            }
        }
        if let Some(frame) = frames.pop_if(|_| !batch.last) {
            self.held.insert(batch.rank, frame);
        }
        batch.frames = frames;
        (batch.last || !batch.frames.is_empty() || !batch.new_symbols.is_empty())
            .then_some(Record::Batch(batch))
    }

    /// Returns a batch for each frame that is still held.
    pub(super) fn finish(self) -> impl Iterator<Item = Record> {
        let held = self.held.into_iter();
        held.map(|(rank, frame)| Record::Batch(Batch { rank, frames: vec![frame], ..Batch::default() }))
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
        kept.overlaps(&next) || (kept.axis == next.axis && is_narrow)
    }
}
