//! A segment, the file of one launch, opened for reading at any position.
//!
//! It stays the same file even if rank 0 replaces the segment by a compacted copy.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::compaction_header::CompactionHeader;
use crate::error::Error;
use crate::framing::{FILE_HEADER_BYTES, FORMAT_VERSION, read_version};

/// Records that lie closer together than this are fetched with one read.
const MAX_GAP_BYTES: u64 = 4096;
/// One read fetches at most about this much.
const MAX_READ_BYTES: u64 = 128 << 10;

/// Where a record lies in its segment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    /// The offset of the record's header in the file.
    pub offset: u64,
    /// The length of the record with its header.
    pub bytes: u32,
    /// The rank of a batch, and 0 for any other record.
    pub rank: u32,
}

impl Extent {
    /// Returns the offset after the record.
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.bytes.into())
    }
}

/// Returns whether `path` leads to `file`. A path that no longer exists does not.
pub fn is_at(file: &File, path: &Path) -> bool {
    let [own, named] =
        [file.metadata(), path.metadata()].map(|found| found.ok().map(|it| (it.dev(), it.ino())));
    own.is_some() && own == named
}

/// An open segment whose header has been checked.
#[derive(Debug)]
pub struct OpenSegment {
    pub(crate) file: File,
    pub(crate) compaction: CompactionHeader,
    path: PathBuf,
    version: Option<u32>,
    bytes: u64,
}

impl OpenSegment {
    /// Opens the segment at `path`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::io(path))?;
        let (mut start, mut header) = (BufReader::new(&file), Vec::new());
        (&mut start).take(FILE_HEADER_BYTES as u64).read_to_end(&mut header).map_err(Error::io(path))?;
        let version = read_version(&header, path)?;
        let compaction = CompactionHeader::find(&mut start).map_err(Error::io(path))?;
        let bytes = file.metadata().map_err(Error::io(path))?.len();
        Ok(Self { file, compaction, path: path.into(), version, bytes })
    }

    /// Returns the path by which the segment was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the size of the file when it was opened.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Returns whether the path now leads to another file, such as a compacted copy.
    pub fn is_replaced(&self) -> bool {
        self.path.exists() && !is_at(&self.file, &self.path)
    }

    /// Returns whether the file has a whole header. A job that has only just started may not have written it.
    pub(crate) fn has_header(&self) -> bool {
        self.version.is_some()
    }

    /// Returns whether the file is in the format that this build writes.
    pub fn is_current_version(&self) -> bool {
        self.version == Some(FORMAT_VERSION)
    }

    /// Passes the bytes of each of `extents`, which are in the order of the file, to `take`.
    pub fn read_each<E: From<io::Error>>(
        &self,
        mut extents: &[Extent],
        mut take: impl FnMut(Extent, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut buffer = Vec::new();
        while let Some(&Extent { offset: start, .. }) = extents.first() {
            let is_near = |pair: &&[Extent]| {
                pair[1].offset.wrapping_sub(pair[0].end()) <= MAX_GAP_BYTES
                    && pair[1].end() - start <= MAX_READ_BYTES
            };
            let (together, rest) = extents.split_at(1 + extents.windows(2).take_while(is_near).count());
            let end = together[together.len() - 1].end();
            if end > self.bytes {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
            buffer.resize((end - start) as usize, 0);
            self.file.read_exact_at(&mut buffer, start)?;
            for &extent in together {
                take(extent, &buffer[(extent.offset - start) as usize..][..extent.bytes as usize])?;
            }
            extents = rest;
        }
        Ok(())
    }
}
