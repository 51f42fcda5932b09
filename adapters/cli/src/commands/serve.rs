//! The hidden subcommand `serve`, which `rankscope view HOST:DIR` runs on HOST through ssh.
//!
//! It prints a greeting line, and then copies the recording's records to standard output as they are written. Each
//! line of standard input is a steering order to pass on to the run, or is empty and serves as a heartbeat.
//!
//! A connected viewer holds a *lease*, a claim on the run that expires unless it is renewed. A pause that the
//! viewer ordered ends with its lease.
//!
//! A *segment* is the recording file of one launch of the job.

use std::io::{BufRead, BufWriter, Read, Write};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use rankscope_format::control::ControlMessage;
use rankscope_format::{Segment, SegmentReader};
use rankscope_log::{OrLog, log};
use rankscope_model::limits::CONTROL_FILE_BYTES;
use rankscope_model::steering::LEASE_TIME;

use crate::remote::protocol::{CAUGHT_UP, GREETING};
use crate::source::Source;

const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// A viewer that sends nothing for this long counts as disconnected, even if sshd still keeps the connection
/// open.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Args)]
pub(crate) struct ServeArgs {
    #[command(flatten)]
    source: Source,
    /// How many bytes of records the viewer has already
    #[arg(long)]
    from: u64,
}

/// Sends the records that the viewer does not have yet, and each new one, until the viewer disconnects.
pub(crate) fn serve(&ServeArgs { ref source, from: offset }: &ServeArgs) -> Result<()> {
    let segment = Segment::find(&source.folder, source.segment())?;
    let id = recording_id(&segment)?;
    // The greeting starts with a newline, in case a login script has printed part of a line.
    writeln!(std::io::stdout(), "\n{GREETING} {} {id:08x}", segment.number)?;
    // The command ends with the result of whichever thread finishes first.
    let (finished_sender, finished) = bounded(2);
    let (reader, records_finished) =
        (SegmentReader::resume_at(segment.path(), offset), finished_sender.clone());
    std::thread::spawn(move || records_finished.send(send_records(reader)));
    // Orders have a thread of their own, so that records queued on a slow link do not delay them.
    std::thread::spawn(move || {
        forward_orders(&segment, &input_lines());
        finished_sender.send(Ok(()))
    });
    finished.recv()?
}

/// Returns a number that tells this recording from a later one of the same name.
///
/// It is the checksum of the first record, which holds the time of the launch.
fn recording_id(segment: &Segment) -> Result<u32> {
    let mut checksum = 0;
    SegmentReader::new(segment.path()).poll_records(|record| {
        checksum = record.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes));
        Ok(ControlFlow::Break(()))
    })?;
    Ok(checksum)
}

/// Copies records to standard output until that fails, with [`CAUGHT_UP`] after those that exist at the start.
fn send_records(mut reader: SegmentReader) -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut is_first = true;
    loop {
        let mut written = Ok(());
        reader.poll_records(|record| {
            // This stops at a damaged record instead of sending it.
            rankscope_format::decode_unless_batch(record)?;
            written = out.write_all(record);
            Ok(if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        written?;
        if std::mem::take(&mut is_first) {
            out.write_all(&CAUGHT_UP)?;
        }
        out.flush()?;
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Starts a thread that sends each line of standard input. The channel closes when the input does.
fn input_lines() -> Receiver<String> {
    let (sender, lines) = bounded(0);
    std::thread::spawn(move || {
        let mut input = std::io::stdin().lock();
        loop {
            // A line is cut at the size of the control file, which bounds the memory that it can take.
            let mut line = Vec::new();
            let length = (&mut input).take(CONTROL_FILE_BYTES as u64).read_until(b'\n', &mut line);
            let has_ended = length.or_log("read from the viewer").is_none_or(|length| length == 0);
            if has_ended || sender.send(String::from_utf8_lossy(&line).into_owned()).is_err() {
                return;
            }
        }
    });
    lines
}

/// Passes the viewer's orders on to the run, until the viewer disconnects or times out.
///
/// The viewer's lease is given up if no line comes for [`LEASE_TIME`], so a broken link cannot leave the run paused.
fn forward_orders(segment: &Segment, lines: &Receiver<String>) {
    let (mut steer, mut last_line_at) = (rankscope_format::control::connect(segment), Instant::now());
    while last_line_at.elapsed() < HEARTBEAT_TIMEOUT {
        match lines.recv_timeout(LEASE_TIME) {
            Ok(line) => {
                last_line_at = Instant::now();
                match ControlMessage::from_line(&line) {
                    Some(ControlMessage::Request { command: Some(order), .. }) => {
                        steer.send(order).unwrap_or_else(log)
                    }
                    // Replacing the client drops the old one, which ends its lease.
                    Some(ControlMessage::Gone(_)) => steer = rankscope_format::control::connect(segment),
                    _ if line.trim().is_empty() => {}
                    _ => log("a line from the viewer is not a steering order, and is ignored"),
                }
            }
            Err(RecvTimeoutError::Timeout) => steer = rankscope_format::control::connect(segment),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
