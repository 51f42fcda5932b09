//! Finds where the records of a segment lie, so that they can be read a block of ranks at a time.
//!
//! A segment is the file of one launch, and a batch is the record that holds a rank's measurements. Whoever adds up
//! batches needs memory for each rank that is being added up. Reading them by block keeps that memory small, and
//! lets several threads share the work.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::{ControlFlow, Range};

use rankscope_model::record::Record;

use crate::codec::{batch_outline, decode};
use crate::error::RecordError;
use crate::framing::{FILE_HEADER_BYTES, read_record};
use crate::open_segment::{Extent, OpenSegment};

pub(crate) const MAX_RANKS_PER_BLOCK: usize = 128;
/// The encoded tables of one frame of each rank in a block take at most this much. Decoded, they take about ten
/// times as much.
const BLOCK_BYTES: usize = 256 << 10;

/// The positions of the records in a part of a segment.
#[derive(Default)]
pub struct RecordMap {
    /// The offset after the last record that was mapped.
    pub end: u64,
    /// Whether the record at `end` is damaged. One that is only cut short is not.
    pub ends_at_damage: bool,
    /// The batches.
    pub batches: Vec<Extent>,
    /// The batches that have new symbols.
    pub batches_with_symbols: Vec<Extent>,
    /// All other records, in the order of the file.
    pub others: Vec<Extent>,
    /// The highest position of a frame on each axis, indexed by `Axis`.
    pub(crate) newest: [u64; 2],
    largest_frame_bytes: usize,
}

impl RecordMap {
    /// Checks and maps the records at `offsets`. It stops before a record that is cut short or damaged, and before
    /// a launch record that is not the file's first.
    ///
    /// `advance` is told the size of each record. If it breaks, the scan fails with `Interrupted`.
    pub fn scan(
        segment: &OpenSegment,
        offsets: Range<u64>,
        mut advance: impl FnMut(u64) -> ControlFlow<()>,
    ) -> io::Result<Self> {
        let mut map = Self { end: offsets.start.max(FILE_HEADER_BYTES as u64), ..Self::default() };
        (&segment.file).seek(SeekFrom::Start(map.end))?;
        let part = (&segment.file).take(offsets.end.saturating_sub(map.end));
        let (mut records, mut record) = (BufReader::with_capacity(1 << 16, part), Vec::new());
        loop {
            record.clear();
            read_record(&mut records, &mut record)?;
            if let Err(error) = map.add(&record) {
                return Ok(Self { ends_at_damage: error != RecordError::Torn, ..map });
            }
            if advance(record.len() as u64).is_break() {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
    }

    fn add(&mut self, mut record: &[u8]) -> Result<(), RecordError> {
        let extent = Extent { offset: self.end, bytes: record.len() as u32, rank: 0 };
        if let Some(batch) = batch_outline(record)? {
            let extent = Extent { rank: batch.rank, ..extent };
            self.batches.push(extent);
            self.batches_with_symbols.extend((!batch.new_symbols.is_empty()).then_some(extent));
            for range in &batch.ranges {
                self.newest[range.axis as usize] = range.end.max(self.newest[range.axis as usize]);
            }
            let frame_bytes = batch.table_bytes / batch.ranges.len().max(1);
            self.largest_frame_bytes = self.largest_frame_bytes.max(frame_bytes);
        } else if matches!(decode(&mut record)?, Some(Record::Launch(_)))
            && self.end > FILE_HEADER_BYTES as u64
        {
            return Err(RecordError::Malformed);
        } else {
            self.others.push(extent);
        }
        self.end = extent.end();
        Ok(())
    }

    /// Returns how many consecutive ranks should form a block, given the size of their frames.
    pub fn ranks_per_block(&self) -> u32 {
        1 << (BLOCK_BYTES / self.largest_frame_bytes.max(1)).clamp(1, MAX_RANKS_PER_BLOCK).ilog2()
    }

    /// Sorts both lists of batches by block. Within a block, they keep the order of the file.
    pub fn sort_by_block(&mut self, ranks_per_block: u32) {
        for batches in [&mut self.batches, &mut self.batches_with_symbols] {
            batches.sort_unstable_by_key(|batch| (batch.rank / ranks_per_block, batch.offset));
        }
    }
}
