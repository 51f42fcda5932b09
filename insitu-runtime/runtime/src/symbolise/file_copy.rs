//! The bytes of a file in memory: mapped, or as a copy whose blocks are read when they are first needed.
//!
//! A read of a mapping ends the process if the file has been truncated, or if its server has lost it. A read of a copy
//! then only fails.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use memmap2::{MmapOptions, MmapRaw};
use object::ReadRef;
use rankscope_log::OrLog;

const BLOCK_BYTES: usize = 16 << 10;

/// A file of at most this size is always copied.
const SMALL_BYTES: u64 = 512 << 10;
/// A file of more than this size is never copied whole.
const LARGE_BYTES: u64 = 256 << 20;

/// Who reads a file, which decides how it is brought into memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Every rank, for as long as the job lasts, and only for code that it is running. The ranks share the pages of a
    /// large file, and keep no descriptor. If that file is truncated, their own code faults too.
    RunningCode,
    /// One thread of the job for a moment, and for any rank's code.
    AnyCode,
}

pub(super) struct FileCopy {
    /// It is `None` if no block is left to read.
    file: Option<File>,
    /// The file's mapping, or anonymous memory of its size in which only the blocks that have been read take any room.
    memory: MmapRaw,
    /// For each block that has been asked for, whether it could be read. It is empty for a mapping.
    is_read: Vec<OnceLock<bool>>,
}

impl FileCopy {
    pub(super) fn new(file: File, access: Access) -> io::Result<Self> {
        static STARTED: LazyLock<SystemTime> = LazyLock::new(|| SystemTime::now() - Duration::from_secs(10));
        let metadata = file.metadata()?;
        // A program may rewrite a library that it has made and unloaded.
        let most_copied = if metadata.modified()? < *STARTED { SMALL_BYTES } else { LARGE_BYTES };
        if access == Access::RunningCode && metadata.len() > most_copied {
            return Ok(Self {
                file: None,
                memory: MmapOptions::new().map_raw_read_only(&file)?,
                is_read: Vec::new(),
            });
        }
        let bytes = metadata.len() as usize;
        let memory = MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?;
        // A huge page would take 2 MB for each block. The call fails on a kernel that has none.
        let _ = memory.advise(memmap2::Advice::NoHugePage);
        let is_read = vec![OnceLock::new(); bytes.div_ceil(BLOCK_BYTES)];
        let mut copy = Self { file: Some(file), memory: memory.into(), is_read };
        if access == Access::RunningCode {
            copy.get(0..bytes).ok_or(io::ErrorKind::UnexpectedEof)?;
            copy.file = None;
        }
        Ok(copy)
    }

    /// Returns the CRC-32 of the whole file, without keeping the blocks that it reads.
    pub(super) fn checksum(&self) -> Option<u32> {
        let Some(file) = &self.file else { return self.get(0..self.size()).map(crc32fast::hash) };
        let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; 4 * BLOCK_BYTES]);
        for start in (0..self.size()).step_by(buffer.len()) {
            let part = &mut buffer[..(self.size() - start).min(4 * BLOCK_BYTES)];
            file.read_exact_at(part, start as u64).or_log("read a debug file")?;
            hasher.update(part);
        }
        Some(hasher.finalize())
    }

    pub(super) fn size(&self) -> usize {
        self.memory.len()
    }

    /// Returns these bytes of the file, or `None` if it does not have them, or no longer has.
    #[inline]
    pub(super) fn get(&self, bytes: Range<usize>) -> Option<&[u8]> {
        let length = bytes.end.checked_sub(bytes.start).filter(|_| bytes.end <= self.size())?;
        for block in bytes.start / BLOCK_BYTES..bytes.end.div_ceil(BLOCK_BYTES).min(self.is_read.len()) {
            // SAFETY: the `OnceLock` runs this once for the block, and nothing refers to the block before that.
            if !self.is_read[block].get_or_init(|| unsafe { self.read_block(block) }) {
                return None;
            }
        }
        // SAFETY: the range lies within the memory, and is mapped from the file, or has been read and is never written again.
        Some(unsafe { std::slice::from_raw_parts(self.memory.as_ptr().add(bytes.start), length) })
    }

    /// Returns the position of the first `byte` within `bytes`. It reads no block beyond that.
    pub(super) fn find(&self, bytes: Range<usize>, byte: u8) -> Option<usize> {
        let mut start = bytes.start;
        while start < bytes.end {
            let end = bytes.end.min((start / BLOCK_BYTES + 1) * BLOCK_BYTES);
            if let Some(at) = self.get(start..end)?.iter().position(|&it| it == byte) {
                return Some(start + at);
            }
            start = end;
        }
        None
    }

    /// Returns whether the block could be read.
    ///
    /// # Safety
    /// The file has this block, and nothing else refers to the block's memory.
    unsafe fn read_block(&self, block: usize) -> bool {
        let start = block * BLOCK_BYTES;
        let length = BLOCK_BYTES.min(self.size() - start);
        // SAFETY: the block lies within the memory, and this is the only reference to it.
        let target = unsafe { std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().add(start), length) };
        let read =
            |file: &File| file.read_exact_at(target, start as u64).or_log("read a program or a library");
        self.file.as_ref().and_then(read).is_some()
    }
}

impl<'a> ReadRef<'a> for &'a FileCopy {
    fn len(self) -> Result<u64, ()> {
        Ok(self.size() as u64)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if size == 0 {
            Ok(&[])
        } else {
            self.get(offset as usize..offset.saturating_add(size) as usize).ok_or(())
        }
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        let start = range.start as usize;
        self.find(start..range.end as usize, delimiter).and_then(|end| self.get(start..end)).ok_or(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_is_truncated_keeps_what_was_read_and_fails_for_the_rest() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[[1; BLOCK_BYTES], [2; BLOCK_BYTES], [3; BLOCK_BYTES]].concat()).unwrap();
        let copy = FileCopy::new(file.try_clone().unwrap(), Access::AnyCode).unwrap();
        assert_eq!(copy.find(5..3 * BLOCK_BYTES, 2), Some(BLOCK_BYTES));
        file.set_len(0).unwrap();
        assert_eq!(copy.get(BLOCK_BYTES - 1..BLOCK_BYTES + 1), Some(&[1, 2][..]));
        assert_eq!(copy.get(2 * BLOCK_BYTES..2 * BLOCK_BYTES + 1), None);
        assert_eq!(copy.get(0..3 * BLOCK_BYTES + 1), None);
    }
}
