//! Whether a recording is still being written. Rank 0 touches its file every second, whatever the ranks do.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use rankscope_format::{LIVENESS_TIMEOUT, Segment};

/// More than the clocks of two hosts are apart.
const LONG_AGO: Duration = Duration::from_secs(600);

pub struct Liveness {
    touched: Option<SystemTime>,
    seen_at: Instant,
}

impl Liveness {
    pub fn has_stopped(&mut self, segment: &Segment) -> std::io::Result<bool> {
        // Opening it gets past a network file system's cache.
        let touched = File::open(segment.path())?.metadata()?.modified()?;
        if self.touched.replace(touched) != Some(touched) {
            self.seen_at = Instant::now();
        }
        Ok(self.seen_at.elapsed() > LIVENESS_TIMEOUT || touched.elapsed().is_ok_and(|age| age > LONG_AGO))
    }
}

impl Default for Liveness {
    fn default() -> Self {
        Self { touched: None, seen_at: Instant::now() }
    }
}

/// Keeps a flag that says whether this launch of a folder, or else its newest, is being written.
pub fn monitor(folder: PathBuf, number: Option<u32>) -> Arc<AtomicBool> {
    let mut pulse = Liveness::default();
    let mut beats =
        move || Segment::find(&folder, number).is_ok_and(|it| pulse.has_stopped(&it).is_ok_and(|has| !has));
    let flag = Arc::new(AtomicBool::new(beats()));
    let kept = flag.clone();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_secs(1));
            kept.store(beats(), Ordering::Relaxed);
        }
    });
    flag
}
