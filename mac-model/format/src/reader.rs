//! Reads the records of a segment, the file that one launch of a job writes.
//!
//! The file may be finished, cut short, or still growing. While it grows, rank 0 may also replace it by a compacted
//! copy, in which older records are merged. The reader then finds its position in the new file.

use std::io::{BufReader, ErrorKind, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::PathBuf;

use rankscope_model::record::Record;

use crate::codec::decode;
use crate::compaction_header::CompactionHeader;
use crate::error::{Error, RecordError};
use crate::framing::{FILE_HEADER_BYTES, read_record};
use crate::open_segment::OpenSegment;

/// How often a read is tried. On a network file system it fails with `ESTALE` if another host replaces the file.
const STALE_HANDLE_TRIES: u32 = 3;

/// Whether a reader could continue from where it had stopped.
#[derive(PartialEq)]
pub enum ReadPosition {
    /// The reader continued with the next record.
    Kept,
    /// A compaction has merged records that were already read with some that were not. The reader must start again.
    Lost,
}

/// Reads a segment incrementally.
pub struct SegmentReader {
    path: PathBuf,
    /// Where the next record starts. It is 0 until the file's header has been read.
    offset: u64,
    /// The compaction header of the copy of the file that `offset` refers to.
    compaction: CompactionHeader,
    /// Why the last poll stopped before the end of the file.
    stopped_by: Option<RecordError>,
}

impl SegmentReader {
    /// Returns a reader at the start of the file. The file is not opened until the first poll.
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0, compaction: CompactionHeader::default(), stopped_by: None }
    }

    /// Returns a reader that skips `record_bytes` bytes of records, counted as they were first appended, before any
    /// compaction.
    pub fn resume_at(path: PathBuf, record_bytes: u64) -> Self {
        Self { offset: record_bytes.saturating_add(FILE_HEADER_BYTES as u64), ..Self::new(path) }
    }

    /// Returns a reader that continues at `offset` in the file of `segment`.
    pub fn continuing(segment: &OpenSegment, offset: u64) -> Self {
        Self { offset, compaction: segment.compaction, ..Self::new(segment.path().into()) }
    }

    /// Makes the next poll start again with the `Launch` record.
    pub fn rewind(&mut self) {
        self.offset = 0;
    }

    /// Passes each whole record that is new since the last call to `take`, until `take` breaks. If a compaction has
    /// merged records that were not read yet, it starts again with the `Launch` record.
    ///
    /// Each call opens the file again and retries a bad tail, because network file systems serve cached data.
    pub fn poll(&mut self, mut take: impl FnMut(Record) -> ControlFlow<()>) -> Result<(), Error> {
        self.poll_records(|mut record| Ok(decode(&mut record)?.map_or(ControlFlow::Continue(()), &mut take)))
    }

    /// Works as [`Self::poll`] does, but passes each record's bytes, which `take` must check.
    pub fn poll_records(
        &mut self,
        mut take: impl FnMut(&[u8]) -> Result<ControlFlow<()>, RecordError>,
    ) -> Result<(), Error> {
        while self.poll_once(&mut take)? == ReadPosition::Lost {}
        Ok(())
    }

    /// Works as [`Self::poll_records`] does, but returns at once if the position is lost. The next call starts
    /// again.
    pub fn poll_once(
        &mut self,
        take: &mut impl FnMut(&[u8]) -> Result<ControlFlow<()>, RecordError>,
    ) -> Result<ReadPosition, Error> {
        for _ in 1..STALE_HANDLE_TRIES {
            match self.read_current_file(take) {
                Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::StaleNetworkFileHandle => {}
                result => return result,
            }
        }
        self.read_current_file(take)
    }

    fn read_current_file(
        &mut self,
        take: &mut impl FnMut(&[u8]) -> Result<ControlFlow<()>, RecordError>,
    ) -> Result<ReadPosition, Error> {
        const HEADER: u64 = FILE_HEADER_BYTES as u64;
        self.stopped_by = None;
        let segment = OpenSegment::open(&self.path)?;
        if !segment.has_header() {
            return Ok(ReadPosition::Kept);
        }
        let (mut file, compaction, mut bytes) =
            (BufReader::new(&segment.file), segment.compaction, Vec::new());
        let earlier = std::mem::replace(&mut self.compaction, compaction);
        if self.offset <= HEADER {
            self.offset = HEADER;
        } else if compaction != earlier {
            let position =
                earlier.to_appended(self.offset - HEADER).and_then(|bytes| compaction.to_file_offset(bytes));
            self.offset = position.map_or(0, |position| position.saturating_add(HEADER));
            if position.is_none() {
                return Ok(ReadPosition::Lost);
            }
        }
        file.seek(SeekFrom::Start(self.offset)).map_err(Error::io(&self.path))?;
        loop {
            bytes.clear();
            read_record(&mut file, &mut bytes).map_err(Error::io(&self.path))?;
            if bytes.is_empty() {
                return Ok(ReadPosition::Kept);
            }
            match take(&bytes) {
                Ok(flow) => {
                    self.offset += bytes.len() as u64;
                    if flow.is_break() {
                        return Ok(ReadPosition::Kept);
                    }
                }
                Err(error) => {
                    self.stopped_by = Some(error);
                    return Ok(ReadPosition::Kept);
                }
            }
        }
    }

    /// Returns a message that says why the last poll stopped before the end of the file, if it did.
    pub fn damage(&self) -> Option<String> {
        let (path, offset) = (self.path.display(), self.offset);
        let cause = self.stopped_by.as_ref()?;
        Some(format!("{path}: the record at byte {offset} {cause}; all before it was read"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::framing::MAGIC;

    #[test]
    fn a_file_of_another_format_version_is_refused_with_its_version() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let poll = |version: u32| {
            std::fs::write(&file, [MAGIC.as_slice(), &version.to_le_bytes()].concat()).unwrap();
            let polled = SegmentReader::new(file.path().into()).poll(|_| ControlFlow::Continue(()));
            polled.map_err(|error| error.to_string())
        };
        for version in [1, 2] {
            let expected = format!("has format version {version}, which no release of rankscope wrote");
            assert!(poll(version).unwrap_err().contains(&expected));
        }
        assert_eq!([poll(3), poll(4)], [Ok(()), Ok(())]);
        assert!(poll(5).unwrap_err().contains("has format version 5, but this rankscope reads up to 4"));
    }
}
