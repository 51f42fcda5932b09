//! Reads what rankscope itself has cost, and which tasks it stopped timing to keep within its overhead
//! budget.
//!
//! The recorder stores both as built-in counters in each rank's data. A task is a named, timed region of the
//! application. A slice is a range of steps, with each rank's measurements summed over it.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_model::builtin::{own_time_counter, renderer_cpu_counter, untimed_counter, writer_cpu_counter};
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::table::Merge;
use rankscope_store::slice::Slice;

/// The CPU time of rankscope's work outside the application's threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Background {
    /// The rank on whose node the work ran.
    pub rank: u32,
    /// The CPU time of the renderer, which draws the window and the snapshots.
    pub renderer_ns: u64,
    /// The CPU time of the thread that writes the recording.
    pub writer_ns: u64,
}

impl Background {
    /// Returns `None` if no rank recorded either time in this slice.
    pub fn measure(symbols: &Symbols, slice: &Slice) -> Option<Self> {
        let ids = [renderer_cpu_counter(), writer_cpu_counter()].map(|counter| symbols.find(&counter));
        slice.ranks.iter().find_map(|(&rank, data)| {
            let [renderer_ns, writer_ns] = ids.map(|id| data.counters.get(&id?).copied());
            renderer_ns.or(writer_ns)?;
            Some(Self { rank, renderer_ns: renderer_ns.unwrap_or(0), writer_ns: writer_ns.unwrap_or(0) })
        })
    }

    /// Returns the CPU time of both together.
    pub fn total_ns(self) -> f64 {
        self.renderer_ns as f64 + self.writer_ns as f64
    }
}

/// Returns the time that rankscope took on one rank, or `None` if it was not recorded.
pub fn own_ns(symbols: &Symbols, data: &FrameData) -> Option<u64> {
    data.counters.get(&symbols.find(&own_time_counter())?).copied()
}

/// Returns rankscope's time on all ranks, plus the renderer's and the writer's CPU time, as a fraction of all
/// ranks' elapsed time.
pub fn share(symbols: &Symbols, slice: &Slice) -> Option<f64> {
    let id = symbols.find(&own_time_counter())?;
    let ranks = slice.ranks.values().filter_map(|rank| Some((*rank.counters.get(&id)?, rank.elapsed_ns)));
    let (own, all) = ranks.fold((0.0, 0.0), |sums, (own, all)| (sums.0 + own as f64, sums.1 + all as f64));
    let background = Background::measure(symbols, slice).map_or(0.0, Background::total_ns);
    (all > 0.0).then(|| (own + background) / all)
}

/// Returns how many calls of the named task a rank counted without timing them.
pub fn untimed_calls(symbols: &Symbols, data: &FrameData, task: &str) -> u64 {
    symbols.find(&untimed_counter(task)).and_then(|id| data.counters.get(&id)).copied().unwrap_or(0)
}

/// Returns the tasks that the overhead budget stopped timing on any rank, each with its untimed calls.
pub fn untimed_tasks(symbols: &Symbols, slice: &Slice) -> BTreeMap<SymbolId, u64> {
    let tasks = (0..symbols.all().len() as u32).map(SymbolId);
    // A counter goes by its task's name, which a timed and a reported task can share. The first of them gets it.
    let mut names = BTreeSet::new();
    let tasks =
        tasks.filter(|&id| matches!(symbols.get(id), Symbol::Task { .. }) && names.insert(symbols.name(id)));
    let untimed = |task| {
        let counter = symbols.find(&untimed_counter(&symbols.name(task)))?;
        let mut calls = 0;
        slice.ranks.values().filter_map(|rank| rank.counters.get(&counter)).for_each(|own| calls.merge(own));
        (calls > 0).then_some((task, calls))
    };
    tasks.filter_map(untimed).collect()
}
