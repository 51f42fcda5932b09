//! Compaction: copies a segment (a launch's recording) with its older frames merged, to keep it within a size
//! limit.
//!
//! A frame is what a rank did over a range of steps, and merging frames keeps their totals. The copy starts with a
//! summary of the older records and ends with the newest ones, the tail, unchanged. The resolution of the summary
//! is a number R: a merged frame may span 1/R of its distance from the newest step. R is halved until the summary
//! fits. The summary has the ranks a block at a time, so that only one block's frames are in memory.

mod merger;

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use merger::{MIN_RESOLUTION, Merger};
use rankscope_model::annotations::Annotations;
use rankscope_model::record::Record;

use crate::codec::{decode, encode, is_trace};
use crate::compaction_header::CompactionHeader;
use crate::error::RecordError;
use crate::framing::{FILE_HEADER_BYTES, file_header};
use crate::open_segment::{Extent, OpenSegment};
use crate::record_map::RecordMap;

const MAX_RESOLUTION: u64 = 1 << 20;
/// An estimate of the bytes of one rank's summary for each unit of resolution. It gives the first resolution to
/// try.
const BYTES_PER_RESOLUTION: u64 = 1024;
/// After this many batches, the compaction checks whether it is cancelled or over its budget.
const BATCHES_BETWEEN_CHECKS: usize = 64;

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

/// The records that the summary replaces.
struct Source<'a> {
    segment: &'a OpenSegment,
    /// Their positions, with the batches sorted by block.
    map: RecordMap,
    ranks_per_block: u32,
    cancelled: &'a AtomicBool,
}

impl Compactor {
    /// Writes the compacted copy of `source` to the empty `target`, and returns the size of its summary without any
    /// traces. Fails with `Interrupted` once `cancelled` is set.
    pub fn rewrite(
        &mut self,
        source: &OpenSegment,
        target: &File,
        plan: CompactionPlan,
        cancelled: &AtomicBool,
    ) -> io::Result<u64> {
        let source = Source::scan(source, plan, cancelled)?;
        let ranks = source.map.batches.iter().map(|batch| u64::from(batch.rank) + 1).max().unwrap_or(1);
        let guess = plan.budget / BYTES_PER_RESOLUTION / ranks;
        let mut resolution =
            self.resolution.unwrap_or(guess.clamp(MIN_RESOLUTION, MAX_RESOLUTION).next_power_of_two());
        let bytes = loop {
            let max_bytes = match resolution {
                0 => u64::MAX,
                MIN_RESOLUTION => plan.hard_limit,
                _ => plan.budget,
            };
            match source.write_summary(target, resolution, max_bytes)? {
                Some(bytes) => break bytes,
                None => resolution /= 2,
            }
        };
        let has_room = bytes < plan.budget / 3;
        self.resolution =
            Some(if has_room { (2 * resolution).clamp(MIN_RESOLUTION, MAX_RESOLUTION) } else { resolution });

        let (mut tail, mut target) = (&source.segment.file, target);
        tail.seek(SeekFrom::Start(source.map.end))?;
        io::copy(&mut tail.take(plan.length - source.map.end), &mut target)?;
        Ok(bytes)
    }
}

/// Returns `records` with each rank's frames on each axis merged into one, which keeps their totals in the fewest
/// bytes.
pub fn merge_batches(mut records: &[u8]) -> Result<Vec<u8>, RecordError> {
    let (mut merger, mut merged) = (Merger::new(0, [0; 2]), Vec::new());
    while !records.is_empty() {
        let kept = match decode(&mut records)? {
            Some(Record::Batch(batch)) => merger.add(batch),
            other => other,
        };
        kept.map_or(Ok(()), |record| encode(&record, &mut merged))?;
    }
    merger.finish().try_for_each(|batch| encode(&batch, &mut merged)).map(|()| merged)
}

impl<'a> Source<'a> {
    fn scan(segment: &'a OpenSegment, plan: CompactionPlan, cancelled: &'a AtomicBool) -> io::Result<Self> {
        let go_on =
            |_| if cancelled.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let mut map = RecordMap::scan(segment, 0..plan.length, go_on)?;
        if map.end != plan.length {
            return Err(io::Error::other(format!("the record at byte {} is damaged", map.end)));
        }
        // The new summary covers at least the launch record and the source's own summary.
        let least_end = FILE_HEADER_BYTES as u64 + segment.compaction.bytes.max(1);
        let wanted_end = plan.length.saturating_sub(plan.tail).max(least_end);
        let ends = map.others.iter().chain(&map.batches).map(Extent::end);
        map.end = ends.filter(|&end| end >= wanted_end).min().unwrap_or(plan.length);
        for records in [&mut map.others, &mut map.batches] {
            records.retain(|record| record.offset < wanted_end);
        }
        let ranks_per_block = map.ranks_per_block();
        map.sort_by_block(ranks_per_block);
        Ok(Self { segment, map, ranks_per_block, cancelled })
    }

    /// Writes the summary at this resolution. Returns its size without any traces, or `None` if its batches of frames need more than
    /// `max_bytes`.
    fn write_summary(&self, mut target: &File, resolution: u64, max_bytes: u64) -> io::Result<Option<u64>> {
        target.set_len(0)?;
        target.rewind()?;
        let mut out = SummaryWriter { file: BufWriter::new(target), batch_bytes: 0, trace_bytes: 0 };
        out.file.write_all(&file_header())?;
        let annotations = self.copy_other_records(&mut out)?;
        let block_of = |batch: &Extent| batch.rank / self.ranks_per_block;
        let blocks: Vec<_> = self.map.batches.chunk_by(|a, b| block_of(a) == block_of(b)).collect();
        if blocks.len() > 1 {
            out.add(Record::SummaryStart)?;
        }
        for block in &blocks {
            let mut merger = Merger::new(resolution, self.map.newest);
            for batches in block.chunks(BATCHES_BETWEEN_CHECKS) {
                if self.cancelled.load(Relaxed) {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                self.segment.read_each(batches, |_, mut record| match decode(&mut record)? {
                    Some(Record::Batch(batch)) => merger.add(batch).map_or(Ok(()), |batch| out.add(batch)),
                    _ => Err(RecordError::Malformed.into()),
                })?;
                if out.batch_bytes > max_bytes {
                    return Ok(None);
                }
            }
            merger.finish().try_for_each(|batch| out.add(batch))?;
        }
        if blocks.len() > 1 {
            out.add(Record::SummaryEnd)?;
        }
        annotations.into_iter().try_for_each(|record| out.add(record))?;
        let bytes = out.file.stream_position()? - FILE_HEADER_BYTES as u64;
        let replaced = self.segment.compaction.to_appended(self.map.end - FILE_HEADER_BYTES as u64);
        let (launch, replaced) = self.map.others.first().zip(replaced).ok_or(io::ErrorKind::InvalidData)?;
        target.write_all_at(&CompactionHeader { bytes, replaced }.to_record(), launch.end())?;
        Ok((out.batch_bytes <= max_bytes).then_some(bytes - out.trace_bytes))
    }

    /// Writes the launch record, a placeholder for the compaction header, the records that describe the
    /// machine, and the traces. Returns the records that follow the frames: the current annotations, and the end of the run.
    fn copy_other_records(&self, out: &mut SummaryWriter) -> io::Result<Vec<Record>> {
        let (mut annotations, mut end) = (Annotations::default(), None);
        self.segment.read_each(&self.map.others, |extent, record| {
            if extent.offset == FILE_HEADER_BYTES as u64 {
                return out.file.write_all(&[record, &CompactionHeader::default().to_record()].concat());
            }
            if is_trace(record) {
                out.trace_bytes += record.len() as u64;
                return out.file.write_all(record);
            }
            let is_handled = match decode(&mut &*record)? {
                Some(Record::End) => {
                    end = Some(Record::End);
                    true
                }
                Some(Record::SummaryStart | Record::SummaryEnd) => true,
                Some(other) => annotations.apply(other).is_none(),
                None => CompactionHeader::from_record(record).is_some(),
            };
            if is_handled { Ok(()) } else { out.file.write_all(record) }
        })?;
        Ok(annotations.into_records().chain(end).collect())
    }
}

/// Writes records to the copy, and counts the bytes of those that hold frames and traces.
struct SummaryWriter<'a> {
    file: BufWriter<&'a File>,
    batch_bytes: u64,
    trace_bytes: u64,
}

impl SummaryWriter<'_> {
    fn add(&mut self, decoded: Record) -> io::Result<()> {
        let mut record = Vec::new();
        encode(&decoded, &mut record)?;
        if matches!(decoded, Record::Batch(_)) {
            self.batch_bytes += record.len() as u64;
        }
        self.file.write_all(&record)
    }
}
