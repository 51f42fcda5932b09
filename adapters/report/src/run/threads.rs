//! The report's time per thread, in text and JSON.
//!
//! Only a rank that ran tasks (the program's named regions) on several threads has data per thread.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_analysis::threads;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::Symbols;
use rankscope_model::table::Merge;
use rankscope_model::text::duration;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;

use crate::json::seconds;

pub(super) const HEADER: &[&str] = &["Rank", "Thread", "Mostly on CPU", "Work", "OpenMP wait", "MPI"];

/// One element of a rank's `threads` in the JSON.
#[derive(Serialize)]
pub(super) struct ThreadJson {
    thread: u32,
    /// The CPUs that the thread ran on, the most used first.
    cpus: Vec<u32>,
    work_s: f64,
    /// The time spent waiting for other OpenMP threads.
    wait_s: f64,
    mpi_s: f64,
    /// The thread's tasks by their paths. A task's time includes that of the tasks inside it.
    tasks: BTreeMap<String, ThreadTaskJson>,
}

#[derive(Default, Serialize)]
struct ThreadTaskJson {
    calls: u64,
    time_s: f64,
}

/// Returns the JSON's `threads` of one rank.
pub(super) fn entries(symbols: &Symbols, data: &FrameData) -> Vec<ThreadJson> {
    let entry = |thread: threads::Thread| {
        let mut tasks: BTreeMap<String, ThreadTaskJson> = BTreeMap::new();
        for (id, time) in rankscope_model::time_category::inclusive(symbols, &thread.tasks) {
            let task = tasks.entry(symbols.name(id)).or_default();
            task.calls.merge(&time.calls);
            task.time_s += seconds(time.total_ns());
        }
        let [work_s, wait_s, mpi_s] = [thread.work_ns, thread.wait_ns, thread.mpi_ns].map(seconds);
        let cpus = thread.cpus.iter().map(|&(cpu, _)| cpu).collect();
        ThreadJson { thread: thread.number, cpus, work_s, wait_s, mpi_s, tasks }
    };
    threads::by_thread(symbols, data).into_iter().map(entry).collect()
}

/// Returns a row of [`HEADER`]'s columns for each thread.
///
/// The rows are in order of rank and thread. If the table will be cut to `max_rows`, the busiest come first.
pub(super) fn rows(run: &Run, slice: &Slice, max_rows: usize) -> Vec<Vec<String>> {
    let threads_of_rank = |(&rank, data): (&u32, &std::sync::Arc<FrameData>)| {
        threads::by_thread(&run.symbols, data).into_iter().map(move |thread| (rank, thread))
    };
    let mut all: Vec<_> = slice.ranks.iter().flat_map(threads_of_rank).collect();
    if all.len() > max_rows {
        all.sort_by_key(|(_, thread)| Reverse(thread.work_ns));
    }
    let row = |(rank, thread): (u32, threads::Thread)| {
        let cpu = thread.cpus.first().map_or(String::new(), |(cpu, _)| cpu.to_string());
        let times = [thread.work_ns, thread.wait_ns, thread.mpi_ns].map(|ns| duration(ns as f64));
        [rank.to_string(), thread.number.to_string(), cpu].into_iter().chain(times).collect()
    };
    all.into_iter().map(row).collect()
}
