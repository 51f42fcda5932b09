//! The main loop of rank 0's writer thread. It appends records to the recording as they arrive, prints their
//! warnings, and runs the periodic jobs: steering requests, the relay file, stalls, call sites, CPU samples and syncing.
//!
//! A *segment* is one launch's file of records in the run's folder.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use rankscope_format::{Segment, TrackedSegment, disk_full};
use rankscope_log::{OrLog, log};
use rankscope_model::record::Record;
use rankscope_recorder::collectors::background_cpu;

use super::backlog::Backlog;
use super::control_poller::ControlFilePoller;
use super::name_resolver::NameResolver;
use super::relay_poller::RelayPoller;
use super::segment_file::SegmentFile;
use super::stall_monitor::StallMonitor;
use super::streams::Streams;
use super::summary;
use super::viewer::Viewer;
use crate::install;

/// How often the file is synced. Readers on other hosts see only what has been synced.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
const CPU_SAMPLE_INTERVAL: Duration = Duration::from_millis(90);
/// How long the end of the job may wait for the index of the complete recording.
const LAST_INDEX_TIMEOUT: Duration = Duration::from_secs(2);

/// What the writer's thread is sent.
pub(super) enum Input {
    /// Parcels, which are pieces of the nodes' streams of records.
    Parcels(Vec<u8>),
    /// Says that every rank has reached `MPI_Finalize`, and that all their parcels have been sent.
    End,
}

/// The writer's sources of records.
pub(super) struct Sources {
    pub queue: Receiver<Input>,
    pub backlog: Arc<Backlog>,
    pub streams: Streams,
    pub relay: Option<RelayPoller>,
    pub control: ControlFilePoller,
    pub stalls: Option<StallMonitor>,
}

impl Sources {
    /// Waits for records until `deadline` at most, and returns all that have come, so that a slow disk takes them in
    /// one write. The flag is `Some` once no more can come, and then says whether the run is complete.
    fn receive(&mut self, deadline: Instant) -> (Vec<u8>, Option<bool>) {
        let due = [
            Some(self.control.due()),
            self.stalls.as_ref().map(|it| it.due),
            self.relay.as_ref().map(|it| it.due),
        ];
        let first = self.queue.recv_deadline(due.into_iter().flatten().fold(deadline, Instant::min));
        let mut is_complete = matches!(first, Err(RecvTimeoutError::Disconnected)).then_some(false);
        self.control.work();
        let mut records = self.stalls.as_mut().map(StallMonitor::work).unwrap_or_default();
        let (waiting, now) = (self.queue.len(), Instant::now());
        for input in first.into_iter().chain(self.queue.try_iter().take(waiting)) {
            match input {
                Input::Parcels(message) => {
                    self.streams.add(&message, Some(now), &mut records);
                    self.backlog.remove(message.len());
                }
                Input::End => is_complete = Some(true),
            }
        }
        // If the backlog holds the tree up, more records would not help.
        if let Some(relay) = self.relay.as_mut().filter(|_| records.len() < self.backlog.room_bytes(false)) {
            relay.work(&mut self.streams, &mut records);
        }
        self.stalls.iter_mut().for_each(|stalls| stalls.note(&records));
        (records, is_complete)
    }
}

pub(crate) struct Writer {
    /// The recording's file. It is `None` after a failed write, as nothing after a torn record could be read.
    file: Option<SegmentFile>,
    segment: TrackedSegment,
    viewer: Viewer,
    /// The causes of the warnings that have been printed. Each is printed once for the job.
    warned: HashSet<String>,
    name_resolver: NameResolver,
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
            name_resolver: NameResolver::start(),
            command: (!quiet).then(install::command),
        }
    }

    /// Runs until no more records can come, and then waits for the renderer and prints the summary.
    /// `slow_disk_bytes` is the most that the first write should have, if the disk is known to be slow.
    pub(super) fn run(mut self, mut sources: Sources, mut slow_disk_bytes: Option<usize>) {
        let (mut sync_at, mut sample_at) = (Instant::now() + SYNC_INTERVAL, Instant::now());
        background_cpu::sample_threads();
        let has_end = loop {
            let (mut records, is_complete) = sources.receive(sync_at);
            // The disk has slowed down, or the job is ending, and the totals must be written before it gives up.
            if slow_disk_bytes.is_some_and(|bytes| records.len() > bytes) {
                records =
                    rankscope_format::merge_batches(&records).or_log("merge the backlog").unwrap_or(records);
            }
            self.name_resolver.note(&records);
            records.extend(self.name_resolver.take(is_complete == Some(true)));
            if is_complete == Some(true) {
                rankscope_format::encode(&Record::End, &mut records).or_log("encode the last record");
            }
            if !records.is_empty() {
                let time = self.write(&records);
                slow_disk_bytes = sources.backlog.note_write(records.len(), time);
            }
            if let Some(is_complete) = is_complete {
                break is_complete;
            }
            if Instant::now() >= sample_at {
                background_cpu::sample_known_threads();
                self.viewer.sample_cpu();
                sample_at = Instant::now() + CPU_SAMPLE_INTERVAL;
            }
            if Instant::now() >= sync_at {
                background_cpu::sample_threads();
                self.with_file(SegmentFile::sync);
                sync_at = Instant::now() + SYNC_INTERVAL;
            }
        };
        sources.control.close();
        drop((sources.stalls, sources.relay));
        self.with_file(SegmentFile::sync_at_end);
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

    /// Appends whole records to the recording, and passes them to an in-process renderer. Returns the time that the
    /// file took.
    pub(crate) fn write(&mut self, records: &[u8]) -> Duration {
        // The renderer is checked before the write, because it exits normally once it has read the end record.
        self.viewer.check(&self.segment);
        let started = Instant::now();
        self.with_file(|file| file.append(records));
        let time = started.elapsed();
        for warning in rankscope_format::warnings_in(records) {
            if self.warned.insert(warning.cause) {
                log(format_args!("warning: rank {}: {}", warning.rank, warning.text));
            }
        }
        self.viewer.show(records);
        time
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
