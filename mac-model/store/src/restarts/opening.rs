//! The start of a launch, read ahead: it decides how much of the earlier ones is kept.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rankscope_format::{Error, Segment, SegmentReader};
use rankscope_model::frame::Frame;
use rankscope_model::machine::Placement;
use rankscope_model::record::{Launch, Record};

pub struct Opening {
    pub number: u32,
    pub launch: Launch,
    pub placements: BTreeMap<u32, Placement>,
    pub first_step: Option<FirstStep>,
    reader: SegmentReader,
}

#[derive(Clone, Copy, PartialEq)]
pub struct FirstStep {
    pub number: i64,
    /// The number is the application's, and no mere count of step hooks.
    pub is_given: bool,
    pub end_ns: u64,
}

/// Changes only a few times in the life of a launch.
#[derive(PartialEq)]
pub struct Outline {
    ranks: u32,
    is_placed: bool,
    first_step: Option<FirstStep>,
}

impl Opening {
    pub fn new(segment: &Segment) -> Self {
        Self {
            number: segment.number,
            launch: Launch::default(),
            placements: BTreeMap::new(),
            first_step: None,
            reader: SegmentReader::new(segment.path()),
        }
    }

    pub fn read_on(&mut self) -> Result<(), Error> {
        if self.outline().is_placed && self.first_step.is_some() {
            return Ok(());
        }
        self.reader.poll(|message| {
            match message {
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

    pub fn outline(&self) -> Outline {
        let ranks = self.launch.ranks;
        Outline { ranks, is_placed: self.placements.len() >= ranks as usize, first_step: self.first_step }
    }
}

fn first_step(Frame { data: activity, .. }: &Frame) -> Option<FirstStep> {
    let (number, _) = activity.steps.numbers.0?;
    let is_given = number != 1 || activity.steps.physical_time.0.is_some();
    Some(FirstStep { number, is_given, end_ns: activity.end_ns() })
}
