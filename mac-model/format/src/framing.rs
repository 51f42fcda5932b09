//! The outer layout of a recording: the file header, and the checksum, kind and length in front of each record.
//!
//! Nothing here looks inside a record's payload. `docs/format.md` gives the layout.

use std::io::Read;
use std::path::Path;

use rankscope_model::limits::RECORD_BYTES;

use crate::error::{Error, RecordError};

/// The version of the format that this build writes.
pub(crate) const FORMAT_VERSION: u32 = 4;
/// The first version that was released. Every version since can be read.
const OLDEST_VERSION: u32 = 3;
/// The first bytes of every recording. The high bit and the line end reveal a transfer in text mode.
pub(crate) const MAGIC: &[u8; 12] = b"\x89rankscope\r\n";
/// The file header is the magic bytes and the version as a little-endian `u32`.
pub(crate) const FILE_HEADER_BYTES: usize = MAGIC.len() + 4;
/// A record header is a `u32` CRC, a `u16` kind and the `u32` length of the payload, all little-endian.
pub(crate) const RECORD_HEADER_BYTES: usize = 10;

/// The stored number of each kind of record. New data goes in a new kind, which older readers skip.
pub(crate) mod kind {
    pub(crate) const LAUNCH: u16 = 1;
    pub(crate) const NODE: u16 = 2;
    pub(crate) const PLACEMENT: u16 = 3;
    pub(crate) const VERSION_3_BATCH: u16 = 4;
    pub(crate) const GRID: u16 = 5;
    pub(crate) const METADATA: u16 = 6;
    pub(crate) const SNAPSHOT: u16 = 7;
    pub(crate) const WARNING: u16 = 8;
    pub(crate) const END: u16 = 9;
    pub(crate) const NODE_DEVICES: u16 = 10;
    pub(crate) const NETWORK: u16 = 11;
    pub(crate) const STEERING: u16 = 12;
    pub(crate) const MARKER: u16 = 13;
    pub(crate) const SLURM_NAME: u16 = 14;
    pub(crate) const STALL: u16 = 15;
    /// This kind occurs only in the stall file, never in a recording.
    pub(crate) const STALL_ENTRY: u16 = 16;
    pub(crate) const SOURCE_LOCATION: u16 = 25;
    /// This kind describes the file and not the run, so it has no variant in `Record`.
    pub(crate) const COMPACTION_HEADER: u16 = 30;
    pub(crate) const BATCH: u16 = 31;
    /// This kind occurs only in an index.
    pub(crate) const INDEX_PART: u16 = 32;
    pub(crate) const SUMMARY_START: u16 = 33;
    pub(crate) const SUMMARY_END: u16 = 34;
    /// This kind occurs only in the relay file.
    pub(crate) const RELAYED: u16 = 35;
    pub(crate) const CODE_NAMES: u16 = 36;
    pub(crate) const STEP_SOURCE: u16 = 37;
    pub(crate) const SLURM_JOB: u16 = 38;
    pub(crate) const TRACE: u16 = 39;
}

/// Returns the bytes with which a recording starts.
pub fn file_header() -> Vec<u8> {
    [MAGIC.as_slice(), &FORMAT_VERSION.to_le_bytes()].concat()
}

/// Checks the `header` of the file at `path`, and returns its version. Returns `None` if the header is not whole yet.
pub(crate) fn read_version(header: &[u8], path: &Path) -> Result<Option<u32>, Error> {
    let (magic, version) = header.split_at(header.len().min(MAGIC.len()));
    if !MAGIC.starts_with(magic) {
        return Err(Error::NotARecording(path.into()));
    }
    match version.try_into().map(u32::from_le_bytes) {
        Ok(found) if found > FORMAT_VERSION => {
            Err(Error::TooNew { path: path.into(), found, supported: FORMAT_VERSION })
        }
        Ok(found) if found < OLDEST_VERSION => Err(Error::TooOld { path: path.into(), found }),
        version => Ok(version.ok()),
    }
}

/// Appends a record header and `payload` to `out`.
pub(crate) fn append_record(kind: u16, payload: &[u8], out: &mut Vec<u8>) -> Result<(), RecordError> {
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

/// Returns the checksum, the kind and the total length of the record at the start of `bytes`, without checking it.
pub(crate) fn record_header(bytes: &[u8]) -> Result<(u32, u16, usize), RecordError> {
    let &[c0, c1, c2, c3, k0, k1, l0, l1, l2, l3] = bytes.first_chunk().ok_or(RecordError::Torn)?;
    let length = u32::from_le_bytes([l0, l1, l2, l3]) as usize;
    if length > RECORD_BYTES {
        return Err(RecordError::TooLarge);
    }
    Ok((u32::from_le_bytes([c0, c1, c2, c3]), u16::from_le_bytes([k0, k1]), RECORD_HEADER_BYTES + length))
}

/// Checks the record at the start of `bytes`, and returns its kind, its payload and the bytes after it.
pub(crate) fn split_record(bytes: &[u8]) -> Result<(u16, &[u8], &[u8]), RecordError> {
    let (checksum, kind, length) = record_header(bytes)?;
    let (record, rest) = bytes.split_at_checked(length).ok_or(RecordError::Torn)?;
    if crc32fast::hash(&record[4..]) != checksum {
        return Err(RecordError::Checksum);
    }
    Ok((kind, &record[RECORD_HEADER_BYTES..], rest))
}

/// Moves the whole records at the start of `stream` to the end of `records`. They are not checked.
pub fn move_whole_records(stream: &mut Vec<u8>, records: &mut Vec<u8>) {
    let mut rest = stream.as_slice();
    while record_header(rest).is_ok_and(|(_, _, length)| rest.split_off(..length).is_some()) {}
    let whole_bytes = stream.len() - rest.len();
    records.extend(stream.drain(..whole_bytes));
    if stream.is_empty() {
        *stream = Vec::new();
    }
}

/// Reads the next record, or as much of it as there is, into the empty buffer `record`. It is not checked.
pub fn read_record(from: &mut impl Read, record: &mut Vec<u8>) -> std::io::Result<()> {
    from.take(RECORD_HEADER_BYTES as u64).read_to_end(record)?;
    // If the header is cut or invalid, the caller finds that out when it decodes the bytes.
    if let Ok((_, _, length)) = record_header(record) {
        from.take((length - RECORD_HEADER_BYTES) as u64).read_to_end(record)?;
    }
    Ok(())
}
