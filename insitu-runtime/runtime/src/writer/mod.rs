//! Rank 0's writer, where all ranks' records end up.
//!
//! Rank 0's helper thread only puts encoded records on a channel. The writer thread appends them to this
//! launch's *segment* (its file in the run's folder), starts the renderer, polls for steering requests, and
//! records stalls.
//!
//! [`ControlInbox`] is the channel on which users' steering requests reach the application's thread. A [`Renderer`]
//! is a function that draws the run on a thread of this process.

mod backlog;
mod control_poller;
mod event_loop;
mod indexer;
mod name_resolver;
mod network;
mod relay_poller;
mod renderer_process;
mod segment_file;
mod stall_monitor;
mod streams;
mod summary;
mod syncer;
mod timeout;
mod viewer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use self::segment_file::USUAL_BYTES;
use backlog::Backlog;
use control_poller::ControlFilePoller;
pub(crate) use control_poller::ControlInbox;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use event_loop::{Input, Sources, Writer};
use rankscope_config::options::Options;
use rankscope_format::Segment;
use rankscope_format::relay_file::RelayFile;
use rankscope_format::stall_file::StallFile;
use rankscope_log::{OrLog, log};
use rankscope_model::record::{Launch, Record};
use rankscope_model::text::count;
use rankscope_recorder::collectors::background_cpu::WRITER_THREAD;
use relay_poller::RelayPoller;
use segment_file::SegmentFile;
use stall_monitor::StallMonitor;
pub(crate) use stall_monitor::stall_poll_interval;
use streams::Streams;
use timeout::WRITER_TIMEOUT;
pub use viewer::Renderer;
use viewer::Viewer;

use crate::machine::affinity;
use crate::machine::affinity::Mask;
use crate::machine::environment;
use crate::outbox::Outbox;
use crate::spawn::spawn_without_signals;

/// How long the start of the job waits for the segment to be created.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(5);

/// The handle to the writer thread, which rank 0 holds at the root of the tree of nodes.
pub struct Root {
    /// The channel to the thread. It is `None` once it has been closed, or the thread has been given up on.
    records: Option<Sender<Input>>,
    backlog: Arc<Backlog>,
    /// Whether rank 0 is in `MPI_Finalize`.
    is_ending: bool,
    /// Disconnects when the writer's thread ends.
    finished: Receiver<()>,
    full_since: Option<Instant>,
    /// The users' steering requests, until steering takes them.
    pub(crate) inbox: Option<ControlInbox>,
    /// The file through which nodes pass their records while the tree stands still.
    pub(crate) relay_path: PathBuf,
    /// The file in which blocked ranks report, or `None` if stalls are not watched for.
    pub(crate) stall_file: Option<StallFile>,
}

impl Root {
    /// Starts the writer thread away from `ranks_cpus`, the CPUs of the node's ranks. That thread creates the
    /// segment, because a file system can hang or raise a signal, and neither may happen to the application's
    /// thread. `nodes` is the number of nodes that send records.
    pub fn start(
        rank: u32,
        options: &Options,
        launch: Launch,
        nodes: u32,
        renderer: Option<Renderer>,
        ranks_cpus: Mask,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let ranks = launch.ranks;
        let mut first = Vec::new();
        for record in
            [Record::Launch(launch)].into_iter().chain(environment::slurm_job().map(Record::SlurmJob))
        {
            rankscope_format::encode(&record, &mut first)
                .map_err(|error| format!("the first record {error}"))?;
        }

        let ((records, queue), backlog) = (unbounded(), Arc::new(Backlog::new()));
        let (running, finished) = bounded(0);
        let (claiming, claimed) = bounded(0);
        let (starting, started) = bounded::<()>(0);
        let (own, own_backlog) = (options.clone(), backlog.clone());
        let write = move || {
            let _running = running;
            affinity::move_away_from(&ranks_cpus);
            let (segment, file) = match Segment::claim(&own.output) {
                Ok(claim) => claim,
                // The send fails if the job has timed out and gone on unrecorded.
                Err(error) => return drop(claiming.send(Err(error))),
            };
            let (control, inbox) = ControlFilePoller::new(segment.clone(), nodes);
            let (stalls, relay_file) =
                (StallMonitor::new(&segment, own.stall_timeout, ranks), RelayFile::new(&segment, nodes));
            let stall_file = stalls.as_ref().map(|monitor| monitor.stall_file.clone());
            if claiming.send(Ok((segment.path(), inbox, relay_file.path.clone(), stall_file))).is_err() {
                // The job has timed out and been warned. An empty segment would hide the launch before it.
                std::fs::remove_file(segment.path()).or_log("remove the empty segment");
                return;
            }
            let file = SegmentFile::new(file, segment.path(), ranks, own.recording_bytes);
            let viewer = Viewer::start(segment.clone(), own.display, renderer);
            let mut writer = Writer::new(file, segment, viewer, own.quiet);
            drop(starting);

            let slow_disk_bytes = own_backlog.note_write(first.len(), writer.write(&first));
            if let Some(path) = own.topology {
                writer.write(&network::record(path, rank));
            }
            let (streams, relay) = (Streams::new(nodes, Instant::now()), RelayPoller::new(relay_file));
            writer.run(
                Sources { queue, backlog: own_backlog, streams, relay, control, stalls },
                slow_disk_bytes,
            );
        };
        spawn_without_signals(WRITER_THREAD, write)?;
        let (path, inbox, relay_path, stall_file) = claimed.recv_timeout(CLAIM_TIMEOUT).map_err(|_| {
            format!(
                "the file system of {} does not answer within {CLAIM_TIMEOUT:?}",
                options.output.display()
            )
        })??;
        // Starting the renderer makes a short-lived child. The application must not see it, so wait until it is
        // gone.
        if started.recv_timeout(WRITER_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            rankscope_log::debug("gave up waiting for the renderer to start");
        }
        if !options.quiet {
            log(format_args!("recording {} to {}", count(ranks as usize, "rank"), path.display()));
        }
        let (records, inbox) = (Some(records), Some(inbox));
        Ok(Self {
            records,
            backlog,
            is_ending: false,
            finished,
            full_since: None,
            inbox,
            relay_path,
            stall_file,
        })
    }

    /// Passes as many of the parcels in rank 0's outbox to the thread as its backlog has room for.
    pub fn take_from(&mut self, outbox: &mut Outbox) {
        let Some(records) = &self.records else { return outbox.remove_received(u64::MAX) };
        let room_bytes = self.backlog.room_bytes(self.is_ending);
        self.full_since = (room_bytes == 0).then(|| self.full_since.unwrap_or_else(Instant::now));
        if let Some((message, until)) = (room_bytes > 0).then(|| outbox.message(0, room_bytes)).flatten() {
            self.backlog.add(message.len());
            outbox.remove_received(until);
            // This fails only if the thread has died, and the reason for that has already been printed.
            if records.send(Input::Parcels(message)).is_err() {
                self.records = None;
            }
        }
    }

    /// Notes that rank 0 is in `MPI_Finalize`. It drops the channel if that has been full for too long, so that a hung
    /// file system cannot hold the job.
    pub(crate) fn note_finalize(&mut self) {
        if !std::mem::replace(&mut self.is_ending, true) {
            self.full_since = None;
        }
        if self.full_since.take_if(|since| since.elapsed() > WRITER_TIMEOUT).is_some() {
            log("warning: the disk does not answer; the end of the recording is lost");
            self.records = None;
        }
    }

    /// Marks the recording as complete.
    pub fn close(&mut self) {
        // Without its last record, the recording reads as incomplete, which it then is.
        self.records.take().and_then(|records| records.send(Input::End).or_log("pass the end to the writer"));
    }

    /// Waits for the recording and the last image, because launchers do not wait for a rank's children.
    pub fn wait(self) {
        if self.finished.recv_timeout(WRITER_TIMEOUT + Duration::from_millis(500))
            == Err(RecvTimeoutError::Timeout)
        {
            log("warning: gave up waiting for the recording to be written");
        }
    }
}
