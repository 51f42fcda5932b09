//! Adds the newer records of a segment to what its index holds.
//!
//! A segment is the file of one launch. A batch is the record that holds a rank's new symbols (names) and frames,
//! and a frame is what the rank did over a range of steps. For each block of ranks, the steps are to load it, to
//! add its symbols, and to add its frames. Only the second must be done in the order of the blocks.

use std::io;
use std::ops::ControlFlow;

use rankscope_format::index_file::{IndexFile, Part, PartName};
use rankscope_format::{Extent, RecordError, RecordMap, batch_outline, decode, is_end};
use rankscope_model::record::{Launch, Record};
use rankscope_model::secrets::Secrets;
use rankscope_model::symbols::{Symbol, Symbols};
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use super::block::{Block, StoredBlock};
use crate::frame_file::{FrameFile, Location};
use crate::overview::{Overview, OverviewBin};

/// Why an update failed.
#[derive(Debug, thiserror::Error)]
pub enum UpdateError {
    /// The old index is damaged. An update without it may succeed.
    #[error("the index is damaged: {0}")]
    Index(io::Error),
    /// The batch at this offset cannot be decoded. An update that ends before it may succeed.
    #[error("the record at byte {0} is malformed")]
    Batch(u64),
    /// The segment could not be read, a new index could not be written, or the update was interrupted.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// An index, if there is one, and the records that are newer.
pub struct Update<'a> {
    pub(super) file: &'a FrameFile,
    pub(super) index: Option<&'a IndexFile>,
    /// The newer records, with the batches sorted by block.
    map: RecordMap,
    pub(super) ranks_per_block: u32,
    /// The numbers of all blocks that have a rank, in order.
    blocks: Vec<u32>,
    launch: Option<Launch>,
    /// The secrets in the launch's command line.
    secrets: Secrets,
    advance: &'a (dyn Fn(u64) -> ControlFlow<()> + Sync),
}

impl<'a> Update<'a> {
    /// Finds the records of `file` that lie after `index` and before the offset `end`.
    ///
    /// Each of those is read twice, and each block of the index once. `advance` is told the bytes that have been
    /// read, and interrupts the update by breaking.
    pub fn new(
        file: &'a FrameFile,
        index: Option<&'a IndexFile>,
        end: u64,
        advance: &'a (dyn Fn(u64) -> ControlFlow<()> + Sync),
    ) -> Result<Self, UpdateError> {
        let mut map =
            RecordMap::scan(&file.segment, index.map_or(0, IndexFile::covered_bytes)..end, advance)?;
        let ranks_per_block = index.map_or_else(|| map.ranks_per_block(), IndexFile::ranks_per_block);
        map.sort_by_block(ranks_per_block);
        let block_of =
            |part: &Part| if let PartName::Block(number) = part.name { Some(number) } else { None };
        let mut blocks: Vec<u32> =
            index.iter().flat_map(|index| index.parts()).filter_map(block_of).collect();
        let new_blocks = map.batches.chunk_by(|a, b| a.rank / ranks_per_block == b.rank / ranks_per_block);
        blocks.extend(new_blocks.map(|batches| batches[0].rank / ranks_per_block));
        blocks.sort_unstable();
        blocks.dedup();
        let launch = first_record(file, &map, index)?.and_then(|first| match first {
            Record::Launch(launch) => Some(launch),
            _ => None,
        });
        let secrets = launch.as_ref().map(|launch| Secrets::in_command(&launch.command)).unwrap_or_default();
        Ok(Self { file, index, map, ranks_per_block, blocks, launch, secrets, advance })
    }

    /// Returns the offset after the last record that the update covers.
    pub fn end(&self) -> u64 {
        self.map.end
    }

    /// Returns whether the record at [`Self::end`] is damaged, and not merely cut short.
    pub fn ends_at_damage(&self) -> bool {
        self.map.ends_at_damage
    }

    /// Returns whether the last of the newer records marks the end of the run.
    pub fn reaches_end_of_run(&self) -> io::Result<bool> {
        let mut is_last = false;
        self.file.segment.read_each(self.map.others.last().copied().as_slice(), |_, record| {
            is_last = is_end(record);
            io::Result::Ok(())
        })?;
        Ok(is_last)
    }

    /// Returns the segment's first record, which describes the launch.
    pub fn launch(&self) -> Option<&Launch> {
        self.launch.as_ref()
    }

    /// Returns whether the frames have become so large that the index's blocks take far too much memory.
    pub(super) fn needs_smaller_blocks(&self) -> bool {
        self.map.ranks_per_block() <= self.ranks_per_block / 4
    }

    /// Returns how many ranks the blocks can be expected to hold at most.
    pub fn max_ranks(&self) -> usize {
        self.blocks.len() * self.ranks_per_block as usize
    }

    /// Returns the numbers of the blocks, in order.
    pub fn blocks(&self) -> &[u32] {
        &self.blocks
    }

    fn old_parts<T: DeserializeOwned>(&self, name: PartName) -> impl Iterator<Item = Result<T, UpdateError>> {
        let parts = self
            .index
            .into_iter()
            .flat_map(move |index| index.parts_named(name).iter().map(move |part| (index, part)));
        parts.map(|(index, part)| index.read(part).map_err(UpdateError::Index))
    }

    /// Passes every record but the launch and the batches to `take`. Those of one kind come in the order of the segment.
    pub fn for_each_record(&self, mut take: impl FnMut(Record)) -> Result<(), UpdateError> {
        let mut take = |record| {
            if !matches!(record, Record::Launch(_)) {
                take(record);
            }
        };
        for records in self.old_parts::<ByteBuf>(PartName::Records) {
            let records = records?;
            let mut rest = records.as_slice();
            while !rest.is_empty() {
                match decode(&mut rest) {
                    Ok(Some(Record::Batch(_))) => {
                        return Err(UpdateError::Index(RecordError::Malformed.into()));
                    }
                    Ok(record) => record.into_iter().for_each(&mut take),
                    Err(error) => return Err(UpdateError::Index(error.into())),
                }
            }
        }
        let mut decode_in_segment = |_, mut record: &[u8]| {
            decode(&mut record)?.into_iter().for_each(&mut take);
            Ok(())
        };
        for traces in self.old_parts::<Vec<(u64, u32)>>(PartName::Traces) {
            let extents =
                Vec::from_iter(traces?.into_iter().map(|(offset, bytes)| Extent { offset, bytes, rank: 0 }));
            self.file.segment.read_each(&extents, &mut decode_in_segment)?;
        }
        Ok(self.for_each_new_record(decode_in_segment)?)
    }

    /// Passes the place and the bytes of each newer record that is not a batch to `take`.
    pub(super) fn for_each_new_record(
        &self,
        take: impl FnMut(Extent, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.file.segment.read_each(&self.map.others, take)
    }

    /// Returns the symbols that the index has.
    pub fn old_symbols(&self) -> Result<Symbols, UpdateError> {
        let mut symbols = Symbols::default();
        for list in self.old_parts::<Vec<Symbol>>(PartName::Symbols) {
            for (id, symbol) in list?.into_iter().enumerate() {
                if symbols.import(symbol, |parent| parent).0 as usize != id {
                    return Err(UpdateError::Index(RecordError::Malformed.into()));
                }
            }
        }
        Ok(symbols)
    }

    /// Returns a function for each part of the overview that the index has, which reads that part.
    pub fn old_overview(
        &self,
    ) -> impl Iterator<Item = impl FnOnce() -> Result<Overview, UpdateError> + Send> {
        let read = |index: &IndexFile, part| {
            let mut overview = Overview::default();
            for bin in index.read::<Vec<OverviewBin>>(part).map_err(UpdateError::Index)? {
                if bin.range.width() == 0 {
                    return Err(UpdateError::Index(RecordError::Malformed.into()));
                }
                overview.insert(bin);
            }
            Ok(overview)
        };
        self.index.into_iter().flat_map(move |index| {
            index.parts_named(PartName::Overview).iter().map(move |part| move || read(index, part))
        })
    }

    /// Returns those of the sorted `batches` that belong to a block.
    fn in_block<'b>(&self, batches: &'b [Extent], number: u32) -> &'b [Extent] {
        let start = batches.partition_point(|batch| batch.rank / self.ranks_per_block < number);
        &batches[start..batches.partition_point(|batch| batch.rank / self.ranks_per_block <= number)]
    }

    /// Returns whether the block has newer records than the index.
    pub(super) fn changes(&self, number: u32) -> bool {
        !self.in_block(&self.map.batches, number).is_empty()
    }

    fn go_on(&self, bytes: u64) -> io::Result<()> {
        if (self.advance)(bytes).is_break() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    /// Returns a block as the index has it.
    pub fn load_block(&self, number: u32) -> Result<Block, UpdateError> {
        self.go_on(self.index.map_or(0, |index| index.bytes() / self.blocks.len() as u64))?;
        let stored: Option<StoredBlock> = self.old_parts(PartName::Block(number)).next().transpose()?;
        Block::decode(number, stored.unwrap_or_default()).map_err(|error| UpdateError::Index(error.into()))
    }

    /// Adds the newer symbols of a block's ranks to the run's `symbols`.
    pub fn add_symbols(&self, block: &mut Block, symbols: &mut Symbols) -> Result<(), UpdateError> {
        self.file.segment.read_each(
            self.in_block(&self.map.batches_with_symbols, block.number),
            |extent, record| {
                let mut batch =
                    batch_outline(record).ok().flatten().ok_or(UpdateError::Batch(extent.offset))?;
                batch.new_symbols.iter_mut().for_each(|symbol| self.secrets.mask_symbol(symbol));
                block.ranks.entry(batch.rank).or_default().history.add_symbols(batch.new_symbols, symbols);
                Ok(())
            },
        )
    }

    /// Adds the newer frames of a block's ranks to their histories, and passes what each adds to the overview to
    /// `take`. The block's symbols must have been added.
    fn add_frames(
        &self,
        block: &mut Block,
        symbols: &Symbols,
        mut take: impl FnMut(OverviewBin),
    ) -> Result<(), UpdateError> {
        self.file.segment.read_each(
            self.in_block(&self.map.batches, block.number),
            |extent, mut record| {
                self.go_on(extent.bytes.into())?;
                let Ok(Some(Record::Batch(batch))) = decode(&mut record) else {
                    return Err(UpdateError::Batch(extent.offset));
                };
                let rank = block.ranks.entry(batch.rank).or_default();
                let final_range = batch.frames.last().filter(|_| batch.last).map(|frame| frame.range);
                for (position, mut frame) in (0..).zip(batch.frames) {
                    rank.history
                        .add_to_total(&mut frame, self.launch.as_ref().map_or(0, |launch| launch.ranks));
                    let location = Location { offset: extent.offset, bytes: extent.bytes, position };
                    let is_final = Some(frame.range) == final_range;
                    let merged = rank.list(&frame, location, is_final, self.file)?;
                    take(OverviewBin::new(symbols, batch.rank, &frame, merged.as_deref(), is_final));
                }
                rank.history.finished |= batch.last;
                Ok(())
            },
        )?;
        block.ranks.values_mut().for_each(|rank| rank.finish());
        Ok(())
    }

    /// Adds the newer frames of the run's only block to it and to the `overview`, which is coarsened as it grows.
    pub fn add_only_block(
        &self,
        block: &mut Block,
        symbols: &Symbols,
        overview: &mut Overview,
    ) -> Result<(), UpdateError> {
        self.add_frames(block, symbols, |bin| overview.add(bin))
    }

    /// Adds the newer frames of one of several blocks to it, and returns their overview. The blocks' overviews must
    /// all be [absorbed](Overview::absorb) before their sum is [trimmed](Overview::trim).
    pub fn add_one_of_several(&self, block: &mut Block, symbols: &Symbols) -> Result<Overview, UpdateError> {
        let mut own = Overview::default();
        self.add_frames(block, symbols, |bin| own.insert(bin)).map(|()| own)
    }
}

/// Returns the segment's first record other than a batch.
fn first_record(
    file: &FrameFile,
    map: &RecordMap,
    index: Option<&IndexFile>,
) -> Result<Option<Record>, UpdateError> {
    let mut first = None;
    if let Some((index, part)) =
        index.and_then(|index| Some((index, index.parts_named(PartName::Records).first()?)))
    {
        let records: ByteBuf = index.read(part).map_err(UpdateError::Index)?;
        first = decode(&mut records.as_slice()).map_err(|error| UpdateError::Index(error.into()))?;
    } else {
        file.segment.read_each(&map.others[..map.others.len().min(1)], |_, mut record| {
            decode(&mut record).map(|record| first = record).map_err(io::Error::from)
        })?;
    }
    Ok(first)
}
