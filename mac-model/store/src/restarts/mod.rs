//! Reads all launches in a run's folder as the records of one run, for a job that was restarted from checkpoints.
//!
//! The start of each launch is read first, to plan which of its steps are kept: where two launches ran the same
//! step, the later one wins. The launches are then read in order, and their records are shifted to follow one
//! another. `docs/batch-jobs.md` gives the rules. A launch is one start of the job. The module `plan` chooses the
//! steps, `splicer` rewrites the records, and `rank_filter` and `trim` drop or cut each rank's measurements.

mod latest_placement;
mod launch_header;
mod plan;
mod rank_filter;
mod splicer;
mod trim;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use launch_header::{HeaderSummary, LaunchHeader};
use rankscope_format::{Error, ReadPosition, Segment, SegmentReader, decode};
use rankscope_model::record::Record;
use splicer::Splicer;

use crate::progress::Progress;

/// How often the folder is checked for new launches. Listing a folder is slow on a parallel file system.
const SCAN_INTERVAL: Duration = Duration::from_millis(500);

/// Reads the launches of a folder as one run.
pub(crate) struct JoinedReader {
    folder: PathBuf,
    scanned_at: Option<Instant>,
    /// The start of each launch, oldest first.
    headers: Vec<LaunchHeader>,
    /// What the headers said when the current plan was made.
    summaries: Vec<HeaderSummary>,
    splicer: Splicer,
    /// The reader of the launch that is being joined.
    reader: Option<SegmentReader>,
    /// The records that are converted and not yet delivered.
    ready: VecDeque<Record>,
    /// The messages about damage in the launches before the current one.
    earlier_damage: Option<String>,
}

impl JoinedReader {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            scanned_at: None,
            headers: Vec::new(),
            summaries: Vec::new(),
            splicer: Splicer::default(),
            reader: None,
            ready: VecDeque::new(),
            earlier_damage: None,
        }
    }

    /// Passes each record that is new since the last call to `take`, until `take` breaks.
    pub(crate) fn poll(
        &mut self,
        take: &mut dyn FnMut(Record) -> ControlFlow<()>,
        progress: &Progress,
    ) -> Result<(), Error> {
        if self.scanned_at.is_none_or(|at| at.elapsed() >= SCAN_INTERVAL) {
            self.scan_folder()?;
        }
        let mut deliver =
            |ready: &mut VecDeque<Record>| std::iter::from_fn(|| ready.pop_front()).try_for_each(&mut *take);
        let mut flow = deliver(&mut self.ready);
        while flow.is_continue() {
            if let Some(reader) = &mut self.reader {
                let position = reader.poll_once(&mut |mut record| {
                    progress.advance(record.len() as u64);
                    decode(&mut record)?
                        .into_iter()
                        .for_each(|record| self.splicer.add(record, &mut self.ready));
                    flow = deliver(&mut self.ready);
                    Ok(flow)
                })?;
                if position == ReadPosition::Lost {
                    // The file was compacted past our position, so everything is planned and read again.
                    self.summaries.clear();
                    self.scan_folder()?;
                    flow = deliver(&mut self.ready);
                    continue;
                }
                if flow.is_break() {
                    break;
                }
            }
            let Some(number) = self.splicer.next_launch(&mut self.ready) else { break };
            self.earlier_damage = self.damage();
            self.reader = Some(SegmentReader::new(Segment { folder: self.folder.clone(), number }.path()));
            flow = deliver(&mut self.ready);
        }
        Ok(())
    }

    /// Looks for new launches, and reads more of their headers. If that changes the plan, steps that were delivered
    /// may no longer count, so the run starts again with a launch record.
    fn scan_folder(&mut self) -> Result<(), Error> {
        let known = self.headers.last().map(|header| header.number);
        let new = Segment::all(&self.folder)?.into_iter().filter(|segment| Some(segment.number) > known);
        self.headers.extend(new.map(|segment| LaunchHeader::new(&segment)));
        let newest = self.headers.last().map(|header| header.number);
        self.headers.iter_mut().try_for_each(|header| header.read_more(Some(header.number) != newest))?;
        let summaries: Vec<_> = self.headers.iter().map(LaunchHeader::summary).collect();
        if summaries != self.summaries {
            (self.summaries, self.reader, self.earlier_damage) = (summaries, None, None);
            self.ready.clear();
            self.splicer = Splicer::new(&self.headers, &mut self.ready);
        }
        self.scanned_at = Some(Instant::now());
        Ok(())
    }

    /// Says which launches could not be read to their end, and why.
    pub(crate) fn damage(&self) -> Option<String> {
        let all = [self.earlier_damage.clone(), self.reader.as_ref().and_then(SegmentReader::damage)];
        all.into_iter().flatten().reduce(|earlier, later| format!("{earlier}; {later}"))
    }
}
