//! The report's files, which the ranks have read or written through the C library, in text and JSON.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_model::file_io::FileStats;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;
use rankscope_model::text::{bytes, duration};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;

use crate::json::seconds;
use crate::table::{Table, table};

/// One element of the JSON's `files`, summed over all ranks and threads.
#[derive(Serialize)]
pub(super) struct FileJson {
    path: String,
    read_bytes: u64,
    written_bytes: u64,
    time_s: f64,
    calls: u64,
    /// The number of ranks that have used it.
    ranks: u32,
}

/// Returns the JSON's `files`, costliest first.
pub(super) fn entries(run: &Run, slice: &Slice) -> Vec<FileJson> {
    let mut files: BTreeMap<SymbolId, (FileStats, u32)> = BTreeMap::new();
    for (&id, stats) in slice.ranks.values().flat_map(|data| data.files.iter()) {
        let (sum, ranks) = files.entry(id).or_default();
        sum.merge(stats);
        *ranks += 1;
    }
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|(_, (stats, _))| Reverse(stats.time_ns));
    let entry = |(id, (FileStats { calls, read_bytes, written_bytes, time_ns }, ranks))| FileJson {
        path: run.symbols.name(id),
        read_bytes,
        written_bytes,
        time_s: seconds(time_ns),
        calls,
        ranks,
    };
    files.into_iter().map(entry).collect()
}

/// Formats the costliest files. A file's time is the mean over the ranks that have used it.
pub(super) fn in_words(run: &Run, slice: &Slice, max_rows: usize) -> Option<Table> {
    let row = |file: FileJson| {
        let [read, written] = [file.read_bytes, file.written_bytes].map(|count| bytes(count as f64));
        let mean = duration(file.time_s * 1e9 / f64::from(file.ranks));
        vec![file.path, file.ranks.to_string(), file.calls.to_string(), read, written, mean]
    };
    table(
        "Files",
        &["File", "Ranks", "Calls", "Read", "Written", "Mean"],
        entries(run, slice).into_iter().map(row).collect(),
        max_rows,
    )
}
