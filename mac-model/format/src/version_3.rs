//! Converts the batches of format version 3 to today's model. Its other records are stored as they are today.
//!
//! A batch holds one rank's new symbols and frames, and a frame is what the rank did over a range of steps. In
//! version 3 the whole batch is bincode, compressed with LZ4. Each table of each frame is a section with a tag.
//! Tables of integers are stored by column, and the others as bincode rows.

use rankscope_model::application::{Patch, PatchStats, TaskTime};
use rankscope_model::cells::Cells;
use rankscope_model::communication::{CallStats, Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::{Frame, FrameData, StepRange, Steps};
use rankscope_model::gauge::{Gauge, OrderedF64};
use rankscope_model::limits::RECORD_BYTES;
use rankscope_model::record::Batch;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::{Bounds, Merge, Table};
use serde::Deserialize;
use serde_bytes::ByteBuf;

use crate::batch::BatchOutline;
use crate::columns::{read_number, read_number_as};
use crate::error::RecordError;
use crate::payload::{decompress, from_bytes};

#[derive(Deserialize)]
struct StoredBatch {
    rank: u32,
    last: bool,
    new_symbols: Vec<Symbol>,
    frames: Vec<StoredFrame>,
}

#[derive(Deserialize)]
struct StoredFrame {
    range: StepRange,
    span_ns: Bounds<u64>,
    elapsed_ns: u64,
    mpi_ns: u64,
    steps: Steps,
    /// The tag and the bytes of each table that has rows.
    sections: Vec<(u8, ByteBuf)>,
}

/// A row of the table of patches, which held each patch's tasks and gauges.
#[derive(Deserialize)]
struct StoredPatch {
    id: u64,
    level: u32,
    cells: u64,
    bounds: Vec<[OrderedF64; 2]>,
    stats: PatchStats,
    tasks: Vec<(SymbolId, TaskTime)>,
    gauges: Vec<(SymbolId, Gauge)>,
}

/// Returns the outline of the batch with this payload.
pub(crate) fn outline(payload: &[u8]) -> Result<BatchOutline, RecordError> {
    let StoredBatch { rank, last, new_symbols, frames } = from_bytes(&decompress(payload)?)?;
    let table_bytes = frames.iter().flat_map(|frame| &frame.sections).map(|(_, bytes)| bytes.len()).sum();
    Ok(BatchOutline {
        rank,
        last,
        new_symbols,
        ranges: frames.iter().map(|frame| frame.range).collect(),
        table_bytes,
    })
}

/// Decodes the payload of a batch record.
pub(crate) fn decode(payload: &[u8]) -> Result<Batch, RecordError> {
    let StoredBatch { rank, last, new_symbols, frames } = from_bytes(&decompress(payload)?)?;
    let convert = |StoredFrame { range, span_ns, elapsed_ns, mpi_ns, steps, sections }| {
        if range.width() == 0 {
            return Err(RecordError::Malformed);
        }
        let mut data = FrameData { span_ns, elapsed_ns, mpi_ns, steps, ..FrameData::default() };
        sections.iter().try_for_each(|(tag, bytes)| read_section(&mut data, *tag, bytes))?;
        Ok(Frame { range, data })
    };
    Ok(Batch { rank, last, new_symbols, frames: frames.into_iter().map(convert).collect::<Result<_, _>>()? })
}

fn read_section(data: &mut FrameData, tag: u8, bytes: &[u8]) -> Result<(), RecordError> {
    let calls =
        |[id, calls, bytes, time_ns]: [u64; 4]| Some((symbol(id)?, CallStats { calls, time_ns, bytes }));
    match tag {
        6 => data.gauges = from_bytes::<Vec<_>>(bytes)?.into(),
        7 => read_patches(data, from_bytes(bytes)?),
        9 => data.tasks = table(bytes, |row: [u64; 4]| Cells::read(&row))?,
        10 => data.functions = table(bytes, calls)?,
        12 => data.sizes = table(bytes, |row: [u64; 3]| Cells::read(&row))?,
        13 => data.counters = table(bytes, |row: [u64; 2]| Cells::read(&row))?,
        14 => data.traffic = table(bytes, traffic_row)?,
        15 => data.call_sites = table(bytes, calls)?,
        20 => data.thread_tasks = table(bytes, |row: [u64; 5]| Cells::read(&row))?,
        21 => data.thread_cpus = table(bytes, |row: [u64; 3]| Cells::read(&row))?,
        _ => {}
    }
    Ok(())
}

fn read_patches(data: &mut FrameData, rows: Vec<StoredPatch>) {
    fn by_patch<'a, V: Copy>(
        row: &StoredPatch,
        values: &'a [(SymbolId, V)],
    ) -> impl Iterator<Item = ((u64, SymbolId), V)> + use<'a, V> {
        let id = row.id;
        values.iter().map(move |&(symbol, value)| ((id, symbol), value))
    }
    data.patch_tasks = rows.iter().flat_map(|row| by_patch(row, &row.tasks)).collect();
    data.patch_gauges = rows.iter().flat_map(|row| by_patch(row, &row.gauges)).collect();
    let patch = |StoredPatch { id, level, cells, bounds, stats, .. }| {
        (Patch { id, level, cells, bounds: bounds.into_iter().collect() }, stats)
    };
    data.patches = rows.into_iter().map(patch).collect();
}

fn symbol(number: u64) -> Option<SymbolId> {
    SymbolId::read(&[number])
}

fn traffic_row(row: [u64; 8]) -> Option<(TrafficKey, TrafficStats)> {
    let [kind, variant, other, task, messages, bytes, time_ns, site] = row;
    let peer = Peer::from_parts(variant.try_into().ok()?, other.try_into().ok()?)?;
    let key =
        TrafficKey { kind: TrafficKind::read(&[kind])?, peer, task: symbol(task)?, site: symbol(site)? };
    Some((key, TrafficStats { messages, bytes, time_ns }))
}

/// Reads a table of `N` integer columns. Its LEB128 numbers are the count of rows and then, for each column, a
/// common factor. Unless that is 0, each row's zigzag-coded difference from the row before follows it.
fn table<K: Ord, V: Merge, const N: usize>(
    mut bytes: &[u8],
    convert: impl Fn([u64; N]) -> Option<(K, V)>,
) -> Result<Table<K, V>, RecordError> {
    let count: usize = read_number_as(&mut bytes)?;
    // Keys differ, so at least one column has a byte for each row. A larger count means damage.
    if count > bytes.len().min(RECORD_BYTES / size_of::<[u64; N]>()) {
        return Err(RecordError::Malformed);
    }
    let mut rows = vec![[0; N]; count];
    for column in 0..N {
        let (factor, mut last) = (read_number(&mut bytes)?, 0_u64);
        for row in rows.iter_mut().take_while(|_| factor > 0) {
            let change = read_number(&mut bytes)?;
            last = last.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
            row[column] = last.checked_mul(factor).ok_or(RecordError::Malformed)?;
        }
    }
    rows.into_iter().map(convert).collect::<Option<_>>().ok_or(RecordError::Malformed)
}
