//! The two entry points that show a run while its records arrive: [`show_run`] inside a job, and [`view_run`]
//! for `rankscope view`.
//!
//! A *record* is one entry of a recording. A *segment* is the recording file of one launch of the job. The
//! *headline* is the sentence that sums up a run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::Receiver;
use rankscope_analysis::text::step_warning;
use rankscope_config::options::{Display, Options};
use rankscope_dashboard::StepSelection;
use rankscope_format::{Segment, TrackedSegment};
use rankscope_log::{OrLog, debug, log};
use rankscope_model::record::Record;
use rankscope_store::run::Run;

use crate::Error;
use crate::budget::CpuClock;
use crate::shared_run::SharedRun;
use crate::snapshots::{PageWriter, Schedule, SnapshotWriter};
use crate::window::{self, WindowConfig};

/// Inside a job, no more events of a trace are read. They take about 100 MB and half a second.
const MAX_EVENTS_IN_JOB: u64 = 1_500_000;

/// Runs the renderer of a running job. It saves the job's snapshots, and opens a window if `display` asks for
/// one. `segment` is this launch's part of the run's folder, and `cpu_time` reads the CPU time of all the
/// renderer's threads.
///
/// Returns the run's headline once `records` has closed and the last image and the page are saved, even if the window was
/// closed or failed.
pub fn show_run(
    records: Receiver<Record>,
    segment: Segment,
    display: Display,
    cpu_time: CpuClock,
) -> Option<String> {
    let [tracked, tracked_for_page] = [(); 2].map(|()| TrackedSegment::open(segment.clone()));
    let (mut run, mut options) = (Run::default(), Options::default());
    run.traces.event_limit = Some(MAX_EVENTS_IN_JOB);
    // The first record describes the launch, and carries the options. If the channel closes before it, the
    // defaults apply.
    if let Ok(launch) = records.recv() {
        run.apply(launch);
    }
    // The recorder has already warned of bad values, and a newer recorder may know more options.
    for (name, value) in run.launch.options.iter() {
        options.set(name, value).or_log(format_args!("apply the recorded option {name}"));
    }
    let wants_window = matches!(display, Display::Auto | Display::Window);
    let (shared_run, has_window) =
        (Arc::new(SharedRun::new(run, Arc::new(true.into()))), AtomicBool::new(wants_window));
    let config = WindowConfig {
        options: options.clone(),
        steer: rankscope_format::control::connect(&segment),
        snapshot_folder: segment.snapshots(),
        source_flags: Vec::new(),
    };
    std::thread::scope(|scope| {
        let snapshots = scope.spawn(|| {
            let page_view = rankscope_report::page_view(&options);
            let (mut schedule, mut writer) =
                (Schedule::new(options.clone()), SnapshotWriter::start(tracked, options));
            shared_run.apply_records(&records, |run, requests, ended| {
                ended
                    .then(|| step_warning(run))
                    .flatten()
                    .inspect(|warning| log(format_args!("warning: {warning}")));
                for snapshot in schedule.due(run, requests, !has_window.load(Ordering::Relaxed), ended) {
                    writer.add(run, snapshot);
                }
            });
            let page = PageWriter::start(shared_run.clone(), tracked_for_page, page_view);
            let headline = writer.finish();
            page.finish();
            headline
        });
        if wants_window
            && let Err(error) = window::show(&shared_run, StepSelection::Follow, config, Some(cpu_time))
        {
            if display == Display::Window {
                log(format_args!("warning: {error}; the run goes on headless"));
            } else {
                debug(format_args!("the run is headless, because {error}"));
            }
        }
        has_window.store(false, Ordering::Relaxed);
        // Joining fails only after a panic, which the panic hook has reported.
        snapshots.join().ok().flatten()
    })
}

/// Opens a window on `run`, and keeps adding what arrives on `records`. Returns when the user closes the
/// window. While `is_written` is true, the run counts as live even if no records arrive.
pub fn view_run(
    run: Run,
    records: Receiver<Record>,
    is_written: Arc<AtomicBool>,
    steps: StepSelection,
    config: WindowConfig,
) -> Result<(), Error> {
    let shared_run = Arc::new(SharedRun::new(run, is_written));
    let filled = shared_run.clone();
    std::thread::spawn(move || filled.apply_records(&records, |_, _, _| {}));
    window::show(&shared_run, steps, config, None)
}
