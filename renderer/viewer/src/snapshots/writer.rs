//! Draws and saves a running job's snapshots, on a thread of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use rankscope_config::options::{Graphics, Options};
use rankscope_config::view::Query;
use rankscope_dashboard::{RunStatus, Scene};
use rankscope_format::{TrackedSegment, disk_full};
use rankscope_log::log;
use rankscope_store::run::Run;

use super::retention::{Occasion, Shelf};
use super::schedule::Shot;
use crate::Error;
use crate::image::ImageRenderer;

const MOST_WAITING: usize = 32;
/// Rank 0 waits 10 s for us at the end. After this much of it, only the final image is still drawn.
const CATCH_UP: Duration = Duration::from_secs(6);

struct Job {
    name: String,
    scene: Arc<Scene>,
    occasion: Occasion,
}

pub(crate) struct Album {
    jobs: Sender<Job>,
    query: Query,
    ended_at: Arc<OnceLock<Instant>>,
    earlier: Option<Arc<Scene>>,
    thread: JoinHandle<()>,
}

fn warn_of_skipping() {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| log("warning: snapshots are due faster than they can be drawn; some are skipped"));
}

impl Album {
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

    pub(crate) fn add(&mut self, run: &Run, Shot { name, slice, occasion }: Shot) {
        let is_final = occasion == Occasion::Final;
        if !is_final && self.jobs.len() >= MOST_WAITING {
            return warn_of_skipping();
        }
        let status = if is_final { RunStatus::for_stored(run) } else { RunStatus::Live };
        if is_final && let Err(problem) = Scene::check(run, &self.query) {
            log(format_args!("warning: {problem}"));
        }
        let scene = Arc::new(Scene::new(run, &slice, &self.query, status, self.earlier.as_deref()));
        self.earlier = Some(scene.clone());
        // A thread that has stopped has said why.
        let _ = self.jobs.send(Job { name, scene, occasion });
    }

    /// Waits for the last image, and returns its headline.
    pub(crate) fn finish(self) -> Option<String> {
        self.ended_at.get_or_init(Instant::now);
        drop(self.jobs);
        // A panic has been reported by its hook.
        let _ = self.thread.join();
        self.earlier.map(|scene| scene.headline().into())
    }
}

fn draw_all(
    queue: &Receiver<Job>,
    tracked: &TrackedSegment,
    options: &Options,
    ended_at: &OnceLock<Instant>,
) -> Result<(), Error> {
    let (segment, mut camera) = (tracked.original(), None);
    let prefix = format!("{:03}-", segment.number);
    // Images that are there already take up room, but may not be ours to delete.
    let names =
        fs::read_dir(segment.snapshots()).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let found = names.filter(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes())).count();
    let mut shelf = Shelf::new(options.snapshot_count.saturating_sub(found));
    for Job { name, scene, occasion } in queue {
        // The user may rename the run's folder at any time. If it is gone, rank 0 says so.
        let current_folder = || tracked.current().map(|segment| segment.snapshots());
        let name = PathBuf::from(format!("{prefix}{name}.png"));
        if occasion != Occasion::Final && ended_at.get().is_some_and(|at| at.elapsed() > CATCH_UP) {
            warn_of_skipping();
        } else if current_folder().is_some_and(|folder| !folder.join(&name).exists()) {
            // A renderer that takes over from a dead one finds the earlier images there.
            let camera = match &mut camera {
                Some(camera) => camera,
                None => camera.insert(ImageRenderer::new(&options.graphics).or_else(|error| {
                    log(format_args!("warning: {error}; images are drawn on the CPU"));
                    ImageRenderer::new(&Graphics::Cpu)
                })?),
            };
            let png = camera.png(&scene, &options.view, options.snapshot_size)?;
            let dropped = shelf.add(name.clone(), occasion);
            let store = |folder: &PathBuf| {
                let scratch = folder.join(format!(".{:03}.part", segment.number));
                // One that the user has taken away need not be removed.
                dropped
                    .iter()
                    .filter(|old| **old != name)
                    .for_each(|old| _ = fs::remove_file(folder.join(old)));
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

/// By way of a rename, so that nobody sees half an image.
fn save(png: &[u8], scratch: &Path, path: &Path) -> std::io::Result<()> {
    create_snapshot_folder(path.parent().unwrap_or(path))?;
    // A part of one would only take the recording's room.
    fs::write(scratch, png).inspect_err(|_| _ = fs::remove_file(scratch))?;
    fs::rename(scratch, path)
}
