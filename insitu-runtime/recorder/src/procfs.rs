//! Reads the files in `/proc` that describe this process.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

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
