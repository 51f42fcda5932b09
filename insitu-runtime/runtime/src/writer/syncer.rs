//! Syncs files on a thread of its own, because a sync can take many seconds, and writing must go on meanwhile.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use rankscope_log::OrLog;

/// A handle to the thread, which ends when this is dropped.
pub(super) struct Syncer {
    files: Sender<Arc<File>>,
    results: Receiver<io::Result<()>>,
    /// How many syncs have been asked for and have not ended.
    pending: usize,
}

impl Syncer {
    /// The most syncs that may be pending.
    const PENDING: usize = 4;

    /// Starts the thread. Call it on the writer's thread, whose name, CPUs and blocked signals the new one inherits.
    pub(super) fn start() -> Self {
        let ((files, queue), (finish, results)) =
            (bounded::<Arc<File>>(Self::PENDING), bounded(Self::PENDING));
        // Without the thread, the kernel writes the file back in its own time.
        std::thread::Builder::new()
            .spawn(move || queue.iter().try_for_each(|file| finish.send(sync(&file))))
            .or_log("start the thread that syncs the recording");
        Self { files, results, pending: 0 }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending == 0
    }

    /// Has `file` synced after those that are pending, unless they are too many.
    pub(super) fn begin(&mut self, file: &Arc<File>) {
        self.pending +=
            usize::from(self.pending < Self::PENDING && self.files.try_send(file.clone()).is_ok());
    }

    /// Waits for the pending syncs, each for at most `timeout`. Fails if one has failed.
    pub(super) fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        while self.pending > 0
            && let Ok(result) = self.results.recv_timeout(timeout)
        {
            self.pending -= 1;
            result?;
        }
        Ok(())
    }
}

fn sync(file: &File) -> io::Result<()> {
    if !file.metadata()?.is_dir() {
        return file.sync_data();
    }
    // Not every file system syncs a folder.
    file.sync_all().or_log("sync the recording's folder");
    Ok(())
}
