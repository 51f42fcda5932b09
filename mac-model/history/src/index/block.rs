//! A block of consecutive ranks, as it is stored in the index and while new frames are added to it.
//!
//! A frame is what one rank did over a range of steps. The ranks' totals are encoded as one list of frames, so each
//! column runs across the ranks, which tend to be alike.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use rankscope_format::index_file::{EncodedPart, PartName};
use rankscope_format::{RecordError, frames};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange};
use rankscope_model::symbols::SymbolId;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::directory::{Appender, Entry};
use crate::frame_file::{BatchCache, FrameFile, Location};
use crate::overview::is_whole;
use crate::rank::RankHistory;
use crate::stored_frame::{RunIds, Times};
use crate::timelines::Retention;

/// Totals are encoded together until they have this many rows, which bounds the encoder's memory.
const ROWS_PER_GROUP: usize = 8192;
/// The range that is stored with each total. It is not used.
const NO_RANGE: StepRange = StepRange { axis: Axis::Tick, start: 0, end: 1 };

/// A rank's newest frame. If it is a part of a long step, more pieces with the same range may follow.
#[derive(Clone, Serialize, Deserialize)]
struct Newest {
    range: StepRange,
    /// The number of steps that have ended in it.
    steps: u64,
    pieces: Vec<Location>,
}

/// One rank of a block.
#[derive(Default)]
pub(super) struct BlockRank {
    pub history: RankHistory,
    newest: Option<Newest>,
    /// The sum of the newest frame's pieces. It is computed once they make up whole steps.
    merged: Option<Box<Frame>>,
    new_entries: Appender,
}

impl BlockRank {
    /// Lists `frame`, which lies at `location` and has the run's symbol IDs. If it is a further piece of the newest
    /// frame, returns the sum of all the pieces. Until they make up whole steps, that sum has only their count of
    /// steps, which saves reading them again. `is_final` marks the rank's last frame.
    pub(super) fn list(
        &mut self,
        frame: &Frame,
        location: Location,
        is_final: bool,
        file: &FrameFile,
    ) -> io::Result<Option<Cow<'_, Frame>>> {
        let (range, steps) = (frame.range, frame.data.steps.count);
        let entry = Entry { range, times: Times::of(&frame.data), location };
        self.new_entries.add(&entry, &mut self.history.directory);
        let Some(newest) = self.newest.as_mut().filter(|newest| newest.range.overlaps(&range)) else {
            (self.newest, self.merged) = (Some(Newest { range, steps, pieces: vec![location] }), None);
            return Ok(None);
        };
        newest.range.cover(&range);
        newest.steps = newest.steps.saturating_add(steps);
        newest.pieces.push(location);
        let mut merged = Frame { range: newest.range, data: FrameData::default() };
        if let Some(earlier) = self.merged.take() {
            merged.merge_with(&earlier);
            merged.merge_with(frame);
        } else if is_whole(newest.range, newest.steps, is_final) {
            let mut cache = BatchCache::default();
            for &piece in &newest.pieces {
                let mut data = cache.take(file, piece)?.data;
                self.history.run_ids.renumber(&mut data);
                merged.merge_with(&Frame { range: newest.range, data });
            }
        } else {
            merged.data.steps.count = newest.steps;
            return Ok(Some(Cow::Owned(merged)));
        }
        Ok(Some(Cow::Borrowed(self.merged.insert(Box::new(merged)))))
    }

    /// Completes the list of frames, and frees what was needed to add to it.
    pub(super) fn finish(&mut self) {
        std::mem::take(&mut self.new_entries).flush(&mut self.history.directory);
        self.history.directory.shrink_to_fit();
        self.merged = None;
    }
}

/// A [`BlockRank`] without its total, as it is stored.
#[derive(Serialize, Deserialize)]
struct StoredRank {
    rank: u32,
    finished: bool,
    first_step: Option<i64>,
    max_frame_gap_ns: u64,
    steps_end: u64,
    run_ids: Vec<SymbolId>,
    newest: Option<Newest>,
    directory: ByteBuf,
}

/// A block as it is stored.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredBlock {
    ranks: Vec<StoredRank>,
    /// The ranks' totals in the same order, as encoded lists of frames.
    totals: Vec<ByteBuf>,
}

/// The histories of some consecutive ranks.
pub struct Block {
    pub(super) number: u32,
    pub(super) ranks: BTreeMap<u32, Box<BlockRank>>,
}

impl Block {
    pub(super) fn decode(number: u32, stored: StoredBlock) -> Result<Self, RecordError> {
        let mut totals = Vec::with_capacity(stored.ranks.len());
        for group in &stored.totals {
            totals.extend(frames::unpack(group)?.into_iter().map(|frame| Arc::new(frame.data)));
        }
        if totals.len() != stored.ranks.len() {
            return Err(RecordError::Malformed);
        }
        let rank = |(stored, total): (StoredRank, _)| {
            let StoredRank { rank, finished, first_step, max_frame_gap_ns, steps_end, newest, .. } = stored;
            let history = RankHistory {
                total,
                finished,
                first_step,
                max_frame_gap_ns,
                steps_end,
                run_ids: RunIds(stored.run_ids),
                directory: stored.directory.into_vec(),
                ..RankHistory::default()
            };
            (rank, Box::new(BlockRank { history, newest, ..BlockRank::default() }))
        };
        Ok(Self { number, ranks: stored.ranks.into_iter().zip(totals).map(rank).collect() })
    }

    /// Returns the block as a part of an index.
    pub fn encode(&self) -> io::Result<(PartName, EncodedPart)> {
        let (mut stored, mut group, mut rows) = (StoredBlock::default(), Vec::new(), 0);
        for (&rank, own) in &self.ranks {
            let RankHistory { finished, first_step, max_frame_gap_ns, steps_end, ref total, .. } =
                own.history;
            stored.ranks.push(StoredRank {
                rank,
                finished,
                first_step,
                max_frame_gap_ns,
                steps_end,
                run_ids: own.history.run_ids.0.clone(),
                newest: own.newest.clone(),
                directory: own.history.directory.clone().into(),
            });
            group.push((NO_RANGE, &**total));
            rows += total.weight();
            if rows >= ROWS_PER_GROUP || stored.ranks.len() == self.ranks.len() {
                frames::pack(group.drain(..), stored.totals.push_mut(ByteBuf::new()))?;
                rows = 0;
            }
        }
        let name = PartName::Block(self.number);
        Ok((name, EncodedPart::new(name, &stored)?))
    }

    /// Returns the history of each rank. Its frames will be read from the file in `source`.
    pub fn into_histories(
        self,
        source: &Arc<(Arc<FrameFile>, Retention)>,
    ) -> impl Iterator<Item = (u32, RankHistory)> {
        self.ranks
            .into_iter()
            .map(|(rank, own)| (rank, RankHistory { source: Some(source.clone()), ..own.history }))
    }
}
