//! Reads the results of a finished benchmark job: the figures that it printed, and its recording.

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use rankscope_format::Segment;
use rankscope_model::record::Record;
use rankscope_store::Reader;
use rankscope_store::run::Run;
use tempfile::TempDir;

pub(crate) struct Job {
    /// The wall time of the whole `mpirun`.
    pub seconds: f64,
    pub output: String,
    pub errors: String,
    /// The job's working folder, which is deleted with this value.
    pub folder: TempDir,
}

/// Parses the first word after `label` in `text` as a number.
pub(crate) fn number_after(text: &str, label: &str) -> Result<f64> {
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(word.with_context(|| format!("there is no '{label}' in:\n{text}"))?.parse()?)
}

pub(crate) struct Recording {
    /// The size of the recording's file.
    pub bytes: u64,
    /// The number of frames of all ranks. A frame holds one rank's totals over a range of steps.
    pub frames: usize,
    pub run: Run,
}

impl Job {
    /// Returns the value that the program printed in a line `figure NAME VALUE`.
    pub(crate) fn figure(&self, name: &str) -> Result<f64> {
        number_after(&self.output, &format!("figure {name} "))
    }

    /// Loads the job's recording. Fails if it is incomplete.
    pub(crate) fn recording(&self) -> Result<Recording> {
        let recording = self.partial_recording()?;
        ensure!(recording.run.complete, "the recording is incomplete");
        Ok(recording)
    }

    /// Loads as much of the job's recording as there is.
    pub(crate) fn partial_recording(&self) -> Result<Recording> {
        let path = Segment::find(&self.folder.path().join("rankscope-out"), None)?.path();
        let (mut run, mut frames) = (Run::default(), 0);
        Reader::new(path.clone()).poll(|record| {
            if let Record::Batch(batch) = &record {
                frames += batch.frames.len();
            }
            run.apply(record);
            ControlFlow::Continue(())
        })?;
        Ok(Recording { bytes: path.metadata()?.len(), frames, run })
    }
}
