//! Reads `/proc/self/maps`, the kernel's list of this process's mappings.
//!
//! Unlike the loader's list of objects, it covers every `dlmopen` namespace and gives absolute paths.

use rankscope_log::OrLog;

/// Returns whether code is mapped from a file whose path `is_wanted` accepts.
pub fn has_code_from(is_wanted: impl Fn(&str) -> bool) -> bool {
    let maps = std::fs::read("/proc/self/maps").or_log("read /proc/self/maps").unwrap_or_default();
    // The path of a mapped file need not be UTF-8.
    let maps = String::from_utf8_lossy(&maps);
    let executable = maps.lines().filter(|line| line.contains(" r-xp "));
    executable.filter_map(|line| Some(&line[line.find('/')?..])).any(is_wanted)
}
