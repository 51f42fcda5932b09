//! Shows a run while its messages come in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::Receiver;
use rankscope_config::options::{Display, Options};
use rankscope_dashboard::StepSelection;
use rankscope_format::{Segment, TrackedSegment};
use rankscope_log::log;
use rankscope_model::record::Record;
use rankscope_store::run::Run;

use crate::Error;
use crate::budget::CpuClock;
use crate::shared_run::Feed;
use crate::snapshots::{Album, Schedule};
use crate::window::{self, WindowConfig};

/// The renderer of a running job: saves its snapshots, and shows a window as `display` asks. Returns the run's
/// headline when the channel has closed and the last image is saved, whatever became of the window.
/// `cpu_time` reads the CPU time of all the renderer's threads.
pub fn show_run(
    messages: Receiver<Record>,
    segment: Segment,
    display: Display,
    cpu_time: CpuClock,
) -> Option<String> {
    let tracked = TrackedSegment::open(segment.clone());
    let (mut run, mut options) = (Run::default(), Options::default());
    // The launch comes first.
    messages.recv().into_iter().for_each(|launch| run.apply(launch));
    // The recorder has reported bad values, and a newer one may know more options.
    run.launch.options.iter().for_each(|(name, value)| _ = options.set(name, value));
    let wants_window = matches!(display, Display::Auto | Display::Window);
    let (feed, has_window) = (Arc::new(Feed::new(run, Arc::new(true.into()))), AtomicBool::new(wants_window));
    let setting = WindowConfig {
        options: options.clone(),
        steer: rankscope_format::control::connect(&segment),
        snapshot_folder: segment.snapshots(),
        source_flags: Vec::new(),
    };
    std::thread::scope(|scope| {
        let snapshots = scope.spawn(|| {
            let (mut schedule, mut album) = (Schedule::new(options.clone()), Album::start(tracked, options));
            feed.take(&messages, |run, requests, ended| {
                for shot in schedule.due(run, requests, !has_window.load(Ordering::Relaxed), ended) {
                    album.add(run, shot);
                }
            });
            album.finish()
        });
        if wants_window
            && let Err(error) = window::show(&feed, StepSelection::Follow, setting, Some(cpu_time))
            && display == Display::Window
        {
            log(format_args!("warning: {error}; the run goes on headless"));
        }
        has_window.store(false, Ordering::Relaxed);
        // A panic has been reported by its hook.
        snapshots.join().ok().flatten()
    })
}

/// Opens a window on `run`, and adds what `messages` still brings. Returns when the user closes it.
/// While `is_written` holds, a run that has no news still counts as live.
pub fn view_run(
    run: Run,
    messages: Receiver<Record>,
    is_written: Arc<AtomicBool>,
    steps: StepSelection,
    setting: WindowConfig,
) -> Result<(), Error> {
    let feed = Arc::new(Feed::new(run, is_written));
    let filled = feed.clone();
    std::thread::spawn(move || filled.take(&messages, |_, _, _| {}));
    window::show(&feed, steps, setting, None)
}
