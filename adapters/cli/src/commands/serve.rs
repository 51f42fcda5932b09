//! The far end of a remote view.

use std::io::{BufRead, BufWriter, Read, Write};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use rankscope_format::control::ControlMessage;
use rankscope_format::{Segment, SegmentReader};
use rankscope_log::log;
use rankscope_model::limits::CONTROL_FILE_BYTES;
use rankscope_model::steering::LEASE_TIME;

use crate::remote::protocol::{CAUGHT_UP, GREETING};
use crate::source::Source;

const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// A viewer that is silent for this long is taken to have gone, although sshd may not know it yet.
const ABANDONED: Duration = Duration::from_secs(120);

#[derive(Args)]
pub(crate) struct ServeArgs {
    #[command(flatten)]
    source: Source,
    /// How many bytes of records the viewer has already
    #[arg(long)]
    from: u64,
}

/// Sends the records that follow the first `offset` bytes of records, until the viewer leaves.
pub fn serve(&ServeArgs { ref source, from: offset }: &ServeArgs) -> Result<()> {
    let segment = Segment::find(&source.folder, source.segment())?;
    let identity = identity(&segment)?;
    // On a line of its own, whatever a login script has printed.
    writeln!(std::io::stdout(), "\n{GREETING} {} {identity:08x}", segment.number)?;
    let (leaving, left) = bounded(2);
    let (reader, stream_ended) = (SegmentReader::resume_at(segment.path(), offset), leaving.clone());
    std::thread::spawn(move || stream_ended.send(send_records(reader)));
    // Apart from the records, so that a slow link does not hold up an order.
    std::thread::spawn(move || {
        take_orders(&segment, &input_lines());
        leaving.send(Ok(()))
    });
    left.recv()?
}

/// The checksum of the launch record, which holds the time of the start.
fn identity(segment: &Segment) -> Result<u32> {
    let mut checksum = 0;
    SegmentReader::new(segment.path()).poll_records(|record| {
        checksum = record.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes));
        Ok(ControlFlow::Break(()))
    })?;
    Ok(checksum)
}

fn send_records(mut reader: SegmentReader) -> Result<()> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut is_first = true;
    loop {
        let mut written = Ok(());
        reader.poll_records(|record| {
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

fn input_lines() -> Receiver<String> {
    let (sender, lines) = bounded(0);
    std::thread::spawn(move || {
        let (mut input, mut line) = (std::io::stdin().lock(), Vec::new());
        while (&mut input)
            .take(CONTROL_FILE_BYTES as u64)
            .read_until(b'\n', &mut line)
            .is_ok_and(|length| length > 0)
            && sender.send(String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned()).is_ok()
        {}
    });
    lines
}

/// Holds the viewer's lease for as long as its heartbeat comes through.
fn take_orders(segment: &Segment, lines: &Receiver<String>) {
    let (mut steer, mut heard) = (rankscope_format::control::connect(segment), Instant::now());
    while heard.elapsed() < ABANDONED {
        match lines.recv_timeout(LEASE_TIME) {
            Ok(line) => {
                heard = Instant::now();
                match ControlMessage::from_line(&line) {
                    Some(ControlMessage::Request { command: Some(order), .. }) => {
                        steer.send(order).unwrap_or_else(log)
                    }
                    Some(ControlMessage::Gone(_)) => steer = rankscope_format::control::connect(segment),
                    _ if line.trim().is_empty() => {}
                    _ => log("a line from the viewer is no order, and is ignored"),
                }
            }
            Err(RecvTimeoutError::Timeout) => steer = rankscope_format::control::connect(segment),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
