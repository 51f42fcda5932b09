//! Draws a running job's snapshots and saves them as PNG files, on a thread of its own.
//!
//! The files go to the run's snapshot folder, and their names begin with the number of the *segment*, which
//! is one launch of the program. A *scene* is the analysed data that one picture shows. A *slice* is each
//! rank's data, summed over a range of steps. The *headline* is the sentence that sums up a run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use rankscope_config::options::{Graphics, Options};
use rankscope_config::view::Query;
use rankscope_dashboard::{RunStatus, Scene};
use rankscope_format::{TrackedSegment, disk_full, remove_if_present};
use rankscope_log::log;
use rankscope_store::run::Run;

use super::retention::{SnapshotReason, SnapshotRetention};
use super::schedule::SnapshotJob;
use crate::Error;
use crate::image::ImageRenderer;

/// While this many snapshots wait to be drawn, further ones are skipped.
const MAX_WAITING: usize = 32;
/// At the end of the job, rank 0 waits 10 s for the renderer. After this much of that time, only the final
/// image is still drawn.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(6);

/// A snapshot that waits to be drawn.
struct QueuedSnapshot {
    name: String,
    scene: Arc<Scene>,
    reason: SnapshotReason,
}

/// The handle of the thread that draws and saves the snapshots.
pub(crate) struct SnapshotWriter {
    jobs: Sender<QueuedSnapshot>,
    query: Query,
    /// When the job ended. It is shared with the thread, which skips snapshots if it falls too far behind.
    ended_at: Arc<OnceLock<Instant>>,
    /// The scene of the last snapshot. The next scene reuses its colour scales where they still fit.
    earlier: Option<Arc<Scene>>,
    thread: JoinHandle<()>,
}

/// Warns that snapshots are being skipped, once in the life of the process.
fn warn_of_skipping() {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| log("warning: snapshots are due faster than they can be drawn; some are skipped"));
}

impl SnapshotWriter {
    /// Starts the thread. After an error it warns once and saves no more snapshots.
    pub(crate) fn start(segment: TrackedSegment, options: Options) -> Self {
        let query = options.view.query.clone();
        let (jobs, queue) = unbounded();
        let ended_at = Arc::new(OnceLock::new());
        let ended = Arc::clone(&ended_at);
        let thread = std::thread::spawn(move || {
            if let Err(error) = draw_all(&queue, &segment, &options, &ended)
                && !matches!(&error, Error::Save { path, cause } if disk_full::warn_if_full(path, cause))
            {
                log(format_args!("warning: {error}; no more snapshots are saved"));
            }
        });
        Self { jobs, query, ended_at, earlier: None, thread }
    }

    /// Builds a snapshot's scene on the calling thread, and queues it to be drawn. The final snapshot is
    /// never skipped.
    pub(crate) fn add(&mut self, run: &Run, SnapshotJob { name, slice, reason }: SnapshotJob) {
        let is_final = reason == SnapshotReason::Final;
        if !is_final && self.jobs.len() >= MAX_WAITING {
            return warn_of_skipping();
        }
        let status = if is_final { RunStatus::for_stored(run) } else { RunStatus::Live };
        if is_final && let Err(problem) = Scene::check(run, &self.query) {
            log(format_args!("warning: {problem}"));
        }
        let scene = Arc::new(Scene::new(run, &slice, &self.query, status, self.earlier.as_deref()));
        self.earlier = Some(scene.clone());
        // Sending fails only if the thread has stopped, and it has then reported why.
        let _ = self.jobs.send(QueuedSnapshot { name, scene, reason });
    }

    /// Waits until the last image is saved, and returns its headline.
    pub(crate) fn finish(self) -> Option<String> {
        self.ended_at.get_or_init(Instant::now);
        drop(self.jobs);
        // Joining fails only after a panic, which the panic hook has reported.
        let _ = self.thread.join();
        self.earlier.map(|scene| scene.headline().into())
    }
}

/// Draws and saves the snapshots from `queue` until it closes. Each is also saved as `latest.png`.
fn draw_all(
    queue: &Receiver<QueuedSnapshot>,
    tracked: &TrackedSegment,
    options: &Options,
    ended_at: &OnceLock<Instant>,
) -> Result<(), Error> {
    let (segment, mut renderer) = (tracked.original(), None);
    let prefix = format!("{:03}-", segment.number);
    // Images that are there already count towards the limit, but they may be the user's, so they are never
    // deleted. The folder does not exist before the first snapshot, so a failure to list it is expected.
    let names =
        fs::read_dir(segment.snapshots()).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let found = names.filter(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes())).count();
    let mut retention = SnapshotRetention::new(options.snapshot_count.saturating_sub(found));
    for QueuedSnapshot { name, scene, reason } in queue {
        // The user may rename the run's folder at any time, so look it up for each use. If it has been
        // deleted, rank 0 reports that.
        let current_folder = || tracked.current().map(|segment| segment.snapshots());
        let name = PathBuf::from(format!("{prefix}{name}.png"));
        if reason != SnapshotReason::Final && ended_at.get().is_some_and(|at| at.elapsed() > CATCH_UP_TIMEOUT)
        {
            warn_of_skipping();
        } else if current_folder().is_some_and(|folder| !folder.join(&name).exists()) {
            // An image that exists is not drawn again. A renderer that replaces a crashed one finds the
            // earlier images there.
            let renderer = match &mut renderer {
                Some(renderer) => renderer,
                None => renderer.insert(ImageRenderer::new(&options.graphics).or_else(|error| {
                    log(format_args!("warning: {error}; images are drawn on the CPU"));
                    ImageRenderer::new(&Graphics::Cpu)
                })?),
            };
            let png = renderer.png(&scene, &options.view, options.snapshot_size)?;
            let dropped = retention.add(name.clone(), reason);
            let store = |folder: &PathBuf| {
                let scratch = folder.join(format!(".{:03}.part", segment.number));
                dropped
                    .iter()
                    .filter(|old| **old != name)
                    .for_each(|old| remove_if_present(&folder.join(old)));
                let kept =
                    [name.clone(), "latest.png".into()].into_iter().filter(|name| !dropped.contains(name));
                kept.map(|name| folder.join(name))
                    .try_for_each(|path| save(&png, &scratch, &path).map_err(Error::save(&path)))
            };
            let folder = current_folder();
            if let Some(Err(error)) = folder.as_ref().map(store) {
                match current_folder() {
                    now if now == folder => return Err(error),
                    // The folder was renamed or deleted in the middle of the write.
                    now => now.as_ref().map_or(Ok(()), store)?,
                }
            }
        }
    }
    Ok(())
}

/// Creates `folder`, but never its parent: a run's folder that the user has renamed must not come back.
pub(crate) fn create_snapshot_folder(folder: &Path) -> std::io::Result<()> {
    fs::create_dir(folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
}

/// Writes `contents` to `scratch` and renames that to `path`, so that no reader sees half a file.
pub(super) fn save(contents: &[u8], scratch: &Path, path: &Path) -> std::io::Result<()> {
    create_snapshot_folder(path.parent().unwrap_or(path))?;
    // Remove a partly written file, which would only take disk space from the recording.
    fs::write(scratch, contents).inspect_err(|_| remove_if_present(scratch))?;
    fs::rename(scratch, path)
}
