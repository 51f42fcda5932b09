//! Appends to this launch's file of records (its *segment*), and keeps that file indexed and within a size limit.
//!
//! At three quarters of the limit, a thread *compacts* the file: it writes a copy in which old frames (each a
//! rank's counts for a range of steps or of time) are merged, and the newest records are unchanged. The writer adds
//! what has been appended since, and renames the copy over the file.
//!
//! A compaction keeps all traces. The ranks keep those within a share of their own, so the limit here is for the other records.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use rankscope_format::{
    CompactionPlan, Compactor, OpenSegment, disk_full, index_file, is_at, remove_if_present,
};
use rankscope_log::{OrLog, log};
use rankscope_recorder::collectors::background_cpu::COMPACTION_THREAD;

use super::indexer::Indexer;
use super::syncer::Syncer;
use super::timeout::WRITER_TIMEOUT;
use crate::trace::share;

/// The default limit. Even without an index, a file of this size opens in a few seconds.
pub(crate) const USUAL_BYTES: u64 = 32_000_000;
/// The highest default limit, for very many ranks or large frames. Together with its copy, it is under 1 GB.
const MOST_BYTES: u64 = 600_000_000;
const LEAST_BYTES_PER_RANK: u64 = 4000;
/// A copy's merged frames get 1/4 of the limit, and its unchanged newest records get 1/8.
const COMPACTED_SHARE: u64 = 4;
const TAIL_SHARE: u64 = 8;
/// How long the writer waits for a sync, where it waits at all.
const SYNC_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct SegmentFile {
    file: Arc<File>,
    syncer: Syncer,
    /// Whether the file has been written to since its last sync began.
    needs_sync: bool,
    path: PathBuf,
    bytes: u64,
    /// The part of `bytes` that belongs to traces.
    trace_bytes: u64,
    /// Whether the user has set the limit, so that the traces' share comes out of it.
    is_limit_given: bool,
    limit: u64,
    /// The least that `limit` can be. The next field is the most. They are equal if the user has set the limit.
    usual: u64,
    most: u64,
    /// The size at which the next compaction begins.
    due: u64,
    compactor: Compactor,
    compaction: Option<PendingCompaction>,
    indexer: Indexer,
    has_warned: bool,
}

/// A compacted copy that is being written. Dropping this cancels it.
struct PendingCompaction {
    path: PathBuf,
    /// How many bytes of the segment the copy covers.
    length: u64,
    /// How long to wait for the copy if the file is full. It is waited for only once, and for less time than the
    /// end of the job waits for the writer.
    timeout: Option<Duration>,
    done: Receiver<io::Result<(File, Compactor, u64)>>,
    cancelled: Arc<AtomicBool>,
}

impl Drop for PendingCompaction {
    fn drop(&mut self) {
        self.cancelled.store(true, Relaxed);
        // The file no longer exists if it has been renamed to the segment.
        remove_if_present(&self.path);
    }
}

impl SegmentFile {
    /// Takes over `file`, the new segment at `path`. `given_bytes` is the user's limit, if there is one.
    pub(crate) fn new(file: File, path: PathBuf, ranks: u32, given_bytes: Option<u64>) -> Self {
        let most = given_bytes.unwrap_or(MOST_BYTES);
        let usual = given_bytes
            .unwrap_or((u64::from(ranks) * LEAST_BYTES_PER_RANK).clamp(USUAL_BYTES, most.max(USUAL_BYTES)));
        Self {
            file: file.into(),
            syncer: Syncer::start(),
            needs_sync: true,
            path,
            bytes: rankscope_format::file_header().len() as u64,
            trace_bytes: 0,
            is_limit_given: given_bytes.is_some(),
            limit: usual,
            usual,
            most,
            due: usual / 4 * 3,
            compactor: Compactor::default(),
            compaction: None,
            indexer: Indexer::default(),
            has_warned: false,
        }
    }

    /// Appends whole records, and begins or finishes a compaction if that is due.
    pub(crate) fn append(&mut self, records: &[u8]) -> io::Result<()> {
        let trace_bytes = rankscope_format::trace_bytes_in(records);
        if self.is_limit_given && self.trace_bytes == 0 && trace_bytes > 0 {
            for bytes in [&mut self.limit, &mut self.usual, &mut self.most, &mut self.due] {
                *bytes -= *bytes / share::DIVISOR;
            }
        }
        self.trace_bytes += trace_bytes;
        // If the file is full, wait for the compaction. Meanwhile the ranks merge their unsent frames.
        let is_full = self.bytes + records.len() as u64 > self.limit + self.trace_bytes;
        let timeout =
            self.compaction.as_mut().filter(|_| is_full).and_then(|compaction| compaction.timeout.take());
        self.adopt_compaction(timeout.unwrap_or_default());
        (&*self.file).write_all(records)?;
        (self.bytes, self.needs_sync) = (self.bytes + records.len() as u64, true);
        if self.compaction.is_none() && self.bytes >= self.due.saturating_add(self.trace_bytes) {
            self.indexer.cancel();
            self.compaction = self.begin_compaction().map_err(|error| self.postpone_compaction(error)).ok();
        }
        self.begin_index_if_due(false);
        Ok(())
    }

    /// No index is written during a compaction, because the copy needs a new one.
    fn begin_index_if_due(&mut self, has_ended: bool) {
        if self.compaction.is_none() && self.indexer.is_due(self.bytes, has_ended) {
            self.indexer.begin(self.open_for_reading(), self.bytes);
        }
    }

    /// Begins the index of the complete recording, in the place of any compaction.
    pub(crate) fn begin_last_index(&mut self) {
        self.compaction = None;
        self.indexer.cancel_if_large();
        self.begin_index_if_due(true);
    }

    /// Waits for that index until `deadline`.
    pub(crate) fn finish_last_index(mut self, deadline: Instant) {
        // An earlier index may still have been in progress when the last was to begin.
        if self.indexer.wait_until(deadline) && Instant::now() < deadline {
            self.begin_index_if_due(true);
            self.indexer.wait_until(deadline);
        }
    }

    fn open_for_reading(&self) -> io::Result<OpenSegment> {
        self.check_name()?;
        OpenSegment::open(&self.path).map_err(io::Error::other)
    }

    /// Begins a sync, unless one is running. Fails if an earlier one has failed.
    pub(crate) fn sync(&mut self) -> io::Result<()> {
        self.adopt_compaction(Duration::ZERO);
        self.begin_index_if_due(false);
        // The modification time tells readers that the job is alive, even while no records come.
        self.file.set_modified(SystemTime::now()).or_log("update the recording's modification time");
        self.syncer.wait(Duration::ZERO)?;
        if self.syncer.is_idle() && std::mem::take(&mut self.needs_sync) {
            self.syncer.begin(&self.file);
        }
        Ok(())
    }

    /// Syncs the complete recording, but does not wait long for that. The kernel goes on with it after the job.
    pub(crate) fn sync_at_end(&mut self) -> io::Result<()> {
        self.adopt_compaction(Duration::ZERO);
        self.syncer.begin(&self.file);
        self.syncer.wait(SYNC_TIMEOUT)
    }

    fn begin_compaction(&self) -> io::Result<PendingCompaction> {
        let (source, path) = (self.open_for_reading()?, self.path.with_extension("part"));
        // A killed job may have left a copy. If it cannot be removed, the exclusive create below fails.
        remove_if_present(&path);
        let target = File::create_new(&path)?;
        let (finish, done) = bounded(1);
        let compaction = PendingCompaction {
            path,
            length: self.bytes,
            timeout: Some(WRITER_TIMEOUT / 2),
            done,
            cancelled: Arc::default(),
        };
        // This fails on file systems that have no modes.
        target
            .set_permissions(self.file.metadata()?.permissions())
            .or_log("copy the recording's permissions");
        let plan = CompactionPlan {
            length: self.bytes,
            tail: self.limit / TAIL_SHARE,
            budget: self.usual / COMPACTED_SHARE,
            hard_limit: self.most / COMPACTED_SHARE,
        };
        let (mut compactor, cancelled) = (self.compactor, compaction.cancelled.clone());
        // The thread inherits the writer's CPUs and blocked signals.
        std::thread::Builder::new().name(COMPACTION_THREAD.into()).spawn(move || {
            let written = compactor.rewrite(&source, &target, plan, &cancelled);
            // The receiver is gone if the job has ended.
            let _ = finish
                .send(written.and_then(|bytes| target.sync_data().map(|()| (target, compactor, bytes))));
        })?;
        Ok(compaction)
    }

    /// Replaces the segment with the compacted copy if that is ready within `timeout`, and sets the next limit.
    fn adopt_compaction(&mut self, timeout: Duration) {
        let Some(compaction) = self.compaction.take() else { return };
        let done = match compaction.done.recv_timeout(timeout) {
            Ok(done) => done,
            Err(RecvTimeoutError::Timeout) => return self.compaction = Some(compaction),
            Err(RecvTimeoutError::Disconnected) => Err(io::Error::other("an internal error")),
        };
        let adopted = done.and_then(|(file, compactor, compacted_bytes)| {
            self.replace_with(file, &compaction)?;
            (self.compactor, self.indexer) = (compactor, Indexer::default());
            self.limit = compacted_bytes.saturating_mul(COMPACTED_SHARE).clamp(self.usual, self.most);
            self.due = (self.limit / 4 * 3).max(compacted_bytes / 2 * 3);
            if self.due > self.limit {
                self.warn("the ranks' totals alone nearly fill it");
            }
            Ok(())
        });
        adopted.unwrap_or_else(|error| self.postpone_compaction(error));
    }

    /// Brings the copy up to date and only then renames it, so that a kill at any moment loses nothing. All but its
    /// newest records are on the disk by then, and those too unless a sync is slow.
    fn replace_with(&mut self, mut copy: File, compaction: &PendingCompaction) -> io::Result<()> {
        let mut newer = File::open(&self.path)?;
        newer.seek(SeekFrom::Start(compaction.length))?;
        io::copy(&mut newer, &mut copy)?;
        let (bytes, copy) = (copy.stream_position()?, Arc::new(copy));
        self.syncer.begin(&copy);
        self.syncer.wait(SYNC_TIMEOUT)?;
        self.check_name()?;
        fs::rename(&compaction.path, &self.path)?;
        (self.file, self.bytes) = (copy, bytes);
        index_file::remove(&self.path);
        let folder =
            self.path.parent().and_then(|folder| File::open(folder).or_log("open the recording's folder"));
        folder.into_iter().for_each(|folder| self.syncer.begin(&folder.into()));
        Ok(())
    }

    /// Fails if the path no longer leads to this file. If the folder was moved or emptied, it may be another
    /// job's.
    fn check_name(&self) -> io::Result<()> {
        is_at(&self.file, &self.path)
            .then_some(())
            .ok_or_else(|| io::Error::other("it no longer has its name"))
    }

    /// Warns about a failed compaction, and tries again when the file has doubled.
    fn postpone_compaction(&mut self, error: io::Error) {
        self.due = self.bytes.saturating_mul(2);
        if !disk_full::warn_if_full(&self.path, &error) {
            self.warn(format_args!("it cannot be coarsened: {error}"));
        }
    }

    fn warn(&mut self, why: impl std::fmt::Display) {
        if !std::mem::replace(&mut self.has_warned, true) {
            let (path, megabytes) = (self.path.display(), self.limit as f64 / 1e6);
            log(format_args!("warning: {path} may outgrow {megabytes} MB, as {why}"));
        }
    }
}

#[cfg(test)]
mod tests;
