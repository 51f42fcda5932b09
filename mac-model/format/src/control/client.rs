//! A window's way to a run in a folder, with the heartbeat that keeps its lease.

use std::thread::JoinHandle;

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use rankscope_model::steering::{Command, HEARTBEAT_INTERVAL, SteeringClient};

use super::{ControlFile, ControlMessage, Lease, random_id};
use crate::Segment;

/// Touches nothing until the first order.
pub fn connect(segment: &Segment) -> Box<dyn SteeringClient> {
    Box::new(Tenant { segment: segment.clone(), lease: random_id(), heart: None })
}

struct Tenant {
    segment: Segment,
    lease: Lease,
    /// It beats until the channel closes.
    heart: Option<(Sender<()>, JoinHandle<()>)>,
}

impl SteeringClient for Tenant {
    fn send(&mut self, order: Command) -> Result<(), String> {
        let (segment, lease) = (self.segment.clone(), self.lease);
        let letter =
            ControlMessage::Request { request_id: random_id(), lease: Some(lease), command: Some(order) };
        ControlFile::send(&segment, &letter)?;
        if self.heart.is_none() {
            let (alive, dropped) = bounded(0);
            // A letter that is lost lets the lease run out, which is the safe side.
            let beat = move || {
                while dropped.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    let _ = ControlFile::send(&segment, &ControlMessage::Alive(lease));
                }
                let _ = ControlFile::send(&segment, &ControlMessage::Gone(lease));
            };
            let thread = std::thread::Builder::new().name("rankscope-lease".into()).spawn(beat);
            self.heart =
                Some((alive, thread.map_err(|error| format!("a pause cannot be kept up: {error}"))?));
        }
        Ok(())
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.heart.take() {
            drop(alive);
            // The farewell must be out before the process ends.
            let _ = thread.join();
        }
    }
}
