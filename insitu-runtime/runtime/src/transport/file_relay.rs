//! Passes a leader's parcels to rank 0 through the relay file in the run's folder, while the tree stands still.
//!
//! A thread of its own does that, because a file system can hang. It runs only for as long as the tree stands still.
//! A *parcel* is a piece of one node's stream of records, and the *outbox* holds those that wait.

use std::io;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rankscope_format::relay_file::RelayFile;
use rankscope_log::OrLog;
use rankscope_recorder::collectors::background_cpu::{self, Worker};
use rankscope_recorder::guard::{lock, warn};

use crate::outbox::Outbox;
use crate::spawn::spawn_without_signals;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct FileRelay {
    file: RelayFile,
    thread: Option<JoinHandle<()>>,
}

impl FileRelay {
    pub(super) fn new(file: RelayFile) -> Self {
        Self { file, thread: None }
    }

    /// Starts the thread, unless it is running. Call it when the tree stands still.
    pub(super) fn start(&mut self, outbox: &Arc<Mutex<Outbox>>) {
        if self.thread.as_ref().is_none_or(JoinHandle::is_finished) {
            let (file, outbox) = (self.file.clone(), outbox.clone());
            self.thread = spawn_without_signals("rankscope-relay", move || relay(&file, &outbox))
                .or_log("start the thread that writes the relay file");
        }
    }
}

fn relay(file: &RelayFile, outbox: &Mutex<Outbox>) {
    let (mut unanswered, mut cpu_ns) = (None, 0);
    while lock(outbox).stands_still(Instant::now()) {
        if let Err(error) = exchange(file, outbox, &mut unanswered) {
            warn("relay file", || {
                format!(
                    "{}: {error}; this node's records were held up while a rank on their way made no MPI call",
                    file.path.display()
                )
            });
        }
        background_cpu::sample_clock(Worker::Helper, libc::CLOCK_THREAD_CPUTIME_ID, &mut cpu_ns);
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Checks whether rank 0 has read the `unanswered` message, and if so writes the next. A message's number is that of
/// the parcel after its last.
fn exchange(file: &RelayFile, outbox: &Mutex<Outbox>, unanswered: &mut Option<u64>) -> io::Result<()> {
    let Some(node) = Some(lock(outbox)).filter(|outbox| outbox.has_records()).map(|outbox| outbox.node())
    else {
        return Ok(());
    };
    let open = file.open()?;
    // A message is written again after an error, and if somebody has deleted the file.
    if let Some(until) = unanswered.take().filter(|&until| lock(outbox).holds_any_before(until))
        && open.read_message(node)?.is_some()
    {
        if !open.is_answered(node, until)? {
            *unanswered = Some(until);
            return Ok(());
        }
        lock(outbox).remove_relayed(until);
    }
    let next =
        Some(lock(outbox)).filter(|it| it.has_records()).and_then(|it| it.message(0, file.message_bytes()));
    *unanswered =
        next.map(|(message, until)| open.write_message(node, until, &message).map(|()| until)).transpose()?;
    Ok(())
}
