//! Copies a segment with its older frames merged. Totals stay as they were.

mod merger;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use merger::{Merger, OUTLINE};
use rankscope_model::annotations::Annotations;
use rankscope_model::record::Record;

use crate::codec::{FILE_HEADER_BYTES, windows_in};
use crate::compaction_header::CompactionHeader;
use crate::{RecordError, decode, encode, file_header, read_record};

const MOST_GRADING: u64 = 1 << 20;
/// For the first guess: what a rank's frames come to, for each unit of grading.
const BYTES_PER_GRADING: u64 = 1024;

/// In bytes.
#[derive(Clone, Copy)]
pub struct CompactionPlan {
    /// How much of the source is read. It ends with a whole record.
    pub length: u64,
    /// The end of that, which is copied as it is.
    pub tail: u64,
    /// What the frames before it should come to.
    pub budget: u64,
    /// What they may come to, rather than lose the outline of the run.
    pub hard_limit: u64,
}

/// Remembers from one rewriting to the next how coarse the frames had to be.
#[derive(Clone, Copy, Default)]
pub struct Compactor {
    /// A window may span this fraction of its age, but for the [`OUTLINE`]. With 0, any may merge.
    grading: Option<u64>,
}

/// What must be known before the first frame is merged.
#[derive(Default)]
struct Survey {
    ranks: u32,
    digest: CompactionHeader,
    /// The bytes of records before the tail.
    cut: u64,
    /// The furthest position on each axis.
    newest: [u64; 2],
}

impl Compactor {
    /// Fills the empty `target`, and returns the bytes before its tail. It gives up once `cancelled`.
    pub fn rewrite(
        &mut self,
        source: &File,
        target: &File,
        plan: CompactionPlan,
        cancelled: &AtomicBool,
    ) -> io::Result<u64> {
        let survey = Survey::of(source, plan, cancelled)?;
        let guess = plan.budget / BYTES_PER_GRADING / u64::from(survey.ranks.max(1));
        let mut grading = self.grading.unwrap_or(guess.clamp(OUTLINE, MOST_GRADING).next_power_of_two());
        let bytes = loop {
            let room = match grading {
                0 => u64::MAX,
                OUTLINE => plan.hard_limit,
                _ => plan.budget,
            };
            match write_digest(source, target, &survey, grading, room, cancelled)? {
                Some(bytes) => break bytes,
                None => grading /= 2,
            }
        };
        let has_room = bytes < plan.budget / 3;
        self.grading = Some(if has_room { (2 * grading).clamp(OUTLINE, MOST_GRADING) } else { grading });

        let (mut source, mut target) = (source, target);
        let tail_start = source.seek(SeekFrom::Start(FILE_HEADER_BYTES as u64 + survey.cut))?;
        io::copy(&mut source.take(plan.length - tail_start), &mut target)?;
        Ok(bytes)
    }
}

impl Survey {
    fn of(source: &File, plan: CompactionPlan, cancelled: &AtomicBool) -> io::Result<Self> {
        let (mut survey, length) = (Self::default(), plan.length.saturating_sub(FILE_HEADER_BYTES as u64));
        each_record(source, length, cancelled, |record| {
            survey.digest = CompactionHeader::from_record(record).unwrap_or(survey.digest);
            if survey.cut < length.saturating_sub(plan.tail).max(survey.digest.bytes).max(1) {
                survey.cut += record.len() as u64;
            }
            if survey.ranks == 0
                && let Ok(Some(Record::Launch(launch))) = decode(&mut &*record)
            {
                survey.ranks = launch.ranks;
            }
            for window in windows_in(record).map_err(bad_record)? {
                let newest = &mut survey.newest[window.axis as usize];
                *newest = window.end.max(*newest);
            }
            Ok(true)
        })?;
        Ok(survey)
    }
}

/// Returns the digest's bytes, or `None` if its batches need more than `room`.
fn write_digest(
    source: &File,
    mut target: &File,
    survey: &Survey,
    grading: u64,
    room: u64,
    cancelled: &AtomicBool,
) -> io::Result<Option<u64>> {
    target.set_len(0)?;
    target.rewind()?;
    let mut out = Output { file: BufWriter::new(target), batch_bytes: 0 };
    out.file.write_all(&file_header())?;
    let (mut merger, mut notes, mut digest_at) =
        (Merger::new(grading, survey.newest), Annotations::default(), None);
    each_record(source, survey.cut, cancelled, |record| {
        match decode(&mut &*record).map_err(bad_record)? {
            _ if digest_at.is_none() => {
                digest_at = Some((FILE_HEADER_BYTES + record.len()) as u64);
                out.file.write_all(&[record, &CompactionHeader::default().to_record()].concat())?;
            }
            Some(Record::Batch(batch)) => {
                merger.add(batch).into_iter().try_for_each(|batch| out.add(batch))?
            }
            message => {
                let is_held = message.map_or(CompactionHeader::from_record(record).is_some(), |note| {
                    notes.apply(note).is_none()
                });
                if !is_held {
                    out.file.write_all(record)?;
                }
            }
        }
        Ok(out.batch_bytes <= room)
    })?;
    for message in merger.finish().chain(notes.into_records()) {
        if out.batch_bytes <= room {
            out.add(message)?;
        }
    }
    let bytes = out.file.stream_position()? - FILE_HEADER_BYTES as u64;
    let (at, replaced) =
        digest_at.zip(survey.digest.to_appended(survey.cut)).ok_or(io::ErrorKind::InvalidData)?;
    target.write_all_at(&CompactionHeader { bytes, replaced }.to_record(), at)?;
    Ok((out.batch_bytes <= room).then_some(bytes))
}

struct Output<'a> {
    file: BufWriter<&'a File>,
    batch_bytes: u64,
}

impl Output<'_> {
    fn add(&mut self, message: Record) -> io::Result<()> {
        let mut record = Vec::new();
        encode(&message, &mut record).map_err(bad_record)?;
        if matches!(message, Record::Batch(_)) {
            self.batch_bytes += record.len() as u64;
        }
        self.file.write_all(&record)
    }
}

fn bad_record(error: RecordError) -> io::Error {
    io::Error::other(format!("a record {error}"))
}

/// Goes through the first `length` bytes of records, for as long as `take`, which checks them, says so.
fn each_record(
    mut source: &File,
    mut length: u64,
    cancelled: &AtomicBool,
    mut take: impl FnMut(&[u8]) -> io::Result<bool>,
) -> io::Result<()> {
    source.seek(SeekFrom::Start(FILE_HEADER_BYTES as u64))?;
    let (mut records, mut record) = (BufReader::with_capacity(1 << 16, source.take(length)), Vec::new());
    while length > 0 {
        if cancelled.load(Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        record.clear();
        read_record(&mut records, &mut record)?;
        length -= record.len() as u64;
        if !take(&record)? {
            break;
        }
    }
    Ok(())
}
