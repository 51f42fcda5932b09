//! Writes the index of a segment, the file of one launch, and says when that is worth doing.

use std::io;
use std::ops::ControlFlow;

use rankscope_format::index_file::{EncodedPart, IndexFile, IndexWriter, PartName};
use rankscope_format::{OpenSegment, is_trace};
use rankscope_log::debug;
use rankscope_model::frame::Axis;
use rankscope_model::symbols::Symbols;
use rankscope_model::timeline::TimelineItem;
use serde::Serialize;
use serde_bytes::Bytes;

use super::update::{Update, UpdateError};
use crate::frame_file::FrameFile;
use crate::overview::Overview;

/// Fewer bytes of records than this are read in a few hundredths of a second, so they are not worth indexing.
const MIN_NEW_BYTES: u64 = 256 << 10;
/// While a job runs, at least this many bytes of records pass between two indexes.
const MIN_NEW_BYTES_IN_JOB: u64 = 4 << 20;
/// They must also be this many times the size of the last index, which bounds the cost of writing it.
const NEW_BYTES_PER_INDEX_BYTE: u64 = 3;
/// Copied records are stored in parts of about this size.
const RECORD_BYTES_PER_PART: usize = 256 << 10;
/// The overview is stored in parts of about this many rows.
const OVERVIEW_ROWS_PER_PART: usize = 4096;

/// Returns whether an index should be written, given the size of the last one and of the records since.
pub fn is_due(index_bytes: u64, new_bytes: u64, has_ended: bool) -> bool {
    let in_job = MIN_NEW_BYTES_IN_JOB.max(index_bytes.saturating_mul(NEW_BYTES_PER_INDEX_BYTE));
    new_bytes >= if has_ended { MIN_NEW_BYTES.max(index_bytes / 4) } else { in_job }
}

/// An index that is being written. It replaces the old one when it is finished.
pub struct NewIndex<'a> {
    update: &'a Update<'a>,
    writer: IndexWriter,
}

impl<'a> NewIndex<'a> {
    /// Starts the index of everything that `update` covers, and copies the records other than batches into it. Those of a
    /// trace are large, so it only notes where they are.
    pub fn start(update: &'a Update<'a>) -> Result<Self, UpdateError> {
        let mut new = Self { update, writer: IndexWriter::create(&update.file.segment)? };
        new.copy(PartName::Records)?;
        new.copy(PartName::Traces)?;
        let (mut records, mut traces) = (Vec::new(), Vec::new());
        update.for_each_new_record(|extent, record| {
            if is_trace(record) {
                traces.push((extent.offset, extent.bytes));
                return Ok(());
            }
            records.extend_from_slice(record);
            if records.len() >= RECORD_BYTES_PER_PART {
                new.add(PartName::Records, &Bytes::new(&std::mem::take(&mut records)))?;
            }
            Ok(())
        })?;
        if !records.is_empty() {
            new.add(PartName::Records, &Bytes::new(&records))?;
        }
        if !traces.is_empty() {
            new.add(PartName::Traces, &traces)?;
        }
        Ok(new)
    }

    fn add(&mut self, name: PartName, value: &impl Serialize) -> io::Result<()> {
        self.writer.add(name, &EncodedPart::new(name, value)?)
    }

    /// Copies the old index's parts of this name.
    fn copy(&mut self, name: PartName) -> Result<(), UpdateError> {
        let Some(old) = self.update.index else { return Ok(()) };
        for part in old.parts_named(name) {
            self.writer.add(name, &old.read_encoded(part).map_err(UpdateError::Index)?)?;
        }
        Ok(())
    }

    /// Adds a block that [`super::Block::encode`] has encoded.
    pub fn add_block(&mut self, (name, block): &(PartName, EncodedPart)) -> io::Result<()> {
        self.writer.add(*name, block)
    }

    /// Adds the symbols and the overview, and puts the index in its place. Returns its size.
    pub fn finish(mut self, symbols: &Symbols, overview: &Overview) -> io::Result<u64> {
        self.add(PartName::Symbols, &symbols.all())?;
        for axis in [Axis::Tick, Axis::Step] {
            let (bins, mut rows) = (overview.bins(axis).frames(), 0);
            let parts = bins.split_inclusive(|bin| {
                rows = rows % OVERVIEW_ROWS_PER_PART + bin.weight();
                rows >= OVERVIEW_ROWS_PER_PART
            });
            parts.into_iter().try_for_each(|bins| self.add(PartName::Overview, &bins))?;
        }
        self.writer.finish(&self.update.file.segment, self.update.end(), self.update.ranks_per_block)
    }
}

/// Brings the index of `segment` up to date, on this thread and in little memory. Returns the size of the index.
/// It fails with `Interrupted` once `is_cancelled` returns `true`.
pub fn write(segment: OpenSegment, is_cancelled: impl Fn() -> bool + Sync) -> Result<u64, UpdateError> {
    let file = FrameFile::new(segment);
    let advance = |_| if is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let update = |index| Update::new(&file, index, file.segment.bytes(), &advance);
    // There is no usable index before the first one is written, or after the segment has been compacted.
    let old = IndexFile::open(&file.segment).ok();
    let continued = update(old.as_ref())
        .and_then(|update| (!update.needs_smaller_blocks()).then(|| write_update(&update)).transpose());
    match continued {
        Ok(Some(bytes)) => return Ok(bytes),
        Ok(None) => {}
        Err(error @ UpdateError::Index(_)) => debug(error),
        Err(error) => return Err(error),
    }
    write_update(&update(None)?)
}

fn write_update(update: &Update) -> Result<u64, UpdateError> {
    let (mut symbols, mut overview) = (update.old_symbols()?, Overview::default());
    for read in update.old_overview() {
        overview.absorb(read()?);
    }
    let mut index = NewIndex::start(update)?;
    for &number in update.blocks() {
        if !update.changes(number) {
            index.copy(PartName::Block(number))?;
            continue;
        }
        let mut block = update.load_block(number)?;
        update.add_symbols(&mut block, &mut symbols)?;
        match update.blocks() {
            [_] => update.add_only_block(&mut block, &symbols, &mut overview)?,
            _ => overview.absorb(update.add_one_of_several(&mut block, &symbols)?),
        }
        index.add_block(&block.encode()?)?;
    }
    if update.blocks().len() > 1 {
        overview.trim();
    }
    Ok(index.finish(&symbols, &overview)?)
}
