//! Rank 0's end of the tree. The simulation's thread only puts bytes on a channel; a thread of ours does
//! the rest.

mod control_poller;
mod event_loop;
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
use rankscope_log::log;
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
/// How long the start of the job waits for the run's folder.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Root {
    /// `None` once the writer has been given up on.
    records: Option<Sender<Vec<u8>>>,
    /// Closes when the writer's thread ends.
    finished: Receiver<()>,
    full_since: Option<Instant>,
    pub(crate) inbox: Option<ControlInbox>,
    /// `None` if stalls are not watched for.
    pub(crate) stall_file: Option<StallFile>,
}

impl Root {
    /// Starts the writer, away from the CPUs of the node's ranks. It is the writer that claims the segment, because
    /// a file system can hang or raise a signal, and the application's thread must meet neither.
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
                // Nobody listens if the job has gone on without us.
                Err(error) => return drop(claiming.send(Err(error))),
            };
            let (poller, inbox) = ControlFilePoller::new(segment.clone());
            let monitor = StallMonitor::new(&segment, own.stall_timeout, rank, ranks);
            let stall_file = monitor.as_ref().map(|monitor| monitor.stall_file.clone());
            if claiming.send(Ok((segment.path(), inbox, stall_file))).is_err() {
                // An empty segment would hide the launch before it. The job has had its warning.
                return drop(std::fs::remove_file(segment.path()));
            }
            let store = SegmentFile::new(file, segment.path(), ranks, own.recording_bytes);
            let viewer = Viewer::start(segment.clone(), own.display, renderer);
            let mut writer = Writer::new(store, segment, viewer, own.quiet);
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
        // The application must not see the short-lived child, so it resumes once that is gone.
        let _ = started.recv_timeout(WRITER_TIMEOUT);
        if !options.quiet {
            log(format_args!("recording {} to {}", count(ranks as usize, "rank"), path.display()));
        }
        Ok(Self { records: Some(records), finished, full_since: None, inbox: Some(inbox), stall_file })
    }

    pub(crate) fn has_room(&self) -> bool {
        self.records.as_ref().is_none_or(|records| !records.is_full())
    }

    /// Only after [`Self::has_room`]; it cannot block then, as there is no other sender.
    pub(crate) fn write(&self, bytes: Vec<u8>) {
        if let Some(records) = &self.records {
            // A writer that has died has said why.
            let _ = records.try_send(bytes);
        }
    }

    /// Keeps a hung file system from holding the job in `MPI_Finalize`.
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
            // Without its last record, the recording reads as incomplete, which is then the truth.
            let _ = records.send_timeout(end, WRITER_TIMEOUT);
        }
    }

    /// Launchers do not wait for a rank's children, so rank 0 waits for the last image.
    pub fn wait(self) {
        if self.finished.recv_timeout(WRITER_TIMEOUT + Duration::from_millis(500))
            == Err(RecvTimeoutError::Timeout)
        {
            log("warning: gave up waiting for the recording to be written");
        }
    }
}
