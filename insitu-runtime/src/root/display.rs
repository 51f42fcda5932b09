//! Starts and minds the renderer: a child process, or a thread if the program brought one.

use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use rankscope_model::message::Message;
use rankscope_model::options::Display;
use rankscope_model::stream::{self, Segment};
use rankscope_model::text::say;

use super::PATIENCE;
use crate::loader;

/// Shows a run from its messages, and returns once the channel has closed and the last image is saved.
pub type Renderer = fn(Receiver<Message>, Segment, Display);

const QUEUED_MESSAGES: usize = 256;
/// With these, a child would load the recorder, or pass for a rank.
const LAUNCHER_VARIABLES: [&str; 6] = ["LD_PRELOAD", "OMPI_", "OPAL_", "ORTE_", "PMI", "HYDRA_"];

pub enum Viewer {
    None,
    /// Follows the recording, and learns of the end when its standard input closes, however that comes.
    Child {
        child: Child,
        segment: Segment,
        display: Display,
    },
    Thread {
        messages: Sender<Message>,
        thread: JoinHandle<()>,
    },
}

impl Viewer {
    pub fn start(segment: Segment, display: Display, renderer: Option<Renderer>) -> Self {
        let started = match renderer {
            _ if display == Display::None => Ok(Self::None),
            Some(render) => {
                let (messages, input) = bounded(QUEUED_MESSAGES);
                let thread = std::thread::Builder::new().name("rankscope-draw".into());
                thread
                    .spawn(move || render(input, segment, display))
                    .map(|thread| Self::Thread { messages, thread })
            }
            None => command(&segment, display).spawn().map(|child| Self::Child { child, segment, display }),
        };
        started.unwrap_or_else(|error| {
            say(format_args!(
                "warning: cannot start the renderer ({error}); put `rankscope` on the PATH, or draw the recording later"
            ));
            Self::None
        })
    }

    pub fn show(&self, mut records: &[u8]) {
        if let Self::Thread { messages, .. } = self {
            while let Ok(Some(message)) = stream::decode(&mut records)
                && messages.send(message).is_ok()
            {}
        }
    }

    /// Replaces a child that died with its window, as when its X server goes, by one that saves images.
    pub fn check(&mut self) {
        if let Self::Child { child, segment, display } = self
            && let Ok(Some(status)) = child.try_wait()
        {
            let next = if *display == Display::Headless { Display::None } else { Display::Headless };
            say(format_args!("warning: the renderer ended ({status}); the run goes on with display {next}"));
            *self = Self::start(segment.clone(), next, None);
        }
    }

    /// Waits for the last image.
    pub fn finish(self) {
        let in_time = match self {
            Self::None => true,
            Self::Thread { messages, thread } => {
                drop(messages);
                wait_until(|| thread.is_finished())
            }
            Self::Child { mut child, .. } => {
                drop(child.stdin.take());
                // An error means that the application has reaped it. A child that is left would keep the
                // launcher waiting on its standard error.
                wait_until(|| !matches!(child.try_wait(), Ok(None)))
                    || child.kill().map(|()| false).unwrap_or(true)
            }
        };
        if !in_time {
            say("warning: the last image was not ready in time; `rankscope snapshot` can draw it");
        }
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

/// With no `pre_exec`, this is spawned without a `fork`, which RDMA stacks dislike.
fn command(segment: &Segment, display: Display) -> Command {
    let mut command = Command::new(loader::command());
    command.args(["render", "--display", &display.to_string(), "--segments", &segment.number.to_string()]);
    command.arg(&segment.folder).stdin(Stdio::piped()).stdout(Stdio::null());
    for (name, _) in std::env::vars_os() {
        if LAUNCHER_VARIABLES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            command.env_remove(name);
        }
    }
    command
}
