//! Merges each rank's frames as they stream by, holding one for each rank.

use std::collections::BTreeMap;

use rankscope_model::frame::{Frame, StepRange};
use rankscope_model::record::{Batch, Record};

use crate::compressed_frame::CompressedFrame;

/// Frames are held ready for merging up to this weight, about 2 MB. The rest are packed, which is slower.
const OPEN_WEIGHT: usize = 40_000;

/// The grading that leaves a rank 4 to 8 frames of one width, however long the run.
pub const OUTLINE: u64 = 1;

enum Held {
    Open(Box<Frame>),
    Packed(CompressedFrame),
}

pub struct Merger {
    grading: u64,
    /// The furthest position on each axis.
    newest: [u64; 2],
    /// By rank.
    held: BTreeMap<u32, Held>,
    open_weight: usize,
}

impl Merger {
    pub fn new(grading: u64, newest: [u64; 2]) -> Self {
        Self { grading, newest, held: BTreeMap::new(), open_weight: 0 }
    }

    /// Returns what can grow no further, and the symbols, which are not kept waiting.
    pub fn add(&mut self, mut batch: Batch) -> Option<Record> {
        let mut frames: Vec<Frame> =
            self.held.remove(&batch.rank).map(|held| self.open(held)).into_iter().collect();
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

    pub fn finish(mut self) -> impl Iterator<Item = Record> {
        let held = std::mem::take(&mut self.held).into_iter();
        held.map(move |(rank, held)| {
            Record::Batch(Batch { rank, frames: vec![self.open(held)], ..Batch::default() })
        })
    }

    /// Judged by the aligned block round both, so that all ranks end up with the same boundaries.
    fn may_join(&self, kept: StepRange, next: StepRange) -> bool {
        let (start, last) = (kept.start.min(next.start), kept.end.max(next.end) - 1);
        let width = 1_u128 << (u64::BITS - (start ^ last).leading_zeros());
        let newest = u128::from(self.newest[kept.axis as usize]);
        let is_narrow = match self.grading {
            OUTLINE => 4 * width <= newest,
            grading => {
                width * u128::from(grading) <= newest.saturating_sub(u128::from(start) / width * width)
            }
        };
        let overlap = next.start < kept.end && kept.start < next.end;
        kept.axis == next.axis && (overlap || is_narrow)
    }

    fn hold(&mut self, rank: u32, frame: Frame) {
        let weight = self.open_weight + frame.data.weight();
        let held = if weight <= OPEN_WEIGHT {
            self.open_weight = weight;
            Held::Open(Box::new(frame))
        } else {
            Held::Packed(CompressedFrame::new(frame))
        };
        self.held.insert(rank, held);
    }

    fn open(&mut self, held: Held) -> Frame {
        match held {
            Held::Open(frame) => {
                self.open_weight -= frame.data.weight();
                *frame
            }
            Held::Packed(packed) => packed.unpack(),
        }
    }
}
