//! Rank 0's end of the tree. The simulation's thread only puts bytes on a channel; a thread of ours does
//! the rest.

mod display;
mod porter;
mod process;
mod sentry;
mod sources;
mod store;
mod summary;
mod switches;
mod writer;

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use rankscope_config::options::Options;
use rankscope_format::Segment;
use rankscope_format::stall_file::StallFile;
use rankscope_log::log;
use rankscope_model::record::{Launch, Record};
use rankscope_model::text::count;
use rankscope_os::signals::without_signals;

pub use self::display::Renderer;
use self::display::Viewer;
pub use self::porter::Letters;
use self::porter::Porter;
use self::sentry::Sentry;
use self::store::Store;
use self::writer::Writer;
use crate::affinity::{self, Mask};

const QUEUED_WRITES: usize = 32;
/// How long the start of the job waits for the run's folder.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the end of the job waits for a stuck disk, and for the last image.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Root {
    /// `None` once the writer has been given up on.
    records: Option<Sender<Vec<u8>>>,
    /// Closes when the writer's thread ends.
    finished: Receiver<()>,
    full_since: Option<Instant>,
    pub letters: Option<Letters>,
    /// `None` if stalls are not watched for.
    pub board: Option<StallFile>,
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
            let (porter, letters) = Porter::new(segment.clone());
            let sentry = Sentry::post(&segment, own.stall_timeout, rank, ranks);
            let board = sentry.as_ref().map(|sentry| sentry.board.clone());
            if claiming.send(Ok((segment.path(), letters, board))).is_err() {
                // An empty segment would hide the launch before it. The job has had its warning.
                return drop(std::fs::remove_file(segment.path()));
            }
            let store = Store::new(file, segment.path(), ranks, own.recording_bytes);
            let viewer = Viewer::start(segment.clone(), own.display, renderer);
            let mut writer = Writer::new(store, segment, viewer, own.quiet);
            drop(starting);

            writer.take(&first);
            if let Some(path) = own.topology {
                writer.take(&switches::record(path, rank));
            }
            writer.run(&queue, porter, sentry);
        };
        spawn_without_signals("rankscope-write", write)?;
        let (path, letters, board) = claimed.recv_timeout(CLAIM_TIMEOUT).map_err(|_| {
            format!(
                "the file system of {} does not answer within {CLAIM_TIMEOUT:?}",
                options.output.display()
            )
        })??;
        // The application must not see the short-lived child, so it resumes once that is gone.
        let _ = started.recv_timeout(PATIENCE);
        if !options.quiet {
            log(format_args!("recording {} to {}", count(ranks as usize, "rank"), path.display()));
        }
        Ok(Self { records: Some(records), finished, full_since: None, letters: Some(letters), board })
    }

    pub fn has_room(&self) -> bool {
        self.records.as_ref().is_none_or(|records| !records.is_full())
    }

    /// Only after [`Self::has_room`]; it cannot block then, as there is no other sender.
    pub fn write(&self, bytes: Vec<u8>) {
        if let Some(records) = &self.records {
            // A writer that has died has said why.
            let _ = records.try_send(bytes);
        }
    }

    /// Keeps a hung file system from holding the job in `MPI_Finalize`.
    pub fn give_up_if_stuck(&mut self) {
        if self.has_room() {
            self.full_since = None;
        } else if self.full_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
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
            let _ = records.send_timeout(end, PATIENCE);
        }
    }

    /// Launchers do not wait for a rank's children, so rank 0 waits for the last image.
    pub fn wait(self) {
        if self.finished.recv_timeout(PATIENCE + Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout)
        {
            log("warning: gave up waiting for the recording to be written");
        }
    }
}

/// The application's signals must reach its own threads, and our `SIGPIPE` or `SIGXFSZ` must reach nobody.
pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    without_signals(|| std::thread::Builder::new().name(name.into()).spawn(work).map(drop))
}
