//! Reads a run's records, either from one segment (the file of one launch) or from all segments of a folder as one
//! run.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;
use rankscope_format::{Error, Segment, SegmentReader};
use rankscope_history::FrameFile;
use rankscope_model::record::Record;

use crate::opening;
use crate::progress::Progress;
use crate::restarts::JoinedReader;
use crate::run::Run;

/// How often [`Reader::follow`] looks for new records.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Reads the records of a run that may still be in progress.
pub struct Reader(Input);

enum Input {
    /// The second field is the open file from which the run reads its older frames when they are asked for.
    Segment(SegmentReader, Option<Arc<FrameFile>>),
    Joined(Box<JoinedReader>),
}

impl Reader {
    /// Loads the segment at `path` into `run`, with the help of its index and on all cores. Returns the reader of
    /// the records that are written later.
    pub fn open(path: &Path, run: &mut Run, progress: &Progress) -> Result<Self, Error> {
        run.uses_all_cores = true;
        let (file, offset) = opening::open(path, run, progress)?;
        let mut reader = Self(Input::Segment(SegmentReader::continuing(&file.segment, offset), Some(file)));
        reader.apply_to(run).map(|()| reader)
    }

    /// Loads all launches in `folder` into `run`, as [`Self::joining`] delivers them. Returns that reader.
    pub fn open_joined(folder: &Path, run: &mut Run, progress: &Progress) -> Result<Self, Error> {
        run.uses_all_cores = true;
        let segments = Segment::all(folder)?;
        progress.start(
            segments.iter().filter_map(|segment| segment.path().metadata().ok()).map(|file| file.len()).sum(),
        );
        let mut reader = Box::new(JoinedReader::new(folder.into()));
        let mut apply = |record| {
            run.apply(record);
            ControlFlow::Continue(())
        };
        reader.poll(&mut apply, progress)?;
        Ok(Self(Input::Joined(reader)))
    }

    /// Returns a reader of every record of the one segment at `path`.
    pub fn new(path: PathBuf) -> Self {
        Self(Input::Segment(SegmentReader::new(path), None))
    }

    /// Returns a reader of all launches in `folder` as one run. When it finds a new launch, it starts again with a
    /// `Launch` record.
    pub fn joining(folder: PathBuf) -> Self {
        Self(Input::Joined(Box::new(JoinedReader::new(folder))))
    }

    /// Passes each whole record that is new since the last call to `take`.
    pub fn poll(&mut self, mut take: impl FnMut(Record) -> ControlFlow<()>) -> Result<(), Error> {
        match &mut self.0 {
            Input::Segment(reader, file) => {
                // Once a compacted copy has replaced the file, the older frames may not be readable any more, as on a
                // network file system. The run is then given all records again, and keeps them in memory.
                if file.take_if(|file| file.segment.is_replaced()).is_some() {
                    reader.rewind();
                }
                reader.poll(take)
            }
            Input::Joined(reader) => reader.poll(&mut take, &Progress::default()),
        }
    }

    /// Applies each whole record that is new since the last call to `run`.
    pub fn apply_to(&mut self, run: &mut Run) -> Result<(), Error> {
        self.poll(|record| {
            run.apply(record);
            ControlFlow::Continue(())
        })
    }

    fn has_replaced_file(&self) -> bool {
        matches!(&self.0, Input::Segment(_, Some(file)) if file.segment.is_replaced())
    }

    /// Says why the last poll stopped before the end of a file, if it did.
    pub fn damage(&self) -> Option<String> {
        match &self.0 {
            Input::Segment(reader, _) => reader.damage(),
            Input::Joined(reader) => reader.damage(),
        }
    }

    /// Sends records `to` a channel as they are written. Returns after the end record, when the receiver is
    /// dropped, or after a last poll once `still_written` returns `false`.
    pub fn follow(&mut self, to: &Sender<Record>, still_written: impl Fn() -> bool) -> Result<(), Error> {
        loop {
            let mut done = !still_written();
            self.poll(|record| {
                let is_end = record == Record::End;
                // Sending fails only if the receiver has been dropped, which is how it asks us to stop.
                let stop = to.send(record).is_err() || is_end;
                done |= stop;
                if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            // If the file was replaced during the poll, the next poll has to send the older frames again.
            if done && !self.has_replaced_file() {
                return Ok(());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
