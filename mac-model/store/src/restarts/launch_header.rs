//! Reads ahead to the first step of a launch (one start of the job). That step's number decides how much of the
//! earlier launches is kept when they are joined.
//!
//! The steps are found in frames, which each hold what one rank did over a range of steps.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rankscope_format::{Error, Segment, SegmentReader};
use rankscope_model::frame::Frame;
use rankscope_model::machine::Placement;
use rankscope_model::record::{Launch, Record};

/// What the start of a launch's recording says.
pub(super) struct LaunchHeader {
    /// The number of the launch, counted from 1.
    pub number: u32,
    pub launch: Launch,
    /// Where each rank ran, by rank.
    pub placements: BTreeMap<u32, Placement>,
    pub first_step: Option<FirstStep>,
    reader: SegmentReader,
}

/// The first step that any rank of a launch recorded.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct FirstStep {
    pub number: i64,
    /// Whether the application gave the number. If not, it is only a count of step hooks, which starts at 1 in
    /// every launch.
    pub is_explicit: bool,
    pub end_ns: u64,
}

/// The facts of a header that decide how the launches are joined. They change only a few times while a launch
/// starts.
#[derive(PartialEq)]
pub(super) struct HeaderSummary {
    ranks: u32,
    /// Whether the placement of every rank has been read.
    is_placed: bool,
    first_step: Option<FirstStep>,
}

impl LaunchHeader {
    pub(super) fn new(segment: &Segment) -> Self {
        Self {
            number: segment.number,
            launch: Launch::default(),
            placements: BTreeMap::new(),
            first_step: None,
            reader: SegmentReader::new(segment.path()),
        }
    }

    /// Reads on until all placements and the first step are known, or the file ends for now.
    pub(super) fn read_more(&mut self) -> Result<(), Error> {
        if self.summary().is_placed && self.first_step.is_some() {
            return Ok(());
        }
        self.reader.poll(|record| {
            match record {
                Record::Launch(launch) => self.launch = launch,
                Record::Placement(placement) => drop(self.placements.insert(placement.rank, placement)),
                Record::Batch(batch) => {
                    self.first_step = self.first_step.or_else(|| batch.frames.iter().find_map(first_step));
                }
                _ => {}
            }
            let is_read = self.placements.len() >= self.launch.ranks as usize && self.first_step.is_some();
            if is_read { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }

    pub(super) fn summary(&self) -> HeaderSummary {
        let ranks = self.launch.ranks;
        HeaderSummary {
            ranks,
            is_placed: self.placements.len() >= ranks as usize,
            first_step: self.first_step,
        }
    }
}

fn first_step(Frame { data, .. }: &Frame) -> Option<FirstStep> {
    // `numbers` wraps the lowest and highest step number, and `physical_time` the simulated time, if any.
    let (number, _) = data.steps.numbers.0?;
    let is_explicit = number != 1 || data.steps.physical_time.0.is_some();
    Some(FirstStep { number, is_explicit, end_ns: data.end_ns() })
}
