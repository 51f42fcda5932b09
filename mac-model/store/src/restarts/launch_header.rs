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
use rankscope_model::steps::StepSource;

/// What the start of a launch's recording says.
pub(super) struct LaunchHeader {
    /// The number of the launch, counted from 1.
    pub number: u32,
    pub launch: Launch,
    /// Where each rank ran, by rank.
    pub placements: BTreeMap<u32, Placement>,
    pub first_step: Option<FirstStep>,
    /// When the step numbers last went backwards, as after LAMMPS's `reset_timestep`. It is looked for only in the steps of a
    /// framework, once a later launch exists.
    pub reset_ns: Option<u64>,
    /// Whether the steps are a framework's.
    is_of_framework: bool,
    /// Each rank's highest step number in the last frame that was read.
    last_numbers: BTreeMap<u32, i64>,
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
            reset_ns: None,
            is_of_framework: false,
            last_numbers: BTreeMap::new(),
            reader: SegmentReader::new(segment.path()),
        }
    }

    /// Reads on until all placements and the first step are known, or the file ends for now. It reads to the end if
    /// it has to look for a reset.
    pub(super) fn read_more(&mut self, has_later_launch: bool) -> Result<(), Error> {
        let is_read = |placed: usize, launch: &Launch, first_step: Option<FirstStep>, is_of_framework| {
            placed >= launch.ranks as usize && first_step.is_some() && !(has_later_launch && is_of_framework)
        };
        if is_read(self.placements.len(), &self.launch, self.first_step, self.is_of_framework) {
            return Ok(());
        }
        self.reader.poll(|record| {
            match record {
                Record::Launch(launch) => self.launch = launch,
                Record::Placement(placement) => drop(self.placements.insert(placement.rank, placement)),
                Record::Batch(batch) => {
                    self.first_step = self.first_step.or_else(|| batch.frames.iter().find_map(first_step));
                    for Frame { data, .. } in &batch.frames {
                        let Some((first, last)) = data.steps.numbers.0 else { continue };
                        if self.last_numbers.insert(batch.rank, last).is_some_and(|before| first <= before) {
                            self.reset_ns = self.reset_ns.max(Some(data.end_ns()));
                        }
                    }
                }
                Record::StepSource(source) => self.is_of_framework = source == StepSource::Framework,
                _ => {}
            }
            if is_read(self.placements.len(), &self.launch, self.first_step, self.is_of_framework) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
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
