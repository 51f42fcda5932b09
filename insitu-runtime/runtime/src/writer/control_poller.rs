//! Polls the run's *control file*, to which viewers and `rankscope control` append steering requests, and forwards
//! those to rank 0's steer hook. It runs on the writer's thread, so the simulation does no file I/O.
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
use rankscope_model::steering::LEASE_TIME;
use rankscope_recorder::guard::warn;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// With this many requests unread, the rest stay in the file. Clients get an error when the file is full.
const MOST_UNREAD: usize = 4096;

/// The steer hook's end of the channel. The control file exists from its first use until it is dropped.
pub(crate) struct ControlInbox {
    unread: Receiver<ControlMessage>,
    wanted: Arc<OnceLock<()>>,
}

impl ControlInbox {
    /// Returns the requests that have arrived. The first call makes the poller create the control file.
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
    /// When the next poll is due, or `None` if the run does not steer.
    pub(crate) due: Option<Instant>,
}

impl ControlFilePoller {
    pub(crate) fn new(segment: Segment) -> (Self, ControlInbox) {
        let (sender, unread) = unbounded();
        let inbox = ControlInbox { unread, wanted: Arc::default() };
        let wanted = Arc::downgrade(&inbox.wanted);
        (Self { segment, sender, wanted, control_file: None, leases: HashMap::new(), due: None }, inbox)
    }

    /// Polls the file if that is due, or removes it if steering has ended.
    pub(crate) fn work(&mut self) {
        if self.wanted.upgrade().is_none_or(|wanted| wanted.get().is_none()) {
            return self.close();
        }
        if self.due.is_some_and(|due| Instant::now() < due) {
            return;
        }
        if self.sender.len() < MOST_UNREAD {
            // The time is taken before the file is read, so that a slow disk does not cost a window its lease.
            let now = Instant::now();
            if let Err(error) = self.forward_messages() {
                let path = ControlFile::path_of(&self.segment);
                warn("mailbox", || format!("cannot read steering commands from {}: {error}", path.display()));
            }
            for (lease, _) in self.leases.extract_if(|_, renewed| now > *renewed + LEASE_TIME) {
                // Sending fails only once rank 0 has stopped steering.
                let _ = self.sender.send(ControlMessage::Gone(lease));
            }
        }
        self.due = Some(Instant::now() + POLL_INTERVAL);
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
            match message {
                ControlMessage::Alive(lease) | ControlMessage::Request { lease: Some(lease), .. } => {
                    self.leases.insert(lease, Instant::now())
                }
                ControlMessage::Gone(lease) => self.leases.remove(&lease),
                ControlMessage::Request { .. } => None,
            };
            if !matches!(message, ControlMessage::Alive(_)) {
                // Sending fails only once rank 0 has stopped steering.
                let _ = self.sender.send(message);
            }
        }
        Ok(())
    }

    pub(crate) fn close(&mut self) {
        self.due = None;
        if let Some(control_file) = self.control_file.take() {
            control_file.remove();
        }
    }
}
