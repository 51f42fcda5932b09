//! Keeps the index of this launch's recording (its *segment*) up to date, on a thread that runs now and then.
//!
//! The index sums up the records so far, so that a viewer need not read them. It is only a help: if it cannot be
//! written, the recording is whole all the same, and the first viewer builds it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use rankscope_format::OpenSegment;
use rankscope_history::index::{self, UpdateError};
use rankscope_log::{OrLog, debug};
use rankscope_recorder::collectors::background_cpu::INDEX_THREAD;

/// The last index of a job is written only if it needs at most this many bytes to be read, which takes a
/// second or two. Rank 0's `MPI_Finalize` waits for it.
const MAX_BYTES_AT_END: u64 = 40_000_000;
/// How long a cancelled thread is given to remove its unfinished file.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(200);

/// The state of the index of one segment.
#[derive(Default)]
pub(super) struct Indexer {
    index_bytes: u64,
    /// The size of the segment when the last index was begun.
    begun_at_bytes: u64,
    /// The size that the segment must reach before the next attempt, after one has failed.
    postponed_until_bytes: u64,
    running: Option<Running>,
}

/// A thread that writes an index. Dropping this cancels it.
struct Running {
    done: Receiver<Result<u64, UpdateError>>,
    /// The bytes that it has to read.
    work_bytes: u64,
    cancelled: Arc<AtomicBool>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.cancelled.store(true, Relaxed);
        // The channel disconnects when the thread ends.
        let _ = self.done.recv_timeout(CANCEL_TIMEOUT);
    }
}

impl Indexer {
    fn work_bytes(&self, bytes: u64) -> u64 {
        bytes.saturating_sub(self.begun_at_bytes) + 2 * self.index_bytes
    }

    /// Returns whether a new index should be begun, now that the segment has `bytes`.
    pub(super) fn is_due(&mut self, bytes: u64, has_ended: bool) -> bool {
        self.wait_until(Instant::now())
            && bytes >= self.postponed_until_bytes
            && index::is_due(self.index_bytes, bytes.saturating_sub(self.begun_at_bytes), has_ended)
            && !(has_ended && self.work_bytes(bytes) > MAX_BYTES_AT_END)
    }

    /// Begins an index of the segment, which has `bytes`.
    pub(super) fn begin(&mut self, segment: io::Result<OpenSegment>, bytes: u64) {
        let ((finish, done), cancelled) = (bounded(1), Arc::new(AtomicBool::new(false)));
        let is_cancelled = cancelled.clone();
        let started = segment.and_then(|segment| {
            // The thread inherits the writer's CPUs and blocked signals.
            std::thread::Builder::new().name(INDEX_THREAD.into()).spawn(move || {
                // The receiver is gone if the index has been cancelled.
                let _ = finish.send(index::write(segment, || is_cancelled.load(Relaxed)));
            })
        });
        let work_bytes = self.work_bytes(bytes);
        self.running = started.or_log("begin the index").map(|_| Running { done, work_bytes, cancelled });
        self.begun_at_bytes = bytes;
    }

    /// Cancels the index that is being written, and begins no other until the segment has doubled.
    pub(super) fn cancel(&mut self) {
        if self.running.take().is_some() {
            self.postpone();
        }
    }

    /// Cancels the index that is being written if it is too large for the end of the job to wait for.
    pub(super) fn cancel_if_large(&mut self) {
        if !self.wait_until(Instant::now())
            && self.running.as_ref().is_some_and(|it| it.work_bytes > MAX_BYTES_AT_END)
        {
            self.cancel();
        }
    }

    fn postpone(&mut self) {
        self.postponed_until_bytes = self.begun_at_bytes.saturating_mul(2);
    }

    /// Waits for the index that is being written, and returns `false` if it is still not done at `deadline`.
    pub(super) fn wait_until(&mut self, deadline: Instant) -> bool {
        match self.running.as_ref().map(|running| running.done.recv_deadline(deadline)) {
            None => {}
            Some(Err(RecvTimeoutError::Timeout)) => return false,
            Some(Ok(Ok(bytes))) => self.index_bytes = bytes,
            // A viewer is writing the index.
            Some(Ok(Err(UpdateError::Io(error)))) if error.kind() == io::ErrorKind::AlreadyExists => {}
            // Each attempt reads all that the last good index lacks, so a lasting fault must not cause many.
            Some(failure) => {
                debug(format_args!("cannot write the index: {failure:?}"));
                self.postpone();
            }
        }
        self.running = None;
        true
    }
}
