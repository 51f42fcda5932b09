//! Polls the run's *control file*, to which viewers and `rankscope control` append steering requests, and forwards
//! those to rank 0's steer hook. It runs on the writer's thread, so the simulation does no file I/O. A request for a trace
//! needs no hook, and is carried out here.
//!
//! A viewer's window holds a *lease*: an ID that it must keep renewing, so that a pause ends when the window that
//! asked for it is gone. The poller reports a lease that has lapsed.
//!
//! A *segment* is one launch's file of records in the run's folder.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use rankscope_format::Segment;
use rankscope_format::control::{ControlFile, ControlMessage, Lease};
use rankscope_model::steering::{Command, LEASE_TIME};
use rankscope_recorder::guard::warn;

use crate::trace::request;
use crate::tree_shape;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The interval for a run that does not steer, which spares the file system.
const SLOW_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// With this many requests unread, the rest stay in the file. Clients get an error when the file is full.
const MOST_UNREAD: usize = 4096;

/// The steer hook's end of the channel. Steering requests are accepted from its first use until it is dropped.
pub(crate) struct ControlInbox {
    unread: Receiver<ControlMessage>,
    wanted: Arc<OnceLock<()>>,
}

impl ControlInbox {
    /// Returns the requests that have arrived.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = ControlMessage> {
        self.wanted.get_or_init(|| ());
        self.unread.try_iter()
    }
}

/// The writer thread's end of the channel.
pub(crate) struct ControlFilePoller {
    segment: Segment,
    sender: Sender<ControlMessage>,
    /// Is set once the inbox has been used, and dangles once the inbox has been dropped.
    wanted: Weak<OnceLock<()>>,
    control_file: Option<ControlFile>,
    /// When each lease was last renewed, by this host's clock.
    leases: HashMap<Lease, Instant>,
    /// The levels of the tree of nodes, below rank 0's node.
    levels: u32,
    polled_at: Option<Instant>,
}

impl ControlFilePoller {
    /// Creates the poller of a job on so many `nodes`.
    pub(crate) fn new(segment: Segment, nodes: u32) -> (Self, ControlInbox) {
        let (sender, unread) = unbounded();
        let inbox = ControlInbox { unread, wanted: Arc::default() };
        let wanted = Arc::downgrade(&inbox.wanted);
        let levels = tree_shape::levels(nodes);
        (
            Self {
                segment,
                sender,
                wanted,
                control_file: None,
                leases: HashMap::new(),
                levels,
                polled_at: None,
            },
            inbox,
        )
    }

    fn is_steering(&self) -> bool {
        self.wanted.upgrade().is_some_and(|wanted| wanted.get().is_some())
    }

    /// Returns when the next poll is due.
    pub(crate) fn due(&self) -> Instant {
        let interval = if self.is_steering() { POLL_INTERVAL } else { SLOW_POLL_INTERVAL };
        self.polled_at.map_or_else(Instant::now, |at| at + interval)
    }

    /// Polls the file if that is due.
    pub(crate) fn work(&mut self) {
        if self.due() > Instant::now() {
            return;
        }
        if self.sender.len() < MOST_UNREAD {
            // The time is taken before the file is read, so that a slow disk does not cost a window its lease.
            let now = Instant::now();
            if let Err(error) = self.forward_messages() {
                let path = ControlFile::path_of(&self.segment);
                let text = format!("cannot read steering commands from {}: {error}", path.display());
                // Whoever asks any other run for a trace gets an error of their own.
                if self.is_steering() { warn("mailbox", || text) } else { rankscope_log::debug(text) }
            }
            for (lease, _) in self.leases.extract_if(|_, renewed| now > *renewed + LEASE_TIME) {
                // Sending fails only once rank 0 has stopped steering.
                let _ = self.sender.send(ControlMessage::Gone(lease));
            }
        }
        self.polled_at = Some(Instant::now());
    }

    fn forward_messages(&mut self) -> std::io::Result<()> {
        let received = match self.control_file.as_ref().map(ControlFile::take_messages) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
            Some(Ok(received)) => received,
            // The file is also created again if someone has removed it, or a paused run could never be resumed.
            _ => {
                return ControlFile::create(&self.segment)
                    .map(|control_file| self.control_file = Some(control_file));
            }
        };
        if received.had_invalid_text {
            let path = ControlFile::path_of(&self.segment);
            warn("junk", || {
                format!(
                    "{} contained text that is not a steering command, which is ignored; use `rankscope control`",
                    path.display()
                )
            });
        }
        for message in received.messages {
            if let ControlMessage::Request { command: Some(Command::Trace(milliseconds)), .. } = message {
                request::make(milliseconds, self.levels);
                continue;
            }
            match message {
                ControlMessage::Alive(lease) | ControlMessage::Request { lease: Some(lease), .. } => {
                    self.leases.insert(lease, Instant::now())
                }
                ControlMessage::Gone(lease) => self.leases.remove(&lease),
                ControlMessage::Request { .. } => None,
            };
            if self.is_steering() && !matches!(message, ControlMessage::Alive(_)) {
                // Sending fails only once rank 0 has stopped steering.
                let _ = self.sender.send(message);
            }
        }
        Ok(())
    }

    pub(crate) fn close(&mut self) {
        if let Some(control_file) = self.control_file.take() {
            control_file.remove();
        }
    }
}
