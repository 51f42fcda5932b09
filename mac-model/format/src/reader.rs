//! Reads a segment, whether it is finished, cut short, or still growing and being rewritten.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::PathBuf;

use rankscope_model::record::Record;

use crate::codec::{FILE_HEADER_BYTES, MAGIC, RECORD_HEADER_BYTES, record_header};
use crate::compaction_header::CompactionHeader;
use crate::{Error, FORMAT_VERSION, RecordError, decode};

/// A network file system takes a file from its readers when another host replaces it.
const STALE_TRIES: u32 = 3;

/// Reads as much as there is of the next record into the empty `record`, unchecked.
pub fn read_record(from: &mut impl Read, record: &mut Vec<u8>) -> std::io::Result<()> {
    from.take(RECORD_HEADER_BYTES as u64).read_to_end(record)?;
    if let Ok((_, _, length)) = record_header(record) {
        from.take((length - RECORD_HEADER_BYTES) as u64).read_to_end(record)?;
    }
    Ok(())
}

#[derive(PartialEq)]
pub enum ReadPosition {
    Kept,
    /// A rewriting has merged records that had been read with some that had not.
    Lost,
}

pub struct SegmentReader {
    path: PathBuf,
    /// Where the next record starts; 0 until the file's header has been read.
    offset: u64,
    /// Of the edition of the file that the offset is in.
    digest: CompactionHeader,
    stopped_by: Option<RecordError>,
}

impl SegmentReader {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0, digest: CompactionHeader::default(), stopped_by: None }
    }

    /// A reader that has been through the file's header and this many bytes of records, as first appended.
    pub fn resume_at(path: PathBuf, record_bytes: u64) -> Self {
        Self { offset: record_bytes.saturating_add(FILE_HEADER_BYTES as u64), ..Self::new(path) }
    }

    /// Hands over each whole record that is new since the last call. If a rewriting has merged records that
    /// were yet to be read, it starts again with the `Launch`.
    ///
    /// The file is opened anew and a bad tail is tried again, because network file systems cache.
    pub fn poll(&mut self, mut take: impl FnMut(Record) -> ControlFlow<()>) -> Result<(), Error> {
        self.poll_records(|mut record| Ok(decode(&mut record)?.map_or(ControlFlow::Continue(()), &mut take)))
    }

    /// As [`Self::poll`], with each record's bytes, which `take` must check.
    pub fn poll_records(
        &mut self,
        mut take: impl FnMut(&[u8]) -> Result<ControlFlow<()>, RecordError>,
    ) -> Result<(), Error> {
        while self.poll_once(&mut take)? == ReadPosition::Lost {}
        Ok(())
    }

    /// Hands over nothing more once its place is lost. The next call starts again.
    pub fn poll_once(
        &mut self,
        take: &mut impl FnMut(&[u8]) -> Result<ControlFlow<()>, RecordError>,
    ) -> Result<ReadPosition, Error> {
        for _ in 1..STALE_TRIES {
            match self.read_edition(take) {
                Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::StaleNetworkFileHandle => {}
                result => return result,
            }
        }
        self.read_edition(take)
    }

    fn read_edition(
        &mut self,
        take: &mut impl FnMut(&[u8]) -> Result<ControlFlow<()>, RecordError>,
    ) -> Result<ReadPosition, Error> {
        const HEADER: u64 = FILE_HEADER_BYTES as u64;
        let mut file = BufReader::new(File::open(&self.path).map_err(Error::io(&self.path))?);
        let mut bytes = Vec::new();
        self.stopped_by = None;
        (&mut file).take(HEADER).read_to_end(&mut bytes).map_err(Error::io(&self.path))?;
        if !self.check_header(&bytes)? {
            return Ok(ReadPosition::Kept);
        }
        let digest = CompactionHeader::find(&mut file).map_err(Error::io(&self.path))?;
        let earlier = std::mem::replace(&mut self.digest, digest);
        if self.offset <= HEADER {
            self.offset = HEADER;
        } else if digest != earlier {
            let place = earlier.to_appended(self.offset - HEADER).and_then(|bytes| digest.to_place(bytes));
            self.offset = place.map_or(0, |place| place.saturating_add(HEADER));
            if place.is_none() {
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

    /// Whether the header is all there.
    fn check_header(&self, bytes: &[u8]) -> Result<bool, Error> {
        let (magic, version) = bytes.split_at(bytes.len().min(MAGIC.len()));
        if !MAGIC.starts_with(magic) {
            return Err(Error::NotARecording(self.path.clone()));
        }
        match version.try_into().map(u32::from_le_bytes) {
            Ok(found) if found > FORMAT_VERSION => Err(Error::TooNew { path: self.path.clone(), found }),
            whole => Ok(whole.is_ok()),
        }
    }

    /// Says why the last poll stopped before the end of the file, if it did.
    pub fn damage(&self) -> Option<String> {
        let (path, offset) = (self.path.display(), self.offset);
        let cause = self.stopped_by.as_ref()?;
        Some(format!("{path}: the record at byte {offset} {cause}; all before it was read"))
    }
}
