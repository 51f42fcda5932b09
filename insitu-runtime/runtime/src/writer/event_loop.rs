//! The main loop of rank 0's writer thread. It appends records to the recording as they arrive, prints their
//! warnings, and runs the periodic jobs: steering requests, stalls, call sites, CPU samples and syncing.
//!
//! A *segment* is one launch's file of records in the run's folder.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use rankscope_format::{Segment, TrackedSegment, disk_full};
use rankscope_log::log;
use rankscope_recorder::collectors::background_cpu;

use super::control_poller::ControlFilePoller;
use super::segment_file::SegmentFile;
use super::site_resolver::SiteResolver;
use super::stall_monitor::StallMonitor;
use super::summary;
use super::viewer::Viewer;
use crate::install;

/// How often the file is synced. Readers on other hosts see only what has been synced.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
const CPU_SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
/// How long the end of the job may wait for the index of the complete recording.
const LAST_INDEX_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Writer {
    /// The recording's file. It is `None` after a failed write, as nothing after a torn record could be read.
    file: Option<SegmentFile>,
    segment: TrackedSegment,
    viewer: Viewer,
    /// The causes of the warnings that have been printed. Each is printed once for the job.
    warned: HashSet<String>,
    site_resolver: SiteResolver,
    /// The `rankscope` command to name in the summary at the end, or `None` if the job is quiet.
    command: Option<PathBuf>,
}

impl Writer {
    pub(crate) fn new(file: SegmentFile, segment: Segment, viewer: Viewer, quiet: bool) -> Self {
        Self {
            file: Some(file),
            segment: TrackedSegment::open(segment),
            viewer,
            warned: HashSet::new(),
            site_resolver: SiteResolver::start(),
            command: (!quiet).then(install::command),
        }
    }

    /// Runs until `queue` is closed, and then waits for the renderer and prints the summary.
    pub(crate) fn run(
        mut self,
        queue: &Receiver<Vec<u8>>,
        mut poller: ControlFilePoller,
        mut monitor: Option<StallMonitor>,
    ) {
        let (mut sync_at, mut sample_at) = (Instant::now() + SYNC_INTERVAL, Instant::now());
        let mut has_end = false;
        loop {
            let deadlines = [poller.due, monitor.as_ref().map(|monitor| monitor.due)];
            let received = queue.recv_deadline(deadlines.into_iter().flatten().fold(sync_at, Instant::min));
            // This comes before the write, so that the control file exists by the time viewers see a steering
            // state.
            poller.work();
            // Stalls are written before the ranks' records, because the end record must stay last.
            if received != Err(RecvTimeoutError::Disconnected)
                && let Some(records) =
                    monitor.as_mut().map(StallMonitor::work).filter(|records| !records.is_empty())
            {
                self.write(&records);
            }
            let is_end = received.as_ref().is_ok_and(|records| rankscope_format::is_end(records));
            has_end |= is_end;
            let locations = self.site_resolver.take(is_end);
            if !locations.is_empty() {
                self.write(&locations);
            }
            match received {
                Ok(records) => self.write(&records),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if Instant::now() >= sample_at {
                background_cpu::sample_threads();
                self.viewer.sample_cpu();
                sample_at = Instant::now() + CPU_SAMPLE_INTERVAL;
            }
            if Instant::now() >= sync_at {
                self.with_file(SegmentFile::sync);

                sync_at = Instant::now() + SYNC_INTERVAL;
            }
        }
        poller.close();
        drop(monitor);
        self.with_file(SegmentFile::sync);
        let (mut complete_file, deadline) =
            (self.file.take().filter(|_| has_end), Instant::now() + LAST_INDEX_TIMEOUT);
        let is_complete = complete_file.is_some();
        // The index is written while the renderer draws the last image.
        complete_file.iter_mut().for_each(SegmentFile::begin_last_index);
        let headline = self.viewer.finish();
        complete_file.into_iter().for_each(|file| file.finish_last_index(deadline));
        match (self.segment.current(), self.command) {
            (Some(segment), Some(command)) => summary::print(&segment, is_complete, headline, &command),
            (Some(_), None) => {}
            (None, _) => log(format_args!(
                "warning: {} was deleted or moved away while the job ran; the rest of the recording is lost",
                self.segment.original().path().display()
            )),
        }
    }

    /// Appends whole records to the recording, and passes them to an in-process renderer.
    pub(crate) fn write(&mut self, records: &[u8]) {
        self.site_resolver.note(records);
        // The renderer is checked before the write, because it exits normally once it has read the end record.
        self.viewer.check(&self.segment);
        self.with_file(|file| file.append(records));
        for warning in rankscope_format::warnings_in(records) {
            if self.warned.insert(warning.cause) {
                log(format_args!("warning: rank {}: {}", warning.rank, warning.text));
            }
        }
        self.viewer.show(records);
    }

    /// Runs `work` on the file. If it fails, the recording ends with a warning.
    fn with_file(&mut self, work: impl FnOnce(&mut SegmentFile) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.file.as_mut().map(work) {
            let path = self.segment.original().path();
            if !disk_full::warn_if_full(&path, &error) {
                log(format_args!(
                    "warning: {}: {error}; the recording ends here, the run goes on",
                    path.display()
                ));
            }
            self.file = None;
        }
    }
}
