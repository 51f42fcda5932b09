//! How a follower keeps its place in a segment that is rewritten.
//!
//! A rewritten segment starts with a digest of its older records, and goes on with the rest, byte for byte.
//! So a place among the records as they were first appended means the same in every edition of the file.

use std::io::{self, BufReader, Read, Seek};

use crate::codec::{DIGEST, LAUNCH, RECORD_HEADER_BYTES, append_record, record_header, split_record};

/// The second record of a rewritten segment. Both fields count bytes of records.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct CompactionHeader {
    /// What it takes of this file, with the launch and this record.
    pub bytes: u64,
    /// What it stands for, of the records as they were first appended.
    pub replaced: u64,
}

impl CompactionHeader {
    const RECORD_BYTES: usize = RECORD_HEADER_BYTES + 16;

    /// Always of one length, so that it can be filled in last.
    pub fn to_record(self) -> Vec<u8> {
        let mut record = Vec::new();
        // Only a payload past the limit of a record fails.
        let _ = append_record(
            DIGEST,
            [self.bytes, self.replaced].map(u64::to_le_bytes).as_flattened(),
            &mut record,
        );
        record
    }

    pub fn from_record(record: &[u8]) -> Option<Self> {
        record_header(record).ok().filter(|&(_, kind, _)| kind == DIGEST)?;
        let (&[bytes, replaced], _) = split_record(record).ok()?.1.as_chunks() else { return None };
        Some(Self { bytes: u64::from_le_bytes(bytes), replaced: u64::from_le_bytes(replaced) })
    }

    /// That of a file which stands at its first record. It is empty unless the file has been rewritten.
    pub fn find(file: &mut BufReader<impl Read + Seek>) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.take(RECORD_HEADER_BYTES as u64).read_to_end(&mut bytes)?;
        let Ok((_, _, length)) = record_header(&bytes) else { return Ok(Self::default()) };
        file.seek_relative((length - RECORD_HEADER_BYTES) as i64)?;
        bytes.clear();
        file.take(Self::RECORD_BYTES as u64).read_to_end(&mut bytes)?;
        Ok(Self::from_record(&bytes).unwrap_or_default())
    }

    /// A place in this file as one among the appended records. `None` inside the digest.
    pub fn to_appended(self, place: u64) -> Option<u64> {
        place.checked_sub(self.bytes)?.checked_add(self.replaced)
    }

    /// The reverse. `None` if the digest has swallowed that place.
    pub fn to_place(self, appended: u64) -> Option<u64> {
        appended.checked_sub(self.replaced)?.checked_add(self.bytes)
    }
}

/// Counts the records that a [`crate::SegmentReader`] has handed over, so that another can go on from there.
#[derive(Default)]
pub struct ResumeOffset {
    digest: CompactionHeader,
    place: u64,
}

impl ResumeOffset {
    pub fn advance(&mut self, record: &[u8]) {
        if matches!(record_header(record), Ok((_, LAUNCH, _))) {
            *self = Self::default();
        }
        self.digest = CompactionHeader::from_record(record).unwrap_or(self.digest);
        self.place += record.len() as u64;
    }

    /// For [`crate::SegmentReader::after`]. Half a digest is of no use, so from there it is the start.
    pub fn record_bytes(&self) -> u64 {
        self.digest.to_appended(self.place).unwrap_or(0)
    }
}
