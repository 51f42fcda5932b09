//! The viewer's side of `rankscope view HOST:DIR`.
//!
//! It loads the remote run through ssh, passes on new records from a thread, and reconnects when the link drops.
//! Steering orders from the window, such as a pause, go back over whichever link is open.
//!
//! A *link* is one ssh connection to the *server*, which is `rankscope serve` on the other host. The server
//! holds a *lease*, a claim on the run that expires unless it is renewed, and a pause ends with that lease.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, bounded};
use rankscope_format::control::{ControlMessage, random_id};
use rankscope_log::{OrLog, log};
use rankscope_model::record::Record;
use rankscope_model::steering::{Command, SteeringClient};
use rankscope_store::run::Run;

use super::address::RemotePath;
use super::link::{Link, LinkError, Received, RemoteRecording};
use crate::recording::{RECORD_QUEUE_LENGTH, choose_steps, empty_run, warn_of_unlisted_hosts};
use crate::source::{Segments, Source};

/// The wait before the first try to reconnect. It doubles after each try, up to [`MAX_RETRY_DELAY`].
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);

/// Loads what has been recorded so far. Returns that run, the channel of its later records, and a way to steer it.
///
/// `command` is the path of `rankscope` on the other host.
pub(crate) fn attach(
    path: RemotePath,
    command: &str,
    source: &Source,
) -> Result<(Run, Receiver<Record>, Box<dyn SteeringClient>)> {
    anyhow::ensure!(
        source.segments != Some(Segments::All),
        "launches cannot be joined through ssh; pick one with --segments N"
    );
    let recording = RemoteRecording::new(path, command, source.segment());
    let mut follower = Follower { recording, orders: OrderRoute::default() };
    let mut run = empty_run(source)?;
    let mut link = follower.connect()?;
    loop {
        match link.next(&mut follower.recording) {
            Ok(Received::Record(record)) => run.apply(*record),
            Ok(Received::CaughtUp) => break,
            Err(error) => link = follower.reconnect(link, error)?,
        }
    }
    warn_of_unlisted_hosts(source, &run);
    choose_steps(source, &mut run);
    let (sender, records) = bounded(RECORD_QUEUE_LENGTH);
    let steer = Box::new(RemoteSteeringClient(follower.orders.clone()));
    if run.complete {
        follower.orders.set(Err("the run has ended".into()));
    } else {
        std::thread::spawn(move || follower.follow(link, &sender).unwrap_or_else(log));
    }
    Ok((run, records, steer))
}

/// Reads one remote recording over as many links as it takes.
struct Follower {
    recording: RemoteRecording,
    orders: OrderRoute,
}

impl Follower {
    fn connect(&mut self) -> Result<Link, LinkError> {
        let (link, lines) = Link::open(&mut self.recording)?;
        self.orders.set(Ok(lines));
        Ok(link)
    }

    /// Replaces a link that has failed with `error`. Keeps trying for as long as the errors are transient.
    fn reconnect(&mut self, link: Link, mut error: LinkError) -> Result<Link, LinkError> {
        drop(link);
        let host = self.recording.path.host.clone();
        self.orders.set(Err(format!("the link to {host} is down")));
        if error.is_transient {
            log(format_args!("the link to {host} has dropped; reconnecting"));
        }
        let mut wait = FIRST_RETRY_DELAY;
        while error.is_transient {
            std::thread::sleep(wait);
            wait = (2 * wait).min(MAX_RETRY_DELAY);
            match self.connect() {
                Ok(link) => {
                    log(format_args!("reconnected to {host}"));
                    return Ok(link);
                }
                Err(next) => {
                    rankscope_log::debug(format_args!("cannot reconnect: {next}"));
                    error = next;
                }
            }
        }
        Err(error)
    }

    /// Sends each new record to the window, until the run ends or the window closes.
    fn follow(mut self, mut link: Link, records: &Sender<Record>) -> Result<(), LinkError> {
        loop {
            match link.next(&mut self.recording) {
                Ok(Received::Record(record)) => {
                    let is_last = *record == Record::End;
                    let window_has_closed = records.send(*record).is_err();
                    if is_last || window_has_closed {
                        self.orders.set(Err("the run has ended".into()));
                        return Ok(());
                    }
                }
                Ok(Received::CaughtUp) => {}
                Err(error) => link = self.reconnect(link, error)?,
            }
        }
    }
}

/// The channel to the open link, or the reason to show the user when there is none.
type RouteState = Result<Sender<String>, String>;

/// Where orders go at the moment. The window's thread reads it, and the follower's thread changes it.
#[derive(Clone)]
struct OrderRoute(Arc<Mutex<RouteState>>);

impl Default for OrderRoute {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Err("there is no link yet".into()))))
    }
}

impl OrderRoute {
    fn state(&self) -> MutexGuard<'_, RouteState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, state: RouteState) {
        *self.state() = state;
    }
}

/// Sends the window's orders to the server. A pause ends if the link drops, because the server then gives up
/// its lease.
struct RemoteSteeringClient(OrderRoute);

impl SteeringClient for RemoteSteeringClient {
    fn send(&mut self, order: Command) -> Result<(), String> {
        let line =
            ControlMessage::Request { request_id: random_id(), lease: None, command: Some(order) }.to_line();
        self.0
            .state()
            .clone()?
            .try_send(line)
            .or(Err("the link is busy or down, so the order was not sent".into()))
    }
}

impl Drop for RemoteSteeringClient {
    fn drop(&mut self) {
        if let Ok(lines) = &*self.0.state() {
            // This ends the lease at once. If the line is lost, the lease ends when this process closes the link.
            lines.try_send(ControlMessage::Gone(0).to_line()).or_log("release the remote run");
        }
    }
}
