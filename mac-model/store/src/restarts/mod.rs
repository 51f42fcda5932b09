//! All launches of a folder as the messages of one run. `docs/batch-jobs.md` gives the rules.

mod homes;
mod opening;
mod parts;
mod rank;
mod splice;
mod trim;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use opening::{Opening, Outline};
use rankscope_format::{Error, ReadPosition, Segment, SegmentReader, decode};
use rankscope_model::record::Record;
use splice::Splice;

/// Listing a folder is slow on a parallel file system.
const SURVEY_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Joined {
    folder: PathBuf,
    surveyed_at: Option<Instant>,
    openings: Vec<Opening>,
    /// What the messages so far took the launches to be.
    outlines: Vec<Outline>,
    splice: Splice,
    /// Of the launch that is being spliced.
    reader: Option<SegmentReader>,
    ready: VecDeque<Record>,
    earlier_damage: Option<String>,
}

impl Joined {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            surveyed_at: None,
            openings: Vec::new(),
            outlines: Vec::new(),
            splice: Splice::default(),
            reader: None,
            ready: VecDeque::new(),
            earlier_damage: None,
        }
    }

    pub fn poll(&mut self, take: &mut dyn FnMut(Record) -> ControlFlow<()>) -> Result<(), Error> {
        if self.surveyed_at.is_none_or(|at| at.elapsed() >= SURVEY_INTERVAL) {
            self.survey()?;
        }
        let mut hand_over =
            |ready: &mut VecDeque<Record>| std::iter::from_fn(|| ready.pop_front()).try_for_each(&mut *take);
        let mut flow = hand_over(&mut self.ready);
        while flow.is_continue() {
            if let Some(reader) = &mut self.reader {
                let place = reader.poll_once(&mut |mut record| {
                    decode(&mut record)?
                        .into_iter()
                        .for_each(|message| self.splice.add(message, &mut self.ready));
                    flow = hand_over(&mut self.ready);
                    Ok(flow)
                })?;
                if place == ReadPosition::Lost {
                    self.outlines.clear();
                    self.survey()?;
                    flow = hand_over(&mut self.ready);
                    continue;
                }
                if flow.is_break() {
                    break;
                }
            }
            let Some(number) = self.splice.next_launch(&mut self.ready) else { break };
            self.earlier_damage = self.damage();
            self.reader = Some(SegmentReader::new(Segment { folder: self.folder.clone(), number }.path()));
            flow = hand_over(&mut self.ready);
        }
        Ok(())
    }

    /// A new launch may take back steps that have been handed over, so the messages then start afresh.
    fn survey(&mut self) -> Result<(), Error> {
        let known = self.openings.last().map(|opening| opening.number);
        let new = Segment::all(&self.folder)?.into_iter().filter(|segment| Some(segment.number) > known);
        self.openings.extend(new.map(|segment| Opening::new(&segment)));
        self.openings.iter_mut().try_for_each(Opening::read_on)?;
        let outlines: Vec<_> = self.openings.iter().map(Opening::outline).collect();
        if outlines != self.outlines {
            (self.outlines, self.reader, self.earlier_damage) = (outlines, None, None);
            self.ready.clear();
            self.splice = Splice::new(&self.openings, &mut self.ready);
        }
        self.surveyed_at = Some(Instant::now());
        Ok(())
    }

    pub fn damage(&self) -> Option<String> {
        let all = [self.earlier_damage.clone(), self.reader.as_ref().and_then(SegmentReader::damage)];
        all.into_iter().flatten().reduce(|earlier, later| format!("{earlier}; {later}"))
    }
}
