//! Tells whether a recording is still being written, so that a killed job is not shown as running.
//!
//! Rank 0 updates the modification time of its segment, the file of one launch, every second, whatever the ranks do.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use rankscope_format::{LIVENESS_TIMEOUT, Segment};
use rankscope_log::OrLog;

/// A file that is this old counts as stopped at once. This age is far more than the clocks of two hosts
/// differ by.
const STALE_AGE: Duration = Duration::from_secs(600);

/// Watches the modification time of one segment.
pub(crate) struct Liveness {
    modified: Option<SystemTime>,
    /// When `modified` was last seen to change, by this host's clock.
    last_change: Instant,
}

impl Liveness {
    /// Returns whether the modification time has not changed for [`LIVENESS_TIMEOUT`] across calls, or is very old.
    pub(crate) fn has_stopped(&mut self, segment: &Segment) -> std::io::Result<bool> {
        // Opening the file, unlike `stat`, makes a network file system refresh its cached attributes.
        let modified = File::open(segment.path())?.metadata()?.modified()?;
        if self.modified.replace(modified) != Some(modified) {
            self.last_change = Instant::now();
        }
        Ok(self.last_change.elapsed() > LIVENESS_TIMEOUT
            || modified.elapsed().is_ok_and(|age| age > STALE_AGE))
    }
}

impl Default for Liveness {
    fn default() -> Self {
        Self { modified: None, last_change: Instant::now() }
    }
}

/// Returns a flag that is true while a launch is being written, and starts a thread that updates it every second.
///
/// The launch is `segment_number` in `folder`, or the newest one there.
pub(crate) fn monitor(folder: PathBuf, segment_number: Option<u32>) -> Arc<AtomicBool> {
    let mut liveness = Liveness::default();
    let mut is_written = move || {
        // A recording that was deleted or cannot be read counts as stopped.
        let segment = Segment::find(&folder, segment_number).or_log("find the recording");
        segment.and_then(|segment| liveness.has_stopped(&segment).or_log("check the recording"))
            == Some(false)
    };
    let flag = Arc::new(AtomicBool::new(is_written()));
    let thread_flag = flag.clone();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_secs(1));
            thread_flag.store(is_written(), Ordering::Relaxed);
        }
    });
    flag
}
