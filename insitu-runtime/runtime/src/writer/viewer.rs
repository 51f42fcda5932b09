//! Starts and supervises the renderer, which draws the window and saves images during the run.
//!
//! It is a separate process, unless a Rust program has supplied a renderer to run on a thread.
//!
//! A *segment* is one launch's file of records in the run's folder.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use rankscope_config::options::Display;
use rankscope_format::{Segment, TrackedSegment};
use rankscope_log::{OrLog, log};
use rankscope_model::record::Record;
use rankscope_recorder::collectors::background_cpu;
use rankscope_recorder::collectors::background_cpu::RENDERER_THREAD;

use super::renderer_process::RendererProcess;
use super::timeout::WRITER_TIMEOUT;

/// A function that shows a run from its records. Once the channel has closed and the last image is saved, it
/// returns the run's one-line headline. Its last argument reads its CPU time, so that it can keep to a budget.
pub type Renderer = fn(Receiver<Record>, Segment, Display, fn() -> Duration) -> Option<String>;

const QUEUED_RECORDS: usize = 256;

pub(crate) enum Viewer {
    None,
    Process { process: RendererProcess, display: Display },
    Thread { sender: Sender<Record>, thread: JoinHandle<Option<String>> },
}

impl Viewer {
    pub(crate) fn start(segment: Segment, display: Display, renderer: Option<Renderer>) -> Self {
        let started = match renderer {
            _ if display == Display::None => Ok(Self::None),
            Some(render) => {
                let (sender, input) = bounded(QUEUED_RECORDS);
                let thread = std::thread::Builder::new().name(RENDERER_THREAD.into());
                thread
                    .spawn(move || render(input, segment, display, background_cpu::renderer_threads_cpu_time))
                    .map(|thread| Self::Thread { sender, thread })
            }
            None => {
                RendererProcess::start(&segment, display).map(|process| Self::Process { process, display })
            }
        };
        started.unwrap_or_else(|error| {
            log(format_args!(
                "warning: cannot start the renderer ({error}); put `rankscope` on the PATH, or draw the recording later"
            ));
            Self::None
        })
    }

    /// Passes encoded records to a renderer on a thread. A process reads them from the recording instead.
    pub(crate) fn show(&self, mut records: &[u8]) {
        if let Self::Thread { sender, .. } = self {
            // Sending fails only if the renderer has ended.
            while let Some(record) =
                rankscope_format::decode(&mut records).or_log("decode a record for the renderer").flatten()
                && sender.send(record).is_ok()
            {}
        }
    }

    /// Replaces a renderer process that has died, as when its X server goes away, by one that only saves images.
    pub(crate) fn check(&mut self, segment: &TrackedSegment) {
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
    pub(crate) fn sample_cpu(&mut self) {
        if let Self::Process { process, .. } = self {
            process.sample_cpu();
        }
    }

    /// Waits for the last image, and returns the run's headline if the renderer has one.
    pub(crate) fn finish(self) -> Option<String> {
        let ended = match self {
            Self::None => return None,
            Self::Thread { sender, thread } => {
                drop(sender);
                // If the thread panicked, the panic hook has already reported that.
                wait_until(|| thread.is_finished()).then(|| thread.join().ok().flatten())
            }
            Self::Process { mut process, .. } => {
                process.signal_end();
                wait_until(|| process.has_ended()).then(|| process.headline())
            }
        };
        ended.unwrap_or_else(|| {
            log("warning: the last image was not ready in time; `rankscope snapshot` can draw it");
            None
        })
    }
}

/// Polls `done` until it is true, and returns false if the time limit passes first.
fn wait_until(mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + WRITER_TIMEOUT;
    while !done() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}
