//! Messages as bytes. No other module knows of bincode.
//!
//! bincode is positional: the fields and variants of every type that is stored are part of the format.
//! New data goes in a new record kind or frame section, which older readers skip.

use rankscope_model::frame::{Frame, FrameData, StepRange, Steps};
use rankscope_model::limits::RECORD_BYTES;
use rankscope_model::record::{Batch, Record, Warning};
use rankscope_model::symbols::Symbol;
use rankscope_model::table::{Bounds, Table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::stall_file::StallEntry;
use crate::{RecordError, columns};

pub const FORMAT_VERSION: u32 = 3;
pub(super) const MAGIC: &[u8; 12] = b"\x89rankscope\r\n";
pub(super) const FILE_HEADER_BYTES: usize = MAGIC.len() + 4;
pub(super) const RECORD_HEADER_BYTES: usize = 10;

pub(super) const LAUNCH: u16 = 1;
const NODE: u16 = 2;
const PLACEMENT: u16 = 3;
const BATCH: u16 = 4;
const GRID: u16 = 5;
const METADATA: u16 = 6;
const SNAPSHOT: u16 = 7;
const WARNING: u16 = 8;
const END: u16 = 9;
const SURROUNDINGS: u16 = 10;
const NETWORK: u16 = 11;
const PANEL: u16 = 12;
const MARK: u16 = 13;
const SLURM_NAME: u16 = 14;
const STALL: u16 = 15;
/// Of the board, and never in a recording.
const PAGE: u16 = 16;
const SOURCE: u16 = 25;
/// It is about the file and not the run, so it is no message.
pub(super) const DIGEST: u16 = 30;

pub fn file_header() -> Vec<u8> {
    [MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes()].concat()
}

/// Appends `message` to `out` as one record.
pub fn encode(message: &Record, out: &mut Vec<u8>) -> Result<(), RecordError> {
    let (kind, payload) = match message {
        Record::Launch(launch) => (LAUNCH, to_bytes(launch)?),
        Record::Node(node) => (NODE, to_bytes(node)?),
        Record::Placement(placement) => (PLACEMENT, to_bytes(placement)?),
        Record::Batch(batch) => (BATCH, encode_batch(batch)?),
        Record::Grid(place) => (GRID, to_bytes(place)?),
        Record::Metadata(metadata) => (METADATA, to_bytes(metadata)?),
        Record::Snapshot(request) => (SNAPSHOT, to_bytes(request)?),
        Record::Warning(warning) => (WARNING, to_bytes(warning)?),
        Record::End => (END, Vec::new()),
        Record::NodeDevices(surroundings) => (SURROUNDINGS, to_bytes(surroundings)?),
        Record::SlurmName(name) => (SLURM_NAME, to_bytes(name)?),
        Record::Network(network) => (NETWORK, to_bytes(network)?),
        Record::Stall(stall) => (STALL, to_bytes(stall)?),
        Record::Steering(panel) => (PANEL, to_bytes(panel)?),
        Record::Marker(mark) => (MARK, to_bytes(mark)?),
        Record::SourceLocation(source) => (SOURCE, to_bytes(source)?),
    };
    append_record(kind, &payload, out)
}

pub(super) fn append_record(kind: u16, payload: &[u8], out: &mut Vec<u8>) -> Result<(), RecordError> {
    if payload.len() > RECORD_BYTES {
        return Err(RecordError::TooLarge);
    }
    let start = out.len();
    out.extend([0; 4]);
    out.extend(kind.to_le_bytes());
    out.extend((payload.len() as u32).to_le_bytes());
    out.extend(payload);
    let checksum = crc32fast::hash(&out[start + 4..]);
    out[start..start + 4].copy_from_slice(&checksum.to_le_bytes());
    Ok(())
}

/// The checksum, kind and whole length of the record that `bytes` start with.
pub(super) fn record_header(bytes: &[u8]) -> Result<(u32, u16, usize), RecordError> {
    let &[c0, c1, c2, c3, k0, k1, l0, l1, l2, l3] = bytes.first_chunk().ok_or(RecordError::Torn)?;
    let length = u32::from_le_bytes([l0, l1, l2, l3]) as usize;
    if length > RECORD_BYTES {
        return Err(RecordError::TooLarge);
    }
    Ok((u32::from_le_bytes([c0, c1, c2, c3]), u16::from_le_bytes([k0, k1]), RECORD_HEADER_BYTES + length))
}

/// The kind and the payload of the record that `bytes` start with, and what follows it.
pub(super) fn split_record(bytes: &[u8]) -> Result<(u16, &[u8], &[u8]), RecordError> {
    let (checksum, kind, length) = record_header(bytes)?;
    let (record, rest) = bytes.split_at_checked(length).ok_or(RecordError::Torn)?;
    if crc32fast::hash(&record[4..]) != checksum {
        return Err(RecordError::Checksum);
    }
    Ok((kind, &record[RECORD_HEADER_BYTES..], rest))
}

/// As [`decode`], but a batch, which is costly to unpack, is only checked.
pub fn decode_unless_batch(mut record: &[u8]) -> Result<Option<Record>, RecordError> {
    if split_record(record)?.0 == BATCH { Ok(None) } else { decode(&mut record) }
}

/// Takes one record off the front of `bytes`. A kind from a later version gives `None`.
pub fn decode(bytes: &mut &[u8]) -> Result<Option<Record>, RecordError> {
    let (kind, payload, rest) = split_record(bytes)?;
    let message = match kind {
        LAUNCH => Some(Record::Launch(from_bytes(payload)?)),
        NODE => Some(Record::Node(from_bytes(payload)?)),
        PLACEMENT => Some(Record::Placement(from_bytes(payload)?)),
        BATCH => Some(Record::Batch(decode_batch(payload)?)),
        GRID => Some(Record::Grid(from_bytes(payload)?)),
        METADATA => Some(Record::Metadata(from_bytes(payload)?)),
        SNAPSHOT => Some(Record::Snapshot(from_bytes(payload)?)),
        WARNING => Some(Record::Warning(from_bytes(payload)?)),
        END => Some(Record::End),
        SURROUNDINGS => Some(Record::NodeDevices(from_bytes(payload)?)),
        SLURM_NAME => Some(Record::SlurmName(from_bytes(payload)?)),
        NETWORK => Some(Record::Network(from_bytes(payload)?)),
        STALL => Some(Record::Stall(from_bytes(payload)?)),
        PANEL => Some(Record::Steering(from_bytes(payload)?)),
        MARK => Some(Record::Marker(from_bytes(payload)?)),
        SOURCE => Some(Record::SourceLocation(from_bytes(payload)?)),
        _ => None,
    };
    *bytes = rest;
    Ok(message)
}

pub(crate) fn encode_page(page: &StallEntry) -> Option<Vec<u8>> {
    let mut record = Vec::new();
    append_record(PAGE, &to_bytes(page).ok()?, &mut record).ok().map(|()| record)
}

pub(crate) fn decode_page(bytes: &[u8]) -> Option<StallEntry> {
    let (PAGE, payload, _) = split_record(bytes).ok()? else { return None };
    from_bytes(payload).ok()
}

/// One frame as bytes, to be kept in memory.
pub(crate) fn pack(frame: Frame) -> Box<[u8]> {
    // A copy, since shrinking the compressor's roomy buffer would leave holes in the heap.
    encode_batch(&Batch { frames: vec![frame], ..Batch::default() }).unwrap_or_default().as_slice().into()
}

pub(crate) fn unpack(bytes: &[u8]) -> Option<Frame> {
    decode_batch(bytes).ok()?.frames.pop()
}

pub fn is_end(record: &[u8]) -> bool {
    matches!(record_header(record), Ok((_, END, _)))
}

/// The symbols that the batches among whole records bring.
pub fn symbols_in(mut records: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    while let Ok((kind, payload, rest)) = split_record(records) {
        if kind == BATCH
            && let Ok(batch) = stored_batch(payload)
        {
            symbols.extend(batch.new_symbols);
        }
        records = rest;
    }
    symbols
}

/// The warnings among whole records, found without decoding the rest.
pub fn warnings_in(mut records: &[u8]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    while let Ok((_, kind, length)) = record_header(records)
        && let Some(mut record) = records.split_off(..length)
    {
        if kind == WARNING
            && let Ok(Some(Record::Warning(warning))) = decode(&mut record)
        {
            warnings.push(warning);
        }
    }
    warnings
}

fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>, RecordError> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).map_err(|_| RecordError::Malformed)
}

fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, RecordError> {
    // bincode's limit counts each integer at its full width, which may be eight times its bytes.
    if bytes.len() <= RECORD_BYTES / 8 {
        from_bytes_within::<T, RECORD_BYTES>(bytes)
    } else {
        from_bytes_within::<T, { 8 * RECORD_BYTES }>(bytes)
    }
}

/// The limit keeps a damaged length from becoming a huge allocation.
fn from_bytes_within<T: DeserializeOwned, const LIMIT: usize>(bytes: &[u8]) -> Result<T, RecordError> {
    let config = bincode::config::standard().with_limit::<LIMIT>();
    bincode::serde::decode_from_slice(bytes, config)
        .map(|(value, _)| value)
        .map_err(|_| RecordError::Malformed)
}

#[derive(Serialize, Deserialize)]
struct StoredBatch {
    rank: u32,
    last: bool,
    new_symbols: Vec<Symbol>,
    frames: Vec<StoredFrame>,
}

#[derive(Serialize, Deserialize)]
struct StoredFrame {
    window: StepRange,
    span_ns: Bounds<u64>,
    elapsed_ns: u64,
    mpi_ns: u64,
    steps: Steps,
    /// The tables that have rows, by tag.
    sections: Vec<(u8, ByteBuf)>,
}

/// The tag of version 2's links.
const LINKS_WITHOUT_SITES: u8 = 11;

/// Ties each table of an [`FrameData`] to its tags, for both directions. Version 1 had all of them as rows.
macro_rules! sections {
    (columns: $($tag:literal $(, once $old_tag:literal)? => $table:ident),+; rows: $($row_tag:literal => $row_table:ident),+) => {
        fn store_sections(activity: &FrameData) -> Result<Vec<(u8, Vec<u8>)>, RecordError> {
            let mut sections = Vec::new();
            $(if !Table::is_empty(&activity.$table) {
                sections.push(($tag, columns::pack(&activity.$table)?));
            })+
            $(if !Table::is_empty(&activity.$row_table) {
                sections.push(($row_tag, to_bytes(&activity.$row_table)?));
            })+
            Ok(sections)
        }

        fn load_section(activity: &mut FrameData, tag: u8, bytes: &[u8]) -> Result<(), RecordError> {
            match tag {
                $($tag => activity.$table = columns::unpack(bytes)?,)+
                $($($old_tag => activity.$table = from_bytes(bytes)?,)?)+
                LINKS_WITHOUT_SITES => activity.traffic = columns::unpack_links_without_sites(bytes)?,
                $($row_tag => activity.$row_table = from_bytes(bytes)?,)+
                _ => {}
            }
            Ok(())
        }
    };
}
sections!(
    columns: 9, once 1 => tasks, 10, once 2 => functions, 14, once 3 => traffic, 12, once 4 => sizes,
        13, once 5 => counters, 15 => call_sites, 20 => thread_tasks, 21 => thread_cpus;
    rows: 6 => gauges, 7 => patches
);

fn encode_batch(batch: &Batch) -> Result<Vec<u8>, RecordError> {
    let store = |Frame { range: window, data: activity }: &Frame| {
        let &FrameData { span_ns, elapsed_ns, mpi_ns, steps, .. } = activity;
        Ok(StoredFrame {
            window: *window,
            span_ns,
            elapsed_ns,
            mpi_ns,
            steps,
            sections: store_sections(activity)?.into_iter().map(|(tag, bytes)| (tag, bytes.into())).collect(),
        })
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

fn stored_batch(payload: &[u8]) -> Result<StoredBatch, RecordError> {
    let (size, packed) = lz4_flex::block::uncompressed_size(payload).map_err(|_| RecordError::Malformed)?;
    if size > RECORD_BYTES {
        return Err(RecordError::TooLarge);
    }
    let plain = lz4_flex::decompress(packed, size).map_err(|_| RecordError::Malformed)?;
    from_bytes(&plain)
}

/// The windows of a record's frames, found without decoding their tables.
pub(super) fn windows_in(record: &[u8]) -> Result<Vec<StepRange>, RecordError> {
    let (BATCH, payload, _) = split_record(record)? else { return Ok(Vec::new()) };
    Ok(stored_batch(payload)?.frames.iter().map(|frame| frame.window).collect())
}

fn decode_batch(payload: &[u8]) -> Result<Batch, RecordError> {
    let StoredBatch { rank, last, new_symbols, frames } = stored_batch(payload)?;
    let load = |StoredFrame { window, span_ns, elapsed_ns, mpi_ns, steps, sections }| {
        if window.width() == 0 {
            return Err(RecordError::Malformed);
        }
        let mut activity = FrameData { span_ns, elapsed_ns, mpi_ns, steps, ..FrameData::default() };
        for (tag, bytes) in sections {
            load_section(&mut activity, tag, &bytes)?;
        }
        Ok(Frame { range: window, data: activity })
    };
    Ok(Batch { rank, last, new_symbols, frames: frames.into_iter().map(load).collect::<Result<_, _>>()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_a_later_kind_is_skipped() {
        let mut bytes = Vec::new();
        append_record(999, b"from a later version", &mut bytes).unwrap();
        encode(&Record::End, &mut bytes).unwrap();
        let mut rest = bytes.as_slice();
        assert_eq!(decode(&mut rest), Ok(None));
        assert_eq!(decode(&mut rest), Ok(Some(Record::End)));
    }

    #[test]
    fn a_batch_that_claims_to_unpack_to_gigabytes_is_refused() {
        let mut bytes = Vec::new();
        append_record(BATCH, &[0xff, 0xff, 0xff, 0xff, 0], &mut bytes).unwrap();
        assert_eq!(decode(&mut bytes.as_slice()), Err(RecordError::TooLarge));
    }
}
