//! The segment's file, held to its size. A thread writes a coarser copy, which then takes its name.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use rankscope_format::{CompactionPlan, Compactor, disk_full};
use rankscope_log::log;
use rankscope_recorder::collectors::background_cpu::COMPACTION_THREAD;

use super::timeout::WRITER_TIMEOUT;

/// By default: what opens in a few seconds.
const USUAL_BYTES: u64 = 32_000_000;
/// By default, where ranks or their frames are too many for that. With its copy, it is under 1 GB.
const MOST_BYTES: u64 = 600_000_000;
const LEAST_BYTES_PER_RANK: u64 = 4000;
/// The shares of the limit that a copy has for its merged frames, and for the newest records as they are.
const COMPACTED_SHARE: u64 = 4;
const TAIL_SHARE: u64 = 8;

pub(crate) struct SegmentFile {
    file: File,
    path: PathBuf,
    bytes: u64,
    limit: u64,
    /// The bounds of the limit, which are one if the user has set it.
    usual: u64,
    most: u64,
    /// The size at which the next copy is begun.
    due: u64,
    compactor: Compactor,
    compaction: Option<PendingCompaction>,
    has_warned: bool,
}

/// A copy in the making. Dropping it gives it up.
struct PendingCompaction {
    path: PathBuf,
    /// How much of the segment it covers.
    length: u64,
    /// It is waited for once, and so briefly that the end of the job does not give up on the writer.
    timeout: Option<Duration>,
    done: Receiver<io::Result<(File, Compactor, u64)>>,
    cancelled: Arc<AtomicBool>,
}

impl Drop for PendingCompaction {
    fn drop(&mut self) {
        self.cancelled.store(true, Relaxed);
        // It is gone if it has become the segment.
        let _ = fs::remove_file(&self.path);
    }
}

impl SegmentFile {
    /// `file` is the new segment at `path`.
    pub(crate) fn new(file: File, path: PathBuf, ranks: u32, given_bytes: Option<u64>) -> Self {
        let most = given_bytes.unwrap_or(MOST_BYTES);
        let usual = given_bytes
            .unwrap_or((u64::from(ranks) * LEAST_BYTES_PER_RANK).clamp(USUAL_BYTES, most.max(USUAL_BYTES)));
        Self {
            file,
            path,
            bytes: rankscope_format::file_header().len() as u64,
            limit: usual,
            usual,
            most,
            due: usual / 4 * 3,
            compactor: Compactor::default(),
            compaction: None,
            has_warned: false,
        }
    }

    /// Takes whole records.
    pub(crate) fn append(&mut self, records: &[u8]) -> io::Result<()> {
        // The ranks merge their frames while we wait for room.
        let is_full = self.bytes + records.len() as u64 > self.limit;
        let timeout =
            self.compaction.as_mut().filter(|_| is_full).and_then(|compaction| compaction.timeout.take());
        self.adopt_compaction(timeout.unwrap_or_default());
        self.file.write_all(records)?;
        self.bytes += records.len() as u64;
        if self.compaction.is_none() && self.bytes >= self.due {
            self.compaction = self.begin_compaction().map_err(|error| self.postpone_compaction(error)).ok();
        }
        Ok(())
    }

    pub(crate) fn sync(&mut self) -> io::Result<()> {
        self.adopt_compaction(Duration::ZERO);
        // Tells watchers that the job lives, even while no records come. The job can do without.
        let _ = self.file.set_modified(SystemTime::now());
        self.file.sync_data()
    }

    fn begin_compaction(&self) -> io::Result<PendingCompaction> {
        self.check_name()?;
        let (source, path) = (File::open(&self.path)?, self.path.with_extension("part"));
        // One that a killed job has left. If it stays, the exclusive create says so.
        let _ = fs::remove_file(&path);
        let target = File::create_new(&path)?;
        let (finish, done) = bounded(1);
        let compaction = PendingCompaction {
            path,
            length: self.bytes,
            timeout: Some(WRITER_TIMEOUT / 2),
            done,
            cancelled: Arc::default(),
        };
        // Some file systems have no modes.
        let _ = target.set_permissions(source.metadata()?.permissions());
        let plan = CompactionPlan {
            length: self.bytes,
            tail: self.limit / TAIL_SHARE,
            budget: self.usual / COMPACTED_SHARE,
            hard_limit: self.most / COMPACTED_SHARE,
        };
        let (mut compactor, cancelled) = (self.compactor, compaction.cancelled.clone());
        // It inherits the writer's CPUs and blocked signals.
        std::thread::Builder::new().name(COMPACTION_THREAD.into()).spawn(move || {
            let written = compactor.rewrite(&source, &target, plan, &cancelled);
            // Nobody listens if the job has ended.
            let _ = finish
                .send(written.and_then(|bytes| target.sync_data().map(|()| (target, compactor, bytes))));
        })?;
        Ok(compaction)
    }

    fn adopt_compaction(&mut self, timeout: Duration) {
        let Some(compaction) = self.compaction.take() else { return };
        let done = match compaction.done.recv_timeout(timeout) {
            Ok(done) => done,
            Err(RecvTimeoutError::Timeout) => return self.compaction = Some(compaction),
            Err(RecvTimeoutError::Disconnected) => Err(io::Error::other("an internal error")),
        };
        let adopted = done.and_then(|(file, compactor, compacted_bytes)| {
            self.replace_with(file, &compaction)?;
            self.compactor = compactor;
            self.limit = compacted_bytes.saturating_mul(COMPACTED_SHARE).clamp(self.usual, self.most);
            self.due = (self.limit / 4 * 3).max(compacted_bytes / 2 * 3);
            if self.due > self.limit {
                self.warn("the ranks' totals alone nearly fill it");
            }
            Ok(())
        });
        adopted.unwrap_or_else(|error| self.postpone_compaction(error));
    }

    /// The copy has every record, and is on the disk, before it gets the name. So a kill loses nothing.
    fn replace_with(&mut self, mut copy: File, compaction: &PendingCompaction) -> io::Result<()> {
        let mut newer = File::open(&self.path)?;
        newer.seek(SeekFrom::Start(compaction.length))?;
        io::copy(&mut newer, &mut copy)?;
        copy.sync_data()?;
        let bytes = copy.stream_position()?;
        self.check_name()?;
        fs::rename(&compaction.path, &self.path)?;
        (self.file, self.bytes) = (copy, bytes);
        // Not every file system syncs a folder.
        let _ = self.path.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }

    /// If the folder has been moved or emptied, the name may be another job's by now.
    fn check_name(&self) -> io::Result<()> {
        let [named, own] =
            [fs::metadata(&self.path)?, self.file.metadata()?].map(|file| (file.dev(), file.ino()));
        if named == own { Ok(()) } else { Err(io::Error::other("another file has taken its name")) }
    }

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
