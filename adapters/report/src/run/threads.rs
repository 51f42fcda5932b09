//! The threads of the ranks that have tasks on several.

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

pub const HEADER: &[&str] = &["Rank", "Thread", "Mostly on CPU", "Work", "OpenMP wait", "MPI"];

#[derive(Serialize)]
pub struct Entry {
    thread: u32,
    cpus: Vec<u32>,
    work_s: f64,
    wait_s: f64,
    mpi_s: f64,
    tasks: BTreeMap<String, Task>,
}

#[derive(Default, Serialize)]
struct Task {
    calls: u64,
    time_s: f64,
}

pub fn entries(symbols: &Symbols, activity: &FrameData) -> Vec<Entry> {
    let entry = |thread: threads::Thread| {
        let mut tasks: BTreeMap<String, Task> = BTreeMap::new();
        for (id, time) in rankscope_model::time_category::inclusive(symbols, &thread.tasks) {
            let task = tasks.entry(symbols.name(id)).or_default();
            task.calls.merge(&time.calls);
            task.time_s += seconds(time.total_ns());
        }
        let [work_s, wait_s, mpi_s] = [thread.work_ns, thread.wait_ns, thread.mpi_ns].map(seconds);
        let cpus = thread.cpus.iter().map(|&(cpu, _)| cpu).collect();
        Entry { thread: thread.number, cpus, work_s, wait_s, mpi_s, tasks }
    };
    threads::by_thread(symbols, activity).into_iter().map(entry).collect()
}

/// In order, or the busiest first if there are more than `most`.
pub fn rows(run: &Run, slice: &Slice, most: usize) -> Vec<Vec<String>> {
    let of_rank = |(&rank, own): (&u32, &std::sync::Arc<FrameData>)| {
        threads::by_thread(&run.symbols, own).into_iter().map(move |thread| (rank, thread))
    };
    let mut all: Vec<_> = slice.ranks.iter().flat_map(of_rank).collect();
    if all.len() > most {
        all.sort_by_key(|(_, thread)| Reverse(thread.work_ns));
    }
    let row = |(rank, thread): (u32, threads::Thread)| {
        let cpu = thread.cpus.first().map_or(String::new(), |(cpu, _)| cpu.to_string());
        let times = [thread.work_ns, thread.wait_ns, thread.mpi_ns].map(|ns| duration(ns as f64));
        [rank.to_string(), thread.number.to_string(), cpu].into_iter().chain(times).collect()
    };
    all.into_iter().map(row).collect()
}
