//! Encodes a batch: the new symbols and frames of one rank, which make up most of a recording.
//!
//! A frame is what a rank did over a range of steps. Each of its tables is stored as a tagged section, so that a
//! reader can skip a table that it does not know. The whole batch is then compressed with LZ4. Symbols are the
//! names that the tables refer to by number.

use rankscope_model::frame::{Frame, FrameData, StepRange, Steps};
use rankscope_model::limits::RECORD_BYTES;
use rankscope_model::record::Batch;
use rankscope_model::symbols::Symbol;
use rankscope_model::table::Bounds;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::columns;
use crate::error::RecordError;
use crate::payload::{from_bytes, to_bytes};

/// A [`Batch`] as it is stored. The order of the fields is part of the format.
#[derive(Serialize, Deserialize)]
struct StoredBatch {
    rank: u32,
    last: bool,
    new_symbols: Vec<Symbol>,
    frames: Vec<StoredFrame>,
}

/// A [`Frame`] as it is stored. The order of the fields is part of the format.
#[derive(Serialize, Deserialize)]
struct StoredFrame {
    range: StepRange,
    span_ns: Bounds<u64>,
    elapsed_ns: u64,
    mpi_ns: u64,
    steps: Steps,
    /// The tag and the bytes of each table that has rows.
    sections: Vec<(u8, ByteBuf)>,
}

/// Defines `store_sections` and `load_section` from one list of tags and [`FrameData`] fields. Tables of integers
/// are stored column by column, and the others as bincode rows.
macro_rules! sections {
    (columns: $($tag:literal => $table:ident),+; rows: $($row_tag:literal => $row_table:ident),+) => {
        fn store_sections(data: &FrameData) -> Result<Vec<(u8, ByteBuf)>, RecordError> {
            let mut sections = Vec::new();
            $(if !data.$table.is_empty() {
                sections.push(($tag, columns::pack(&data.$table)?.into()));
            })+
            $(if !data.$row_table.is_empty() {
                sections.push(($row_tag, to_bytes(&data.$row_table)?.into()));
            })+
            Ok(sections)
        }

        fn load_section(data: &mut FrameData, tag: u8, bytes: &[u8]) -> Result<(), RecordError> {
            match tag {
                $($tag => data.$table = columns::unpack(bytes)?,)+
                $($row_tag => data.$row_table = from_bytes(bytes)?,)+
                _ => {}
            }
            Ok(())
        }
    };
}
sections!(
    columns: 9 => tasks, 10 => functions, 14 => traffic, 12 => sizes, 13 => counters, 15 => call_sites,
        20 => thread_tasks, 21 => thread_cpus;
    rows: 6 => gauges, 7 => patches
);

/// Returns the payload of a batch record.
pub(crate) fn encode(batch: &Batch) -> Result<Vec<u8>, RecordError> {
    let store = |Frame { range, data }: &Frame| {
        let &FrameData { span_ns, elapsed_ns, mpi_ns, steps, .. } = data;
        Ok(StoredFrame { range: *range, span_ns, elapsed_ns, mpi_ns, steps, sections: store_sections(data)? })
    };
    let plain = to_bytes(&StoredBatch {
        rank: batch.rank,
        last: batch.last,
        new_symbols: batch.new_symbols.clone(),
        frames: batch.frames.iter().map(store).collect::<Result<_, _>>()?,
    })?;
    if plain.len() > RECORD_BYTES {
        return Err(RecordError::TooLarge);
    }
    Ok(lz4_flex::compress_prepend_size(&plain))
}

/// Decompresses a payload, and leaves the tables of its frames encoded.
fn stored_batch(payload: &[u8]) -> Result<StoredBatch, RecordError> {
    let (size, packed) = lz4_flex::block::uncompressed_size(payload).map_err(|_| RecordError::Malformed)?;
    if size > RECORD_BYTES {
        return Err(RecordError::TooLarge);
    }
    let plain = lz4_flex::decompress(packed, size).map_err(|_| RecordError::Malformed)?;
    from_bytes(&plain)
}

/// Returns the symbols that a batch introduces, without decoding its tables.
pub(crate) fn new_symbols(payload: &[u8]) -> Result<Vec<Symbol>, RecordError> {
    Ok(stored_batch(payload)?.new_symbols)
}

/// Returns the range of each frame of a batch, without decoding its tables.
pub(crate) fn frame_ranges(payload: &[u8]) -> Result<Vec<StepRange>, RecordError> {
    Ok(stored_batch(payload)?.frames.iter().map(|frame| frame.range).collect())
}

/// Reverses [`encode`].
pub(crate) fn decode(payload: &[u8]) -> Result<Batch, RecordError> {
    let StoredBatch { rank, last, new_symbols, frames } = stored_batch(payload)?;
    let load = |StoredFrame { range, span_ns, elapsed_ns, mpi_ns, steps, sections }| {
        if range.width() == 0 {
            return Err(RecordError::Malformed);
        }
        let mut data = FrameData { span_ns, elapsed_ns, mpi_ns, steps, ..FrameData::default() };
        for (tag, bytes) in sections {
            load_section(&mut data, tag, &bytes)?;
        }
        Ok(Frame { range, data })
    };
    Ok(Batch { rank, last, new_symbols, frames: frames.into_iter().map(load).collect::<Result<_, _>>()? })
}
