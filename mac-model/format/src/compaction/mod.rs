//! Compaction: copies a segment (a launch's recording) with its older frames merged, to keep it within a size
//! limit.
//!
//! A frame is what a rank did over a range of steps, and merging frames keeps their totals. The copy starts with a
//! summary of the older records and ends with the newest ones, the tail, unchanged. The resolution of the summary
//! is a number R: a merged frame may span 1/R of its distance from the newest step. R is halved until the summary
//! fits.

mod merger;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use merger::{MIN_RESOLUTION, Merger};
use rankscope_model::annotations::Annotations;
use rankscope_model::record::Record;

use crate::codec::{decode, encode, frame_ranges_in};
use crate::compaction_header::CompactionHeader;
use crate::error::RecordError;
use crate::framing::{FILE_HEADER_BYTES, file_header, read_record};

const MAX_RESOLUTION: u64 = 1 << 20;
/// An estimate of the bytes of one rank's summary for each unit of resolution. It gives the first resolution to
/// try.
const BYTES_PER_RESOLUTION: u64 = 1024;

/// The sizes for one compaction, in bytes.
#[derive(Clone, Copy)]
pub struct CompactionPlan {
    /// How much of the source is read. That part must end with a whole record.
    pub length: u64,
    /// How much of the end of that part is copied unchanged.
    pub tail: u64,
    /// The size that the merged frames should fit in.
    pub budget: u64,
    /// The size that the merged frames may take at the lowest resolution. Above this size, only the totals of the
    /// run are kept.
    pub hard_limit: u64,
}

/// Compacts a segment repeatedly, and remembers which resolution fitted the last time.
#[derive(Clone, Copy, Default)]
pub struct Compactor {
    /// The resolution to try first. With 0, any frames may merge.
    resolution: Option<u64>,
}

/// What a first pass over the source finds, and the merging needs to know in advance.
#[derive(Default)]
struct SourceStats {
    ranks: u32,
    /// The source's own compaction header, if it was compacted before.
    header: CompactionHeader,
    /// The bytes of records before the tail.
    summarised_bytes: u64,
    /// The highest position on each axis (10 ms ticks and steps), indexed by `Axis`.
    newest: [u64; 2],
}

impl Compactor {
    /// Writes the compacted copy of `source` to the empty `target`, and returns the size of its summary. Fails with
    /// `Interrupted` once `cancelled` is set.
    pub fn rewrite(
        &mut self,
        source: &File,
        target: &File,
        plan: CompactionPlan,
        cancelled: &AtomicBool,
    ) -> io::Result<u64> {
        let stats = SourceStats::scan(source, plan, cancelled)?;
        let guess = plan.budget / BYTES_PER_RESOLUTION / u64::from(stats.ranks.max(1));
        let mut resolution =
            self.resolution.unwrap_or(guess.clamp(MIN_RESOLUTION, MAX_RESOLUTION).next_power_of_two());
        let bytes = loop {
            let max_bytes = match resolution {
                0 => u64::MAX,
                MIN_RESOLUTION => plan.hard_limit,
                _ => plan.budget,
            };
            match write_summary(source, target, &stats, resolution, max_bytes, cancelled)? {
                Some(bytes) => break bytes,
                None => resolution /= 2,
            }
        };
        let has_room = bytes < plan.budget / 3;
        self.resolution =
            Some(if has_room { (2 * resolution).clamp(MIN_RESOLUTION, MAX_RESOLUTION) } else { resolution });

        let (mut source, mut target) = (source, target);
        let tail_start = source.seek(SeekFrom::Start(FILE_HEADER_BYTES as u64 + stats.summarised_bytes))?;
        io::copy(&mut source.take(plan.length - tail_start), &mut target)?;
        Ok(bytes)
    }
}

impl SourceStats {
    fn scan(source: &File, plan: CompactionPlan, cancelled: &AtomicBool) -> io::Result<Self> {
        let (mut stats, length) = (Self::default(), plan.length.saturating_sub(FILE_HEADER_BYTES as u64));
        for_each_record(source, length, cancelled, |record| {
            stats.header = CompactionHeader::from_record(record).unwrap_or(stats.header);
            // The new summary covers at least the launch record and the source's own summary.
            if stats.summarised_bytes < length.saturating_sub(plan.tail).max(stats.header.bytes).max(1) {
                stats.summarised_bytes += record.len() as u64;
            }
            // A record that does not decode is reported by the pass that writes the summary.
            if stats.ranks == 0
                && let Ok(Some(Record::Launch(launch))) = decode(&mut &*record)
            {
                stats.ranks = launch.ranks;
            }
            for range in frame_ranges_in(record).map_err(bad_record)? {
                let newest = &mut stats.newest[range.axis as usize];
                *newest = range.end.max(*newest);
            }
            Ok(true)
        })?;
        Ok(stats)
    }
}

/// Writes the summary at this resolution. Returns its size, or `None` if its batches of frames need more than
/// `max_bytes`.
fn write_summary(
    source: &File,
    mut target: &File,
    stats: &SourceStats,
    resolution: u64,
    max_bytes: u64,
    cancelled: &AtomicBool,
) -> io::Result<Option<u64>> {
    target.set_len(0)?;
    target.rewind()?;
    let mut out = SummaryWriter { file: BufWriter::new(target), batch_bytes: 0 };
    out.file.write_all(&file_header())?;
    let (mut merger, mut annotations, mut header_offset) =
        (Merger::new(resolution, stats.newest), Annotations::default(), None);
    for_each_record(source, stats.summarised_bytes, cancelled, |record| {
        match decode(&mut &*record).map_err(bad_record)? {
            // The first record is the launch. A placeholder for the compaction header follows it.
            _ if header_offset.is_none() => {
                header_offset = Some((FILE_HEADER_BYTES + record.len()) as u64);
                out.file.write_all(&[record, &CompactionHeader::default().to_record()].concat())?;
            }
            Some(Record::Batch(batch)) => {
                merger.add(batch).into_iter().try_for_each(|batch| out.add(batch))?
            }
            decoded => {
                // Annotations are written once at the end, and the old header is dropped. All else is copied.
                let is_handled = decoded
                    .map_or(CompactionHeader::from_record(record).is_some(), |annotation| {
                        annotations.apply(annotation).is_none()
                    });
                if !is_handled {
                    out.file.write_all(record)?;
                }
            }
        }
        Ok(out.batch_bytes <= max_bytes)
    })?;
    for decoded in merger.finish().chain(annotations.into_records()) {
        if out.batch_bytes <= max_bytes {
            out.add(decoded)?;
        }
    }
    let bytes = out.file.stream_position()? - FILE_HEADER_BYTES as u64;
    let (at, replaced) = header_offset
        .zip(stats.header.to_appended(stats.summarised_bytes))
        .ok_or(io::ErrorKind::InvalidData)?;
    target.write_all_at(&CompactionHeader { bytes, replaced }.to_record(), at)?;
    Ok((out.batch_bytes <= max_bytes).then_some(bytes))
}

/// Writes records to the copy, and counts the bytes of those that hold frames.
struct SummaryWriter<'a> {
    file: BufWriter<&'a File>,
    batch_bytes: u64,
}

impl SummaryWriter<'_> {
    fn add(&mut self, decoded: Record) -> io::Result<()> {
        let mut record = Vec::new();
        encode(&decoded, &mut record).map_err(bad_record)?;
        if matches!(decoded, Record::Batch(_)) {
            self.batch_bytes += record.len() as u64;
        }
        self.file.write_all(&record)
    }
}

fn bad_record(error: RecordError) -> io::Error {
    io::Error::other(format!("a record {error}"))
}

/// Passes each record in the first `length` bytes of records to `take`, which must check it, until that returns
/// `false`.
fn for_each_record(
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
