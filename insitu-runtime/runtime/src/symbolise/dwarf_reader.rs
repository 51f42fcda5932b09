//! Lets gimli read a section of debug information from a [`FileCopy`], so that only the parts it needs are in memory.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use addr2line::gimli::{Error, NativeEndian, Reader, ReaderOffsetId, Result};

use super::file_copy::FileCopy;

#[derive(Clone)]
enum Source {
    File(Arc<FileCopy>),
    /// A section that was compressed in the file.
    Unpacked(Arc<Vec<u8>>),
}

/// What is left to read of a section, or of a part of one.
#[derive(Clone)]
pub(super) struct DwarfReader {
    source: Source,
    bytes: Range<usize>,
}

impl DwarfReader {
    pub(super) fn in_file(file: Arc<FileCopy>, bytes: Range<usize>) -> Self {
        Self { source: Source::File(file), bytes }
    }

    pub(super) fn unpacked(section: Vec<u8>) -> Self {
        Self { bytes: 0..section.len(), source: Source::Unpacked(section.into()) }
    }

    /// Returns the position after the next `length` bytes.
    #[inline]
    fn after(&self, length: usize) -> Result<usize> {
        if length <= self.len() { Ok(self.bytes.start + length) } else { Err(self.early_end()) }
    }

    #[inline]
    fn next_bytes(&self, length: usize) -> Result<&[u8]> {
        let bytes = self.bytes.start..self.after(length)?;
        match &self.source {
            Source::File(file) => file.get(bytes).ok_or_else(|| self.early_end()),
            Source::Unpacked(section) => Ok(&section[bytes]),
        }
    }

    fn early_end(&self) -> Error {
        Error::UnexpectedEof(self.offset_id())
    }
}

impl fmt::Debug for DwarfReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes.fmt(formatter)
    }
}

impl Reader for DwarfReader {
    type Endian = NativeEndian;
    type Offset = usize;

    fn endian(&self) -> NativeEndian {
        NativeEndian
    }

    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn empty(&mut self) {
        self.bytes.end = self.bytes.start;
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.after(length).map(|end| self.bytes.end = end)
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.bytes.start - base.bytes.start
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.bytes.start as u64)
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        (id.0 as usize).checked_sub(self.bytes.start).filter(|&offset| offset <= self.len())
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let offset = match &self.source {
            Source::File(file) => file.find(self.bytes.clone(), byte).map(|at| at - self.bytes.start),
            Source::Unpacked(section) => section[self.bytes.clone()].iter().position(|&it| it == byte),
        };
        offset.ok_or_else(|| self.early_end())
    }

    fn skip(&mut self, length: usize) -> Result<()> {
        self.after(length).map(|start| self.bytes.start = start)
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        let mut first = self.clone();
        first.truncate(length).and_then(|()| self.skip(length)).map(|()| first)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        self.next_bytes(self.len()).map(Cow::from)
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        str::from_utf8(self.next_bytes(self.len())?).map(Cow::from).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        self.next_bytes(self.len()).map(String::from_utf8_lossy)
    }

    #[inline]
    fn read_slice(&mut self, into: &mut [u8]) -> Result<()> {
        into.copy_from_slice(self.next_bytes(into.len())?);
        self.bytes.start += into.len();
        Ok(())
    }
}
