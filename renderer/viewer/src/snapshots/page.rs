//! Saves the report as an HTML page beside the snapshots, once the job has ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use rankscope_config::view::View;
use rankscope_format::{TrackedSegment, disk_full};
use rankscope_log::{OrLog, log};
use rankscope_store::slice::Slice;

use super::writer::save;
use crate::shared_run::SharedRun;

/// At the end of the job, rank 0 waits 10 s for the renderer. A page that takes longer than this is given up.
const TIMEOUT: Duration = Duration::from_secs(7);

/// A page that a thread is writing, while another draws the last image.
pub(crate) struct PageWriter {
    /// It closes when the thread has ended.
    ended: Receiver<()>,
    deadline: Instant,
}

impl PageWriter {
    /// Starts the thread. A run without data gets no page.
    pub(crate) fn start(run: Arc<SharedRun>, segment: TrackedSegment, view: View) -> Self {
        let (running, ended) = bounded(0);
        let write = move || {
            let _running = running;
            let page = run.read(|run| {
                (!run.ranks.is_empty()).then(|| {
                    rankscope_report::run::page(
                        Some(segment.original().number),
                        Vec::new(),
                        run,
                        &Slice::whole(run),
                        &view,
                    )
                })
            });
            // If the run's folder has been deleted, rank 0 reports that.
            let Some((page, segment)) = page.zip(segment.current()) else { return };
            let [scratch, path] =
                [format!(".{:03}.html.part", segment.number), format!("{:03}-final.html", segment.number)]
                    .map(|name| segment.snapshots().join(name));
            if let Err(error) = save(page.as_bytes(), &scratch, &path)
                && !disk_full::warn_if_full(&path, &error)
            {
                // The last image goes to the same folder, and its failure is the one that is reported.
                rankscope_log::debug(format_args!("cannot save {}: {error}", path.display()));
            }
        };
        std::thread::Builder::new().spawn(write).or_log("start the thread that writes the page");
        Self { ended, deadline: Instant::now() + TIMEOUT }
    }

    /// Waits until the page is saved, or is given up.
    pub(crate) fn finish(self) {
        if self.ended.recv_deadline(self.deadline) == Err(RecvTimeoutError::Timeout) {
            log(
                "warning: the job's end leaves no time for the page; `rankscope report DIR -o run.html` writes it",
            );
        }
    }
}
