//! Carries letters from the run's mailbox to rank 0, on the writer's thread, and times the windows' leases.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use rankscope_format::Segment;
use rankscope_format::control::{ControlFile, ControlMessage, Lease};
use rankscope_model::steering::LEASE_TIME;

use crate::fault::warn;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// With this many unread, the rest stay in the mailbox, and controllers hear when that is full.
const MOST_UNREAD: usize = 4096;

/// Rank 0's end. The mailbox is there from the first look at this until it is dropped.
pub struct Letters {
    unread: Receiver<ControlMessage>,
    wanted: Arc<OnceLock<()>>,
}

impl Letters {
    pub fn waiting(&self) -> impl Iterator<Item = ControlMessage> {
        self.wanted.get_or_init(|| ());
        self.unread.try_iter()
    }
}

pub struct Porter {
    segment: Segment,
    to: Sender<ControlMessage>,
    wanted: Weak<OnceLock<()>>,
    mailbox: Option<ControlFile>,
    /// When each window was last heard from, by this host's clock.
    leases: HashMap<Lease, Instant>,
    /// When it next has work, if the run steers.
    pub due: Option<Instant>,
}

impl Porter {
    pub fn new(segment: Segment) -> (Self, Letters) {
        let (to, unread) = unbounded();
        let letters = Letters { unread, wanted: Arc::default() };
        let wanted = Arc::downgrade(&letters.wanted);
        (Self { segment, to, wanted, mailbox: None, leases: HashMap::new(), due: None }, letters)
    }

    pub fn work(&mut self) {
        if self.wanted.upgrade().is_none_or(|wanted| wanted.get().is_none()) {
            return self.close();
        }
        if self.due.is_some_and(|due| Instant::now() < due) {
            return;
        }
        if self.to.len() < MOST_UNREAD {
            // Before the mailbox is read, so that a slow disk does not cost a window its lease.
            let now = Instant::now();
            if let Err(error) = self.carry() {
                let path = ControlFile::path_of(&self.segment);
                warn("mailbox", || format!("no orders are taken from {}: {error}", path.display()));
            }
            for (lease, _) in self.leases.extract_if(|_, heard| now > *heard + LEASE_TIME) {
                // It fails only once rank 0 has stopped steering.
                let _ = self.to.send(ControlMessage::Gone(lease));
            }
        }
        self.due = Some(Instant::now() + POLL_INTERVAL);
    }

    fn carry(&mut self) -> std::io::Result<()> {
        let mail = match self.mailbox.as_ref().map(ControlFile::take_messages) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
            Some(Ok(mail)) => mail,
            // Also if it has been removed, or a paused run could never be resumed.
            _ => return ControlFile::create(&self.segment).map(|mailbox| self.mailbox = Some(mailbox)),
        };
        if mail.had_invalid_text {
            let path = ControlFile::path_of(&self.segment);
            warn("junk", || {
                format!(
                    "{} held text that is no order, which is ignored; use `rankscope control`",
                    path.display()
                )
            });
        }
        for letter in mail.messages {
            match letter {
                ControlMessage::Alive(lease) | ControlMessage::Request { lease: Some(lease), .. } => {
                    self.leases.insert(lease, Instant::now())
                }
                ControlMessage::Gone(lease) => self.leases.remove(&lease),
                ControlMessage::Request { .. } => None,
            };
            if !matches!(letter, ControlMessage::Alive(_)) {
                let _ = self.to.send(letter);
            }
        }
        Ok(())
    }

    pub fn close(&mut self) {
        self.due = None;
        if let Some(mailbox) = self.mailbox.take() {
            mailbox.remove();
        }
    }
}
