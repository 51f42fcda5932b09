//! Reads `/proc/self/maps`, the kernel's list of this process's mappings.
//!
//! Unlike the loader's list of objects, it covers every `dlmopen` namespace and gives absolute paths.

use std::ops::Range;
use std::{fs, io};

use rankscope_log::OrLog;

/// A range of the address space, as one line of `/proc/self/maps` describes it.
pub struct Mapping {
    /// The addresses that are mapped.
    pub addresses: Range<usize>,
    /// Whether the memory holds code.
    pub is_executable: bool,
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
            is_executable: rest.get(2..3)? == "x",
            is_shared: rest.get(3..4)? == "s",
            path: rest.find('/').map(|at| rest[at..].into()),
        })
    };
    let maps = fs::read("/proc/self/maps")?;
    // The path of a mapped file need not be UTF-8.
    let mappings: Option<_> = String::from_utf8_lossy(&maps).lines().map(parse).collect();
    mappings.ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// Returns whether code is mapped from a file whose path `is_wanted` accepts.
pub fn has_code_from(is_wanted: impl Fn(&str) -> bool) -> bool {
    let all = mappings().or_log("read /proc/self/maps").unwrap_or_default();
    all.iter().any(|mapping| mapping.is_executable && mapping.path.as_deref().is_some_and(&is_wanted))
}
