//! Rank 0's writer, where all ranks' records end up.
//!
//! The application's thread only puts encoded records on a channel. A thread of rankscope's appends them to this
//! launch's *segment* (its file in the run's folder), starts the renderer, polls for steering requests, and
//! records stalls.
//!
//! [`ControlInbox`] is the channel on which users' steering requests reach the application's thread. A [`Renderer`]
//! is a function that draws the run on a thread of this process.

mod control_poller;
mod event_loop;
mod indexer;
mod network;
mod renderer_process;
mod segment_file;
mod site_resolver;
mod stall_monitor;
mod summary;
mod timeout;
mod viewer;

use std::time::{Duration, Instant};

use control_poller::ControlFilePoller;
pub(crate) use control_poller::ControlInbox;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use event_loop::Writer;
use rankscope_config::options::Options;
use rankscope_format::Segment;
use rankscope_format::stall_file::StallFile;
use rankscope_log::{OrLog, log};
use rankscope_model::record::{Launch, Record};
use rankscope_model::text::count;
use rankscope_recorder::collectors::background_cpu::WRITER_THREAD;
use segment_file::SegmentFile;
use stall_monitor::StallMonitor;
use timeout::WRITER_TIMEOUT;
pub use viewer::Renderer;
use viewer::Viewer;

use crate::machine::affinity;
use crate::machine::affinity::Mask;
use crate::spawn::spawn_without_signals;

const QUEUED_WRITES: usize = 32;
/// How long the start of the job waits for the segment to be created.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(5);

/// The handle to the writer thread, which rank 0 holds at the root of the tree of ranks.
pub struct Root {
    /// The channel to the thread. It is `None` once it has been closed, or the thread has been given up on.
    records: Option<Sender<Vec<u8>>>,
    /// Disconnects when the writer's thread ends.
    finished: Receiver<()>,
    full_since: Option<Instant>,
    /// The users' steering requests, until steering takes them.
    pub(crate) inbox: Option<ControlInbox>,
    /// The file in which blocked ranks report, or `None` if stalls are not watched for.
    pub(crate) stall_file: Option<StallFile>,
}

impl Root {
    /// Starts the writer thread away from `ranks_cpus`, the CPUs of the node's ranks. That thread creates the
    /// segment, because a file system can hang or raise a signal, and neither may happen to the application's
    /// thread.
    pub fn start(
        rank: u32,
        options: &Options,
        launch: Launch,
        renderer: Option<Renderer>,
        ranks_cpus: Mask,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let ranks = launch.ranks;
        let mut first = Vec::new();
        rankscope_format::encode(&Record::Launch(launch), &mut first)
            .map_err(|error| format!("the first record {error}"))?;

        let (records, queue) = bounded(QUEUED_WRITES);
        let (running, finished) = bounded(0);
        let (claiming, claimed) = bounded(0);
        let (starting, started) = bounded::<()>(0);
        let own = options.clone();
        let write = move || {
            let _running = running;
            affinity::move_away_from(&ranks_cpus);
            let (segment, file) = match Segment::claim(&own.output) {
                Ok(claim) => claim,
                // The send fails if the job has timed out and gone on unrecorded.
                Err(error) => return drop(claiming.send(Err(error))),
            };
            let (poller, inbox) = ControlFilePoller::new(segment.clone());
            let monitor = StallMonitor::new(&segment, own.stall_timeout, rank, ranks);
            let stall_file = monitor.as_ref().map(|monitor| monitor.stall_file.clone());
            if claiming.send(Ok((segment.path(), inbox, stall_file))).is_err() {
                // The job has timed out and been warned. An empty segment would hide the launch before it.
                std::fs::remove_file(segment.path()).or_log("remove the empty segment");
                return;
            }
            let file = SegmentFile::new(file, segment.path(), ranks, own.recording_bytes);
            let viewer = Viewer::start(segment.clone(), own.display, renderer);
            let mut writer = Writer::new(file, segment, viewer, own.quiet);
            drop(starting);

            writer.write(&first);
            if let Some(path) = own.topology {
                writer.write(&network::record(path, rank));
            }
            writer.run(&queue, poller, monitor);
        };
        spawn_without_signals(WRITER_THREAD, write)?;
        let (path, inbox, stall_file) = claimed.recv_timeout(CLAIM_TIMEOUT).map_err(|_| {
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
        Ok(Self { records: Some(records), finished, full_since: None, inbox: Some(inbox), stall_file })
    }

    pub(crate) fn has_room(&self) -> bool {
        self.records.as_ref().is_none_or(|records| !records.is_full())
    }

    /// Passes records to the thread. Call it only after [`Self::has_room`], which stays true as there is no other
    /// sender.
    pub(crate) fn write(&self, bytes: Vec<u8>) {
        if let Some(records) = &self.records {
            // This fails only if the thread has died, and the reason for that has already been printed.
            let _ = records.try_send(bytes);
        }
    }

    /// Drops the channel if it has been full for too long, so that a hung file system cannot hold `MPI_Finalize`.
    pub(crate) fn give_up_if_stuck(&mut self) {
        if self.has_room() {
            self.full_since = None;
        } else if self.full_since.get_or_insert_with(Instant::now).elapsed() > WRITER_TIMEOUT {
            log("warning: the disk does not answer; the end of the recording is lost");
            self.records = None;
        }
    }

    /// Marks the recording as complete.
    pub fn close(&mut self) {
        let mut end = Vec::new();
        if let (Some(records), Ok(())) =
            (self.records.take(), rankscope_format::encode(&Record::End, &mut end))
        {
            // Without its last record, the recording reads as incomplete, which it then is.
            records.send_timeout(end, WRITER_TIMEOUT).or_log("pass the last record to the writer");
        }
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
