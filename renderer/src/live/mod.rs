//! Shows a run while its messages come in.

mod album;
mod feed;
mod schedule;

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::Receiver;
use rankscope_model::message::Message;
use rankscope_model::options::Display;
use rankscope_model::run::Run;
use rankscope_model::slice::Slice;
use rankscope_model::stream::Segment;
use rankscope_model::text::say;

use self::album::Album;
pub(crate) use self::feed::Feed;
use self::schedule::Schedule;
use crate::view::{Steps, View};
use crate::{Error, window};

/// The renderer of a running job: saves its snapshots, and shows a window as `display` asks. Returns when
/// the channel has closed and the last image is saved, whatever became of the window.
pub fn show_run(messages: Receiver<Message>, segment: Segment, display: Display) {
    let wants_window = matches!(display, Display::Auto | Display::Window);
    let (feed, has_window) = (Feed::new(Run::default(), true), AtomicBool::new(wants_window));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut schedule, mut album) = (Schedule::default(), Album::start(segment));
            feed.take(&messages, |run, requests, ended| {
                for shot in schedule.due(run, requests, !has_window.load(Ordering::Relaxed), ended) {
                    album.add(run, shot, schedule.options.snapshot_size);
                }
            });
            album.finish();
        });
        if wants_window
            && let Err(error) = window::show(&feed, View::default(), true)
            && display == Display::Window
        {
            say(format_args!("warning: {error}; the run goes on headless"));
        }
        has_window.store(false, Ordering::Relaxed);
    });
}

/// Opens a window on `run`, at these `steps` if they are given, and adds what `messages` still brings.
/// Returns when the user closes it.
pub fn view_run(
    run: Run,
    messages: Receiver<Message>,
    steps: Option<&RangeInclusive<i64>>,
) -> Result<(), Error> {
    let mut view = View::default();
    if let Some(window) = steps.and_then(|numbers| Slice::of_steps(&run, numbers)?.window) {
        view.query.steps = Steps::Positions(window.positions());
    }
    let feed = std::sync::Arc::new(Feed::new(run, false));
    let filled = feed.clone();
    std::thread::spawn(move || filled.take(&messages, |_, _, _| {}));
    window::show(&feed, view, false)
}
