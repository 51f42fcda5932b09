//! A viewer's connection to a running job, through the control file in the job's folder.
//!
//! After its first command the viewer holds a lease: a thread sends heartbeats, and a pause ends when they stop. A
//! segment is the file that one launch (one start of the job) records to.

use std::thread::JoinHandle;

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use rankscope_log::OrLog;
use rankscope_model::steering::{Command, HEARTBEAT_INTERVAL, SteeringClient};

use super::{ControlFile, ControlMessage, Lease, random_id};
use crate::segment::Segment;

/// Returns a client for the job that writes `segment`. It touches no file until the first command.
pub fn connect(segment: &Segment) -> Box<dyn SteeringClient> {
    Box::new(ControlClient { segment: segment.clone(), lease: random_id(), heartbeat: None })
}

struct ControlClient {
    segment: Segment,
    lease: Lease,
    /// The heartbeat thread, and the channel that stops it when it is closed.
    heartbeat: Option<(Sender<()>, JoinHandle<()>)>,
}

impl SteeringClient for ControlClient {
    fn send(&mut self, command: Command) -> Result<(), String> {
        let (segment, lease) = (self.segment.clone(), self.lease);
        let needs_lease = !matches!(command, Command::Trace(_));
        let request = ControlMessage::Request {
            request_id: random_id(),
            lease: needs_lease.then_some(lease),
            command: Some(command),
        };
        ControlFile::send(&segment, &request)?;
        if needs_lease && self.heartbeat.is_none() {
            let (alive, dropped) = bounded(0);
            // If heartbeats are lost, the lease expires and the job resumes, which is the safe outcome.
            let beat = move || {
                let mut has_failed = false;
                while dropped.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    let sent = ControlFile::send(&segment, &ControlMessage::Alive(lease));
                    // Every heartbeat fails once the run has ended, so only the first failure is logged.
                    has_failed = has_failed || sent.or_log("send a steering heartbeat").is_none();
                }
                ControlFile::send(&segment, &ControlMessage::Gone(lease))
                    .or_log("release the steering lease");
            };
            let thread = std::thread::Builder::new().name("rankscope-lease".into()).spawn(beat);
            self.heartbeat = Some((
                alive,
                thread
                    .map_err(|error| format!("cannot start the thread that keeps a pause alive: {error}"))?,
            ));
        }
        Ok(())
    }
}

impl Drop for ControlClient {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.heartbeat.take() {
            drop(alive);
            // The `Gone` message must be written before the process exits.
            thread.join().or(Err("it panicked")).or_log("finish the heartbeat thread");
        }
    }
}
