//! Reads a run's records, either from one segment (the file of one launch) or from all segments of a folder as one
//! run.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use crossbeam_channel::Sender;
use rankscope_format::{Error, SegmentReader};
use rankscope_model::record::Record;

use crate::restarts::JoinedReader;

/// How often [`Reader::follow`] looks for new records.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Reads the records of a run that may still be in progress.
pub struct Reader(Input);

enum Input {
    Segment(SegmentReader),
    Joined(Box<JoinedReader>),
}

impl Reader {
    /// Returns a reader of the one segment at `path`.
    pub fn new(path: PathBuf) -> Self {
        Self(Input::Segment(SegmentReader::new(path)))
    }

    /// Returns a reader of all launches in `folder` as one run. When it finds a new launch, it starts again with a
    /// `Launch` record.
    pub fn joining(folder: PathBuf) -> Self {
        Self(Input::Joined(Box::new(JoinedReader::new(folder))))
    }

    /// Passes each whole record that is new since the last call to `take`.
    pub fn poll(&mut self, mut take: impl FnMut(Record) -> ControlFlow<()>) -> Result<(), Error> {
        match &mut self.0 {
            Input::Segment(reader) => reader.poll(take),
            Input::Joined(reader) => reader.poll(&mut take),
        }
    }

    /// Says why the last poll stopped before the end of a file, if it did.
    pub fn damage(&self) -> Option<String> {
        match &self.0 {
            Input::Segment(reader) => reader.damage(),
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
            if done {
                return Ok(());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
