//! Asks a running job for a trace, and follows its recording until all ranks have sent theirs.
//!
//! A *segment* is the recording file of one launch of the job.

use std::io::Write;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use rankscope_format::control::{ControlFile, ControlMessage, random_id};
use rankscope_format::{LIVENESS_TIMEOUT, Segment, SegmentReader};
use rankscope_log::log;
use rankscope_model::record::Record;
use rankscope_model::steering::Command;
use rankscope_model::text::{count, duration};
use rankscope_model::trace::{EndReason, TracePart};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What the recording says of its newest trace.
#[derive(Default)]
struct Newest {
    ranks: u32,
    has_run_ended: bool,
    number: u64,
    events: u64,
    /// The start, the end and the reason for that, on each rank whose trace has ended.
    ends: Vec<(u64, u64, EndReason)>,
}

impl Newest {
    fn catch_up(&mut self, reader: &mut SegmentReader) -> Result<()> {
        Ok(reader.poll_records(|record| {
            match rankscope_format::decode_unless_batch(record)? {
                // The reader starts again if it has fallen behind a compaction.
                Some(Record::Launch(launch)) => *self = Self { ranks: launch.ranks, ..Self::default() },
                Some(Record::Trace(TracePart { trace, start_ns, end, count, .. }))
                    if trace >= self.number =>
                {
                    if std::mem::replace(&mut self.number, trace) != trace {
                        (self.events, self.ends) = Default::default();
                    }
                    self.events += u64::from(count);
                    self.ends.extend(end.map(|(end_ns, reason)| (start_ns, end_ns, reason)));
                }
                Some(Record::End) => self.has_run_ended = true,
                _ => {}
            }
            Ok(ControlFlow::Continue(()))
        })?)
    }
}

/// Asks for a trace of the next `milliseconds`. It waits for at most `timeout` longer than that.
pub(crate) fn make(segment: &Segment, milliseconds: u32, timeout: Duration) -> Result<()> {
    let (mut reader, mut newest) = (SegmentReader::new(segment.path()), Newest::default());
    newest.catch_up(&mut reader)?;
    ensure!(!newest.has_run_ended, "the run has ended");
    let (earlier, command) = (newest.number, Some(Command::Trace(milliseconds)));
    ControlFile::send(segment, &ControlMessage::Request { request_id: random_id(), lease: None, command })
        .map_err(Error::msg)?;
    let (started, mut is_read) = (Instant::now(), false);
    while newest.number == earlier || newest.ends.len() < newest.ranks as usize {
        is_read = is_read || !ControlFile::has_messages(segment);
        match started.elapsed() {
            _ if newest.has_run_ended && newest.number != earlier => break,
            _ if newest.has_run_ended => bail!("the run has ended before the trace began"),
            waited if !is_read && waited > timeout.min(LIVENESS_TIMEOUT) => {
                bail!("the run does not read its orders; it has been killed or stopped")
            }
            waited if waited.saturating_sub(Duration::from_millis(milliseconds.into())) > timeout => {
                bail!("the trace has not all arrived after {timeout:?}; the run goes on sending it")
            }
            _ => std::thread::sleep(POLL_INTERVAL),
        }
        newest.catch_up(&mut reader)?;
    }
    if let Some(why) = newest.ends.iter().find_map(|end| end.2.explanation()) {
        log(format_args!("warning: the trace ended early, because {why}"));
    }
    let (start_ns, end_ns, _) =
        newest.ends.iter().copied().min_by_key(|end| end.1).unwrap_or((0, 0, EndReason::Complete));
    let (length, events) =
        (duration(end_ns.saturating_sub(start_ns) as f64), count(newest.events as usize, "event"));
    Ok(writeln!(std::io::stdout(), "traced {length} from {:.3} s, with {events}", start_ns as f64 / 1e9)?)
}
