//! Everything that a recording holds about one rank.
//!
//! A frame is what the rank did over a range of positions. Positions are steps, or ticks of 10 ms until the rank
//! first calls the step hook. The sum of all frames is always at hand. Single frames that are in the recording's
//! index are listed only when they are first asked for.

use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use rankscope_log::OrLog;
use rankscope_model::application::GridPosition;
use rankscope_model::frame::{Axis, Frame, FrameData, OVERDUE_FRAMES, Steps, TICK_NS, target_frame_ns};
use rankscope_model::machine::Placement;
use rankscope_model::record::Batch;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::table::Merge;
use rankscope_model::timeline::{Timeline, TimelineItem};

use crate::directory;
use crate::frame_file::FrameFile;
use crate::overview::{Overview, OverviewBin};
use crate::step_map::StepMap;
use crate::stored_frame::{RankFile, RunIds, StoredFrame};
use crate::timelines::{Retention, Timelines};

/// The placement and the measurements of one rank.
#[derive(Debug, Default)]
pub struct RankHistory {
    /// Where the rank runs.
    pub placement: Placement,
    /// The rank's position in a Cartesian communicator, if it made one.
    pub grid: Option<Box<GridPosition>>,
    /// The sum of all its frames so far.
    pub total: Arc<FrameData>,
    /// Whether the rank has stopped recording.
    pub finished: bool,
    /// The number of its first step. That step has no known start, so its work is among the ticks, with the set-up.
    pub first_step: Option<i64>,
    /// The longest time that may pass between two of its frames, given their size and the recording's byte rate.
    pub max_frame_gap_ns: u64,
    pub(crate) run_ids: RunIds,
    /// The position after its last step. It exceeds the count of its steps if the rank was absent from a launch.
    pub(crate) steps_end: u64,
    /// The encoded list of the frames that were in the recording when it was opened.
    pub(crate) directory: Vec<u8>,
    /// That recording, and how much of the list to keep.
    pub(crate) source: Option<Arc<(Arc<FrameFile>, Retention)>>,
    pub(crate) timelines: OnceLock<Box<Timelines>>,
    /// It is present while the rank is shown with other steps than it has recorded.
    pub(crate) regrouped: Option<Box<Regrouped>>,
}

/// A rank's frames in the groups of a map, and what the map has replaced.
#[derive(Debug)]
pub(crate) struct Regrouped {
    map: Arc<StepMap>,
    /// The shown position that the rank has reached.
    progress: u64,
    timelines: OnceLock<Timelines>,
    recorded_steps: Steps,
    recorded_first_step: Option<i64>,
}

impl RankHistory {
    /// Returns the rank's frames on one axis.
    pub fn timeline(&self, axis: Axis) -> &Timeline<StoredFrame> {
        &self.timelines().by_axis[axis as usize]
    }

    /// Works as [`Self::timeline`] does, but ignores the map of [`Self::set_step_map`].
    pub fn recorded_timeline(&self, axis: Axis) -> &Timeline<StoredFrame> {
        &self.timelines.get_or_init(|| self.read_directory()).by_axis[axis as usize]
    }

    /// Returns the steps that the rank has recorded, and the number of the first.
    pub fn recorded_steps(&self) -> (Steps, Option<i64>) {
        let own = (self.total.steps, self.first_step);
        self.regrouped.as_ref().map_or(own, |it| (it.recorded_steps, it.recorded_first_step))
    }

    fn timelines(&self) -> &Timelines {
        let Some(Regrouped { map, progress, timelines, .. }) = self.regrouped.as_deref() else {
            return self.timelines.get_or_init(|| self.read_directory());
        };
        timelines.get_or_init(|| {
            let mut timelines = Timelines::default();
            for (range, members) in
                map.groups([Axis::Tick, Axis::Step].map(|axis| self.recorded_timeline(axis).frames()))
            {
                let steps = map.steps(range.start..range.end.min(*progress));
                timelines.by_axis[range.axis as usize].insert(StoredFrame::group(range, &members, steps));
            }
            timelines
        })
    }

    /// Shows the rank with the steps of `map`, or with the recorded ones. Returns the map that it had before.
    pub fn set_step_map(&mut self, map: Option<Arc<StepMap>>) -> Option<Arc<StepMap>> {
        let old = self.regrouped.take().map(|old| {
            (Arc::make_mut(&mut self.total).steps, self.first_step) =
                (old.recorded_steps, old.recorded_first_step);
            old.map
        });
        // In a recording with steps, a rank that has ended none stays on the axis of ticks.
        let Some(map) = map.filter(|map| map.recorded_axis == Axis::Tick || self.first_step.is_some()) else {
            return old;
        };
        let progress = map.shown(if self.finished { u64::MAX } else { self.progress(map.recorded_axis) });
        let (mut steps, (recorded_steps, recorded_first_step)) =
            (map.steps(0..progress), self.recorded_steps());
        let timelines = OnceLock::new();
        self.regrouped =
            Some(Box::new(Regrouped { map, progress, timelines, recorded_steps, recorded_first_step }));
        // Where launches are joined, the rank may have been absent from some.
        if self.total.launches.0.is_some() {
            let frames = self.timelines().by_axis.iter().flat_map(Timeline::frames);
            steps.count = frames
                .filter_map(|it| it.times().steps.numbers.0)
                .map(|(first, last)| first.abs_diff(last) + 1)
                .sum();
        }
        (Arc::make_mut(&mut self.total).steps, self.first_step) =
            (steps, steps.numbers.0.map(|(first, _)| first));
        old
    }

    fn read_directory(&self) -> Box<Timelines> {
        let mut timelines = Box::<Timelines>::default();
        let Some((file, retention)) = self.source.as_deref() else { return timelines };
        let file = Arc::new(RankFile { file: file.clone(), run_ids: self.run_ids.clone() });
        let (steps, first_step) = self.recorded_steps();
        let mut insert = |frame: StoredFrame| {
            let axis = frame.range.axis;
            timelines.by_axis[axis as usize].insert(frame);
            timelines.trim(axis, retention, first_step);
        };
        let mut newest: Option<StoredFrame> = None;
        let read = directory::read(&self.directory, |entry| {
            let frame = StoredFrame::in_file(entry.range, entry.times, file.clone(), entry.location);
            match &mut newest {
                // A long step was recorded in pieces.
                Some(earlier) if earlier.range.overlaps(&frame.range) => earlier.merge_with(&frame),
                _ => newest.replace(frame).into_iter().for_each(&mut insert),
            }
        });
        read.or_log("read the list of a rank's frames");
        newest.into_iter().for_each(insert);
        if steps.count > 1 {
            timelines.merge_set_up();
        }
        timelines
    }

    /// Returns how many steps or ticks the rank has completed.
    pub fn progress(&self, axis: Axis) -> u64 {
        match axis {
            Axis::Tick if self.finished => self.total.end_ns().div_ceil(TICK_NS),
            Axis::Tick => self.total.end_ns() / TICK_NS,
            Axis::Step => {
                self.regrouped.as_ref().map_or(self.steps_end.max(self.total.steps.count), |it| it.progress)
            }
        }
    }

    /// Returns the positions of the frames that contain any of these step numbers.
    pub fn positions_of(&self, axis: Axis, numbers: &RangeInclusive<i64>) -> Option<Range<u64>> {
        self.timelines().positions_of(axis, numbers, self.first_step)
    }

    /// Adds the rank's next batch, and keeps its frames in memory. The batch's symbols go into the run's `symbols`,
    /// and its frames into the `overview` too. The rank must have no map of steps meanwhile.
    pub fn add_batch(
        &mut self,
        batch: Batch,
        symbols: &mut Symbols,
        overview: &mut Overview,
        retention: &Retention,
    ) {
        self.add_symbols(batch.new_symbols, symbols);
        let mut timelines = self.timelines.take().unwrap_or_else(|| self.read_directory());
        self.directory = Vec::new();
        let final_range = batch.frames.last().filter(|_| batch.last).map(|frame| frame.range);
        for mut frame in batch.frames {
            self.add_to_total(&mut frame, retention.ranks);
            let (range, timeline) = (frame.range, &mut timelines.by_axis[frame.range.axis as usize]);
            // A long step arrives in pieces, which are merged here.
            let earlier = timeline.remove(&range.positions());
            let merged = StoredFrame::unpack_all(&earlier).fold(None, |merged: Option<Frame>, piece| {
                let mut merged = merged.unwrap_or_else(|| frame.clone());
                merged.merge_with(&piece);
                Some(merged)
            });
            let is_final = Some(range) == final_range;
            overview.add(OverviewBin::new(symbols, batch.rank, &frame, merged.as_ref(), is_final));
            timeline.insert(StoredFrame::compressed(merged.as_ref().unwrap_or(&frame)));
            if range.axis == Axis::Step && self.total.steps.count > 1 {
                timelines.merge_set_up();
            }
            timelines.trim(range.axis, retention, self.first_step);
        }
        self.finished |= batch.last;
        self.timelines = timelines.into();
    }

    /// Returns the run's ID for one of the rank's own symbol IDs.
    pub fn run_id(&self, own: SymbolId) -> SymbolId {
        self.run_ids.get(own)
    }

    /// Gives the rank's next symbols their IDs in the run's `symbols`.
    pub(crate) fn add_symbols(&mut self, new_symbols: Vec<Symbol>, symbols: &mut Symbols) {
        for symbol in new_symbols {
            let id = symbols.import(symbol, |own| self.run_ids.get(own));
            self.run_ids.0.push(id);
        }
    }

    /// Translates the symbol IDs in `frame` to the run's, and adds it to the total. The job has `ranks` ranks.
    pub(crate) fn add_to_total(&mut self, frame: &mut Frame, ranks: u32) {
        let Frame { range, data } = frame;
        self.run_ids.renumber(data);
        self.max_frame_gap_ns = OVERDUE_FRAMES.saturating_mul(target_frame_ns(data.weight(), ranks));
        self.first_step = self.first_step.or(data.steps.numbers.0.map(|(first, _)| first));
        if range.axis == Axis::Step {
            self.steps_end = self.steps_end.max(range.start.saturating_add(data.steps.count));
        }
        let total = Arc::make_mut(&mut self.total);
        total.merge(data);
        total.fold_old_patches();
        total.shrink_to_fit();
    }
}
