//! Lets a reader keep its position in a segment (a launch's recording) that is compacted while it is read.
//!
//! A compacted file starts with a summary of the older records, and continues with the newer ones byte for byte.
//! Its header gives the size of the summary and of what that replaced. So an offset among the records as they were
//! first appended, the appended offset, can be converted to an offset in any copy of the file.

use std::io::{self, BufReader, Read, Seek};

use rankscope_log::OrLog;

use crate::framing::{RECORD_HEADER_BYTES, append_record, kind, record_header, split_record};

/// The second record of a compacted segment. Both fields count bytes of records, without the file header.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CompactionHeader {
    /// The size of the summary in this file, including the launch record and this record.
    pub bytes: u64,
    /// The size of the records that the summary replaces, as they were first appended.
    pub replaced: u64,
}

impl CompactionHeader {
    const RECORD_BYTES: usize = RECORD_HEADER_BYTES + 16;

    /// Encodes the header. Its length is fixed, so that it can be filled in after the summary is written.
    pub(crate) fn to_record(self) -> Vec<u8> {
        let mut record = Vec::new();
        let payload = [self.bytes, self.replaced].map(u64::to_le_bytes);
        append_record(kind::COMPACTION_HEADER, payload.as_flattened(), &mut record)
            .or_log("encode a compaction header");
        record
    }

    /// Decodes `record`, or returns `None` if it is not an intact compaction header.
    pub(crate) fn from_record(record: &[u8]) -> Option<Self> {
        record_header(record).ok().filter(|&(_, kind, _)| kind == kind::COMPACTION_HEADER)?;
        let (&[bytes, replaced], _) = split_record(record).ok()?.1.as_chunks() else { return None };
        Some(Self { bytes: u64::from_le_bytes(bytes), replaced: u64::from_le_bytes(replaced) })
    }

    /// Reads the header of a `file` that is positioned at its first record. It is all zero if the file was never
    /// compacted.
    pub(crate) fn find(file: &mut BufReader<impl Read + Seek>) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.take(RECORD_HEADER_BYTES as u64).read_to_end(&mut bytes)?;
        let Ok((_, _, length)) = record_header(&bytes) else { return Ok(Self::default()) };
        file.seek_relative((length - RECORD_HEADER_BYTES) as i64)?;
        bytes.clear();
        file.take(Self::RECORD_BYTES as u64).read_to_end(&mut bytes)?;
        Ok(Self::from_record(&bytes).unwrap_or_default())
    }

    /// Converts an offset in this file to an appended offset. Returns `None` for one inside the summary.
    pub(crate) fn to_appended(self, offset: u64) -> Option<u64> {
        offset.checked_sub(self.bytes)?.checked_add(self.replaced)
    }

    /// Converts an appended offset to an offset in this file. Returns `None` if the summary has replaced that
    /// record.
    pub(crate) fn to_file_offset(self, appended: u64) -> Option<u64> {
        appended.checked_sub(self.replaced)?.checked_add(self.bytes)
    }
}

/// Counts the records that a [`crate::SegmentReader`] has delivered, so that a new reader can continue after them,
/// as when a remote viewer reconnects.
#[derive(Default)]
pub struct ResumeOffset {
    compaction: CompactionHeader,
    offset: u64,
}

impl ResumeOffset {
    /// Counts one encoded record. A launch record restarts the count.
    pub fn advance(&mut self, record: &[u8]) {
        if matches!(record_header(record), Ok((_, kind::LAUNCH, _))) {
            *self = Self::default();
        }
        self.compaction = CompactionHeader::from_record(record).unwrap_or(self.compaction);
        self.offset += record.len() as u64;
    }

    /// Returns the offset for [`crate::SegmentReader::resume_at`]. Inside a summary it is 0, because reading cannot
    /// resume in the middle of a summary.
    pub fn record_bytes(&self) -> u64 {
        self.compaction.to_appended(self.offset).unwrap_or(0)
    }
}
