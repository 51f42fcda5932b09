//! A frame whose tables are not at hand: they are compressed in memory, or still in the recording.
//!
//! A frame is what one rank did over a range of steps or of 10 ms ticks. Readers hold very many frames, and unpack
//! only those that they need.

use std::sync::Arc;

use rankscope_format::frames;
use rankscope_log::OrLog;
use rankscope_model::cells_of_fields;
use rankscope_model::file_io::BlockedTime;
use rankscope_model::frame::{Frame, FrameData, StepRange, Steps};
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Bounds, Merge};
use rankscope_model::timeline::TimelineItem;

use crate::frame_file::{BatchCache, FrameFile, Location};

/// The fields of a frame that are needed to search for it, and to compute its parallel efficiency.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Times {
    numbers: Bounds<i64>,
    span_ns: (u64, u64),
    elapsed_ns: u64,
    mpi_ns: u64,
    blocked: BlockedTime,
}
cells_of_fields!(Times { numbers: Bounds<i64>, span_ns: (u64, u64), elapsed_ns: u64, mpi_ns: u64, blocked: BlockedTime });

impl Times {
    pub(crate) fn of(data: &FrameData) -> Self {
        let span_ns = data.span_ns.0.unwrap_or_default();
        let &FrameData { elapsed_ns, mpi_ns, blocked, .. } = data;
        Self { numbers: data.steps.numbers, span_ns, elapsed_ns, mpi_ns, blocked }
    }
}

/// What is needed to read one rank's frames from the recording.
#[derive(Debug)]
pub(crate) struct RankFile {
    pub file: Arc<FrameFile>,
    /// The run's symbol ID for each of the rank's own IDs.
    pub run_ids: RunIds,
}

/// Translates a rank's own symbol IDs, which count from 1, to those of the run.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunIds(pub Vec<SymbolId>);

impl RunIds {
    pub(crate) fn get(&self, own: SymbolId) -> SymbolId {
        self.0.get((own.0 as usize).wrapping_sub(1)).copied().unwrap_or_default()
    }

    pub(crate) fn renumber(&self, data: &mut FrameData) {
        data.renumber(|own| self.get(own));
    }
}

#[derive(Clone, Debug)]
enum Tables {
    Compressed(Arc<[u8]>),
    /// The frame is the sum of those at these places.
    InFile(Arc<RankFile>, Vec<Location>),
    /// The frame is the sum of these, with other steps than theirs.
    Group(Box<(Vec<StoredFrame>, Steps)>),
}

/// A [`Frame`] in little memory.
#[derive(Clone, Debug)]
pub struct StoredFrame {
    /// The steps or ticks that the frame covers.
    pub range: StepRange,
    times: Times,
    /// The first and last launch (start of the job) that the data comes from. The encoding does not store them.
    launches: Bounds<u32>,
    tables: Tables,
}

impl StoredFrame {
    /// Compresses `frame`.
    pub(crate) fn compressed(&Frame { range, ref data }: &Frame) -> Self {
        let mut bytes = Vec::with_capacity(1024);
        frames::pack([(range, data)].into_iter(), &mut bytes).or_log("compress a frame");
        // The bytes are copied, because shrinking an oversized buffer would leave holes in the heap.
        let tables = Tables::Compressed(bytes.as_slice().into());
        Self { range, times: Times::of(data), launches: data.launches, tables }
    }

    /// Refers to the frame at `location`.
    pub(crate) fn in_file(range: StepRange, times: Times, file: Arc<RankFile>, location: Location) -> Self {
        Self { range, times, launches: Bounds(None), tables: Tables::InFile(file, vec![location]) }
    }

    /// Returns the sum of `members` as one frame, which covers `range` and has these `steps`.
    pub(crate) fn group(range: StepRange, members: &[&Self], steps: Steps) -> Self {
        let mut sum = FrameData::default();
        members.iter().for_each(|member| sum.merge(&member.times()));
        let (times, members) =
            (Times { numbers: steps.numbers, ..Times::of(&sum) }, members.iter().map(|&it| it.clone()));
        Self {
            range,
            times,
            launches: sum.launches,
            tables: Tables::Group(Box::new((members.collect(), steps))),
        }
    }

    /// Returns the first and last step number as users see them.
    pub fn step_numbers(&self) -> Option<(i64, i64)> {
        self.range.step_numbers(self.times.numbers)
    }

    /// Returns the start and the end, in nanoseconds since the recording began.
    pub fn span_ns(&self) -> (u64, u64) {
        self.times.span_ns
    }

    /// Returns the frame's span, its elapsed, MPI and blocked time, its step numbers and its launches, without the work of
    /// unpacking it. Everything else is empty.
    pub fn times(&self) -> FrameData {
        let Times { numbers, span_ns, elapsed_ns, mpi_ns, blocked } = self.times;
        let (span_ns, steps) = (Bounds(Some(span_ns)), Steps { numbers, ..Steps::default() });
        FrameData {
            span_ns,
            elapsed_ns,
            mpi_ns,
            blocked,
            steps,
            launches: self.launches,
            ..FrameData::default()
        }
    }

    /// Returns the whole frame.
    pub fn unpack(&self) -> Frame {
        self.unpack_with(&mut BatchCache::default())
    }

    /// Unpacks frames of one rank in turn. That is quicker than [`Self::unpack`] on each.
    pub fn unpack_all<'a>(frames: impl IntoIterator<Item = &'a Self>) -> impl Iterator<Item = Frame> {
        let mut cache = BatchCache::default();
        frames.into_iter().map(move |frame| frame.unpack_with(&mut cache))
    }

    fn unpack_with(&self, cache: &mut BatchCache) -> Frame {
        let data = match &self.tables {
            // Decoding fails only for a frame that was too large to compress, which has been logged.
            Tables::Compressed(bytes) => frames::unpack(bytes).ok().and_then(|mut one| Some(one.pop()?.data)),
            Tables::InFile(rank, locations) => {
                let read =
                    |&at| cache.take(&rank.file, at).inspect_err(|error| rank.file.report_failure(at, error));
                let mut sum = FrameData::sum(locations.iter().flat_map(read).map(|frame| frame.data));
                sum.iter_mut().for_each(|sum| rank.run_ids.renumber(sum));
                sum
            }
            Tables::Group(group) => {
                let sum = FrameData::sum(group.0.iter().map(|member| member.unpack_with(cache).data));
                sum.map(|mut sum| {
                    sum.steps = group.1;
                    for patch in sum.patches.values_mut() {
                        let share = patch.owned_ns as f64 / sum.elapsed_ns.max(1) as f64;
                        patch.steps = (share * group.1.count as f64).round() as u64;
                    }
                    sum
                })
            }
        };
        let data = data.map_or_else(|| self.times(), |data| FrameData { launches: self.launches, ..data });
        Frame { range: self.range, data }
    }
}

impl TimelineItem for StoredFrame {
    fn range(&self) -> StepRange {
        self.range
    }

    /// Returns the bytes of memory that the frame takes.
    fn weight(&self) -> usize {
        size_of::<Self>()
            + match &self.tables {
                Tables::Compressed(bytes) => bytes.len(),
                Tables::InFile(_, locations) => size_of_val(locations.as_slice()),
                Tables::Group(group) => size_of_val(group.0.as_slice()),
            }
    }

    fn merge_with(&mut self, other: &Self) {
        if let (Tables::InFile(_, own), Tables::InFile(_, theirs)) = (&mut self.tables, &other.tables) {
            own.extend(theirs);
            let mut sum = self.times();
            sum.merge(&other.times());
            self.times = Times::of(&sum);
            self.range.cover(&other.range);
        } else {
            let mut frame = self.unpack();
            frame.merge_with(&other.unpack());
            *self = Self::compressed(&frame);
        }
    }
}
