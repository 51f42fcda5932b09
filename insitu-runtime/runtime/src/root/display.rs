//! Starts and minds the renderer: a process, or a thread if the program brought one.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use rankscope_config::options::Display;
use rankscope_format::{Segment, TrackedSegment};
use rankscope_log::log;
use rankscope_model::record::Record;

use super::PATIENCE;
use super::process::Process;
use crate::background_cpu;

/// Shows a run from its messages, and returns its headline once the channel has closed and the last image is
/// saved. The last argument reads the renderer's CPU time, for its budget.
pub type Renderer = fn(Receiver<Record>, Segment, Display, fn() -> Duration) -> Option<String>;

const QUEUED_MESSAGES: usize = 256;

pub enum Viewer {
    None,
    Process { process: Process, display: Display },
    Thread { messages: Sender<Record>, thread: JoinHandle<Option<String>> },
}

impl Viewer {
    pub fn start(segment: Segment, display: Display, renderer: Option<Renderer>) -> Self {
        let started = match renderer {
            _ if display == Display::None => Ok(Self::None),
            Some(render) => {
                let (messages, input) = bounded(QUEUED_MESSAGES);
                let thread = std::thread::Builder::new().name("rankscope-draw".into());
                thread
                    .spawn(move || render(input, segment, display, background_cpu::of_renderer_threads))
                    .map(|thread| Self::Thread { messages, thread })
            }
            None => Process::start(&segment, display).map(|process| Self::Process { process, display }),
        };
        started.unwrap_or_else(|error| {
            log(format_args!(
                "warning: cannot start the renderer ({error}); put `rankscope` on the PATH, or draw the recording later"
            ));
            Self::None
        })
    }

    pub fn show(&self, mut records: &[u8]) {
        if let Self::Thread { messages, .. } = self {
            while let Ok(Some(message)) = rankscope_format::decode(&mut records)
                && messages.send(message).is_ok()
            {}
        }
    }

    /// Replaces a process that died with its window, as when its X server goes, by one that saves images.
    pub fn check(&mut self, segment: &TrackedSegment) {
        if let Self::Process { process, display } = self
            && process.has_ended()
        {
            // A renderer also ends when the recording is deleted. The writer warns of that.
            let Some(segment) = segment.current() else { return *self = Self::None };
            let next = if *display == Display::Headless { Display::None } else { Display::Headless };
            log(format_args!("warning: the renderer has died; the run goes on with display {next}"));
            *self = Self::start(segment, next, None);
        }
    }

    /// Reads the CPU clock of a renderer that is a process of its own.
    pub fn sample_cpu(&mut self) {
        if let Self::Process { process, .. } = self {
            process.sample_cpu();
        }
    }

    /// Waits for the last image, and returns the run's headline if the renderer has one.
    pub fn finish(self) -> Option<String> {
        let ended = match self {
            Self::None => return None,
            Self::Thread { messages, thread } => {
                drop(messages);
                // A panic has been reported by its hook.
                wait_until(|| thread.is_finished()).then(|| thread.join().ok().flatten())
            }
            Self::Process { mut process, .. } => {
                process.tell_of_the_end();
                wait_until(|| process.has_ended()).then(|| process.headline())
            }
        };
        ended.unwrap_or_else(|| {
            log("warning: the last image was not ready in time; `rankscope snapshot` can draw it");
            None
        })
    }
}

fn wait_until(mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !done() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}
