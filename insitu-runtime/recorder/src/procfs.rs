//! Reads the files in `/proc` that describe this process.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// A range of the address space, as one line of `/proc/self/maps` describes it.
pub struct Mapping {
    /// The addresses that are mapped.
    pub addresses: Range<usize>,
    /// Whether other processes may see writes to this memory.
    pub is_shared: bool,
    /// The mapped file, if any. The kernel appends ` (deleted)` if the file has been removed or replaced.
    pub path: Option<String>,
}

/// Lists this process's memory mappings.
pub fn mappings() -> io::Result<Vec<Mapping>> {
    let parse = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        Some(Mapping {
            addresses: usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?,
            is_shared: rest.get(3..4)? == "s",
            path: rest.find('/').map(|at| rest[at..].into()),
        })
    };
    let maps = fs::read("/proc/self/maps")?;
    let mappings: Option<_> = String::from_utf8_lossy(&maps).lines().map(parse).collect();
    mappings.ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// Lists the kernel's IDs of this process's threads.
pub fn thread_ids() -> io::Result<Vec<libc::pid_t>> {
    let id = |entry: io::Result<fs::DirEntry>| {
        entry?.file_name().to_string_lossy().parse().map_err(io::Error::other)
    };
    fs::read_dir("/proc/self/task")?.map(id).collect()
}

/// Reads the second number of a one-line file, such as `statm` or `schedstat`. It runs up to thousands of times a
/// second, so a failure only gives `None` and is not logged.
pub(crate) fn second_number(file: &File) -> Option<u64> {
    let mut buffer = [0; 128];
    let length = file.read_at(&mut buffer, 0).ok()?;
    str::from_utf8(&buffer[..length]).ok()?.split(' ').nth(1)?.parse().ok()
}
