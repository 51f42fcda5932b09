//! Sources of data other than the program's hooks and MPI calls. Each is one file that implements [`Collector`],
//! and one line in `BUILT_IN`. `CONTRIBUTING.md` shows how to add one.
//!
//! A collector adds counters, gauges or a table of its own to the open frame, which is what the rank did over the
//! current range of steps or of time. The recording describes what it adds, so no reader needs code for it.

pub mod background_cpu;
mod collector;
mod cpu_time;
pub(crate) mod cpu_wait;
mod memory;
pub mod perf_counters;
pub mod process_counters;

use std::sync::Mutex;

use rankscope_model::frame::FrameData;

pub use self::collector::{Collector, CollectorTable, Start, metric, name};
use crate::guard::lock;

/// The collectors of every run.
const BUILT_IN: &[Start] = &[
    cpu_time::start,
    cpu_wait::start,
    memory::start,
    perf_counters::start,
    background_cpu::start,
    process_counters::start,
];

/// The collectors that crates above this one have added.
static REGISTERED: Mutex<Vec<Start>> = Mutex::new(Vec::new());

/// Adds a collector that is defined in another crate. Call it before the recording starts.
pub fn register(start: Start) {
    lock(&REGISTERED).push(start);
}

/// The running collectors of a rank, each with the time at which it is next due.
pub(crate) struct Collectors(Vec<(Box<dyn Collector>, u64)>);

impl Collectors {
    /// Starts every collector that has something to measure here.
    pub(crate) fn start() -> Self {
        let registered = lock(&REGISTERED).clone();
        Self(BUILT_IN.iter().chain(&registered).filter_map(|start| Some((start()?, 0))).collect())
    }

    /// Lets each collector that is due add to the frame. While the recording `is_paused`, a collector is due only
    /// after [`Self::make_all_due`].
    pub(crate) fn collect(&mut self, now_ns: u64, is_paused: bool, into: &mut FrameData) {
        let until_ns = if is_paused { 0 } else { now_ns };
        for (collector, due_ns) in self.0.iter_mut().filter(|(_, due_ns)| *due_ns <= until_ns) {
            *due_ns = now_ns.saturating_add(collector.interval_ns());
            collector.collect(now_ns, into);
        }
    }

    /// Makes every collector due, so that what it has measured so far goes into the next collection.
    pub(crate) fn make_all_due(&mut self) {
        self.0.iter_mut().for_each(|(_, due_ns)| *due_ns = 0);
    }
}
