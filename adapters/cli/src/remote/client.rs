//! `rankscope view HOST:DIR`: a run on another host, through the user's own `ssh`.
//!
//! The far end is the hidden verb `serve`. It prints a greeting, and then the recording's records from an
//! offset. It reads a letter from each line of its standard input, where an empty line is a heartbeat.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, bounded};
use rankscope_format::control::{ControlMessage, random_id};
use rankscope_log::log;
use rankscope_model::record::Record;
use rankscope_model::secrets::Secrets;
use rankscope_model::steering::{Command, SteeringClient};
use rankscope_store::run::Run;

use super::address::RemotePath;
use super::link::{Failure, Item, Link, Place};
use crate::recording::{RECORD_QUEUE_LENGTH, empty_run, mask_secrets, warn_of_unlisted_hosts};
use crate::source::{Segments, Source};

/// The wait before the first and the last of the tries to reconnect.
const RETRY: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];

/// Loads what has been recorded so far, and follows the rest. `command` is `rankscope` on that host.
pub fn attach(
    address: RemotePath,
    command: &str,
    source: &Source,
) -> Result<(Run, Receiver<Record>, Box<dyn SteeringClient>)> {
    anyhow::ensure!(
        source.segments != Some(Segments::All),
        "launches cannot be joined through ssh; name one"
    );
    let place = Place::new(address, command, source.segment());
    let mut follower = Follower { place, orders: Orders::default() };
    let (mut run, mut secrets) = (empty_run(source)?, Secrets::default());
    let mut link = follower.connect()?;
    loop {
        match link.next(&mut follower.place) {
            Ok(Item::Message(mut message)) => {
                mask_secrets(&mut message, &mut secrets);
                run.apply(*message);
            }
            Ok(Item::CaughtUp) => break,
            Err(failure) => link = follower.reconnect(link, failure)?,
        }
    }
    warn_of_unlisted_hosts(source, &run);
    let (sender, messages) = bounded(RECORD_QUEUE_LENGTH);
    let steer = Box::new(RemoteSteer(follower.orders.clone()));
    if run.complete {
        follower.orders.set(Err("the run has ended".into()));
    } else {
        std::thread::spawn(move || follower.follow(link, &sender).map_err(log));
    }
    Ok((run, messages, steer))
}

struct Follower {
    place: Place,
    orders: Orders,
}

impl Follower {
    fn connect(&mut self) -> Result<Link, Failure> {
        let (link, lines) = Link::open(&mut self.place)?;
        self.orders.set(Ok(lines));
        Ok(link)
    }

    fn reconnect(&mut self, link: Link, mut failure: Failure) -> Result<Link, Failure> {
        drop(link);
        let host = self.place.address.host.clone();
        self.orders.set(Err(format!("the link to {host} is down")));
        if failure.may_pass {
            log(format_args!("the link to {host} has dropped; reconnecting"));
        }
        let mut wait = RETRY[0];
        while failure.may_pass {
            std::thread::sleep(wait);
            wait = (2 * wait).min(RETRY[1]);
            match self.connect() {
                Ok(link) => {
                    log(format_args!("reconnected to {host}"));
                    return Ok(link);
                }
                Err(next) => failure = next,
            }
        }
        Err(failure)
    }

    fn follow(mut self, mut link: Link, to: &Sender<Record>) -> Result<(), Failure> {
        loop {
            match link.next(&mut self.place) {
                Ok(Item::Message(message)) => {
                    if (*message == Record::End) | to.send(*message).is_err() {
                        self.orders.set(Err("the run has ended".into()));
                        return Ok(());
                    }
                }
                Ok(Item::CaughtUp) => {}
                Err(failure) => link = self.reconnect(link, failure)?,
            }
        }
    }
}

/// Where orders go now, or why there is nowhere.
type Way = Result<Sender<String>, String>;

#[derive(Clone)]
struct Orders(Arc<Mutex<Way>>);

impl Default for Orders {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Err("there is no link yet".into()))))
    }
}

impl Orders {
    fn way(&self) -> MutexGuard<'_, Way> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, way: Way) {
        *self.way() = way;
    }
}

/// The lease is held at the far end, so it ends with the link.
struct RemoteSteer(Orders);

impl SteeringClient for RemoteSteer {
    fn send(&mut self, order: Command) -> Result<(), String> {
        let line = ControlMessage::Request { request_id: random_id(), lease: None, command: Some(order) }.to_line();
        self.0.way().clone()?.try_send(line).or(Err("the link takes no orders just now".into()))
    }
}

impl Drop for RemoteSteer {
    fn drop(&mut self) {
        if let Ok(lines) = &*self.0.way() {
            // If it is lost, the lease ends with this process.
            let _ = lines.try_send(ControlMessage::Gone(0).to_line());
        }
    }
}
