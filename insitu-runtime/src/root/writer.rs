//! The thread on rank 0 that appends records to the recording as they come.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use rankscope_model::stream;
use rankscope_model::text::say;

use super::display::Viewer;
use super::porter::Porter;

/// Followers on other hosts see only what has been synced.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

pub struct Writer {
    /// `None` after a failed write: what follows a torn record could never be read.
    file: Option<File>,
    path: PathBuf,
    viewer: Viewer,
    warned: HashSet<String>,
}

impl Writer {
    pub fn new(file: File, path: PathBuf, viewer: Viewer) -> Self {
        Self { file: Some(file), path, viewer, warned: HashSet::new() }
    }

    pub fn run(mut self, queue: &Receiver<Vec<u8>>, mut porter: Porter) {
        let mut sync_at = Instant::now() + SYNC_INTERVAL;
        loop {
            let received = queue.recv_deadline(porter.due.map_or(sync_at, |due| due.min(sync_at)));
            // Before the write, so that the mailbox is there by the time that a panel is.
            porter.work();
            match received {
                Ok(records) => self.take(&records),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if Instant::now() >= sync_at {
                // Tells watchers that the job lives, even while no records come. The job can do without.
                let _ = self.file.as_ref().map(|file| file.set_modified(SystemTime::now()));
                self.on_file(|file| file.sync_data());
                sync_at = Instant::now() + SYNC_INTERVAL;
            }
        }
        porter.close();
        self.on_file(|file| file.sync_data());
        self.viewer.finish();
    }

    pub fn take(&mut self, records: &[u8]) {
        // Before the write: a renderer that has read the last record ends rightly.
        self.viewer.check();
        self.on_file(|file| file.write_all(records));
        for warning in stream::warnings_in(records) {
            if self.warned.insert(warning.cause) {
                say(format_args!("warning: rank {}: {}", warning.rank, warning.text));
            }
        }
        self.viewer.show(records);
    }

    fn on_file(&mut self, work: impl FnOnce(&mut File) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.file.as_mut().map(work) {
            say(format_args!(
                "warning: {}: {error}; the recording ends here, the run goes on",
                self.path.display()
            ));
            self.file = None;
        }
    }
}
