//! Sources of data other than the program's hooks and MPI calls. Each is one file or folder that implements [`Collector`],
//! and one line in `BUILT_IN`. `CONTRIBUTING.md` shows how to add one.
//!
//! A collector adds counters, gauges or a table of its own to the open frame, which is what the rank did over the
//! current range of steps or of time. The recording describes what it adds, so no reader needs code for it.

pub mod background_cpu;
mod child_processes;
mod collector;
mod cpu_time;
mod cpu_wait;
mod gpu_use;
pub(crate) mod idle_time;
pub mod libc_calls;
mod memory;
mod other_threads;
pub mod perf_counters;
pub mod process_counters;
pub mod sampler;

use std::ops::Range;
use std::sync::Mutex;

use rankscope_model::frame::FrameData;
use rankscope_model::table::Merge;

pub use self::collector::{Collector, CollectorTable, Schedule, Start, metric, name};
use crate::guard::lock;

/// The collectors of every run.
const BUILT_IN: &[Start] = &[
    cpu_time::start,
    cpu_wait::start,
    memory::start,
    perf_counters::start,
    background_cpu::start,
    process_counters::start,
    other_threads::start,
    child_processes::start,
    gpu_use::start,
    libc_calls::start,
    sampler::start,
];

/// The collectors that crates above this one have added.
static REGISTERED: Mutex<Vec<Start>> = Mutex::new(Vec::new());

/// Adds a collector that is defined in another crate. Call it before the recording starts.
pub fn register(start: Start) {
    lock(&REGISTERED).push(start);
}

/// Starts every collector that has something to measure here.
pub(crate) fn start() -> (CutCollectors, HelperCollectors) {
    let (registered, mut at_cuts, mut on_helper) =
        (lock(&REGISTERED).clone(), Vec::new(), HelperCollectors::default());
    for collector in BUILT_IN.iter().chain(&registered).filter_map(|start| start()) {
        match collector.schedule() {
            Schedule::AtCuts { interval_ns } => at_cuts.push(Scheduled { collector, interval_ns, due_ns: 0 }),
            Schedule::OnHelperThread => on_helper.collectors.push(collector),
            Schedule::Dated => on_helper.dated.push(collector),
        }
    }
    (CutCollectors(at_cuts), on_helper)
}

struct Scheduled {
    collector: Box<dyn Collector>,
    interval_ns: u64,
    due_ns: u64,
}

/// The running collectors with [`Schedule::AtCuts`].
pub(crate) struct CutCollectors(Vec<Scheduled>);

impl CutCollectors {
    /// Returns what the collectors that are due have measured, unless that is nothing. While the recording
    /// `is_paused`, a collector is due only after [`Self::make_all_due`].
    pub(crate) fn collect(&mut self, now_ns: u64, is_paused: bool) -> Option<Box<FrameData>> {
        let (until_ns, mut data) = (if is_paused { 0 } else { now_ns }, FrameData::default());
        for Scheduled { collector, interval_ns, due_ns } in
            self.0.iter_mut().filter(|it| it.due_ns <= until_ns)
        {
            *due_ns = now_ns.saturating_add(*interval_ns);
            collector.collect(now_ns, &mut data);
        }
        (data != FrameData::default()).then(|| data.into())
    }

    /// Makes every collector due, so that what it has measured so far goes into the next cut.
    pub(crate) fn make_all_due(&mut self) {
        self.0.iter_mut().for_each(|scheduled| scheduled.due_ns = 0);
    }
}

/// The running collectors of the helper thread, and what they have measured that is in no frame yet.
#[derive(Default)]
pub(crate) struct HelperCollectors {
    collectors: Vec<Box<dyn Collector>>,
    dated: Vec<Box<dyn Collector>>,
    /// What is left of the newest reading, and the time that it covers.
    newest: FrameData,
    newest_ns: Range<u64>,
    /// Whether frames have got all of that reading.
    is_taken: bool,
    /// What is left of the readings before it.
    earlier: FrameData,
}

impl HelperCollectors {
    /// Takes a reading.
    pub(crate) fn read(&mut self, now_ns: u64) {
        let rest = std::mem::take(&mut self.newest);
        if !std::mem::take(&mut self.is_taken) {
            self.earlier.merge(&rest);
        }
        self.newest_ns = self.newest_ns.end..now_ns.max(self.newest_ns.end);
        self.collectors.iter_mut().for_each(|collector| collector.collect(now_ns, &mut self.newest));
        self.dated.iter_mut().for_each(|collector| collector.poll(now_ns));
    }

    /// Removes and returns the share of the readings that falls before `until_ns`.
    pub(crate) fn take_until(&mut self, until_ns: u64) -> FrameData {
        let Range { start, end } = self.newest_ns;
        self.dated.iter_mut().for_each(|collector| collector.collect(until_ns, &mut self.earlier));
        let until_ns = until_ns.clamp(start, end);
        let fraction = (until_ns - start) as f64 / (end - start) as f64;
        let share = |amount: u64| {
            if until_ns == end { amount } else { ((amount as f64 * fraction) as u64).min(amount) }
        };
        let mut taken = self.newest.clone();
        taken.scale(share);
        self.newest.scale(|amount| amount - share(amount));
        (self.newest_ns.start, self.is_taken) = (until_ns, until_ns == end);
        taken.merge(&std::mem::take(&mut self.earlier));
        taken
    }
}

#[cfg(test)]
mod tests {
    use rankscope_model::symbols::SymbolId;

    use super::*;

    struct Thousand;

    impl Collector for Thousand {
        fn collect(&mut self, _: u64, into: &mut FrameData) {
            *into.counters.row(SymbolId(1)) += 1000;
        }
    }

    #[test]
    fn readings_are_divided_by_time_and_nothing_is_lost() {
        let mut helper = HelperCollectors { collectors: vec![Box::new(Thousand)], ..Default::default() };
        let mut shares = Vec::new();
        for (now_ns, cuts) in [(300, &[100, 200][..]), (400, &[]), (400, &[]), (500, &[450, 500, 500])] {
            helper.read(now_ns);
            shares
                .extend(cuts.iter().map(|&cut_ns| helper.take_until(cut_ns).counters.values().sum::<u64>()));
        }
        assert_eq!(shares, [333, 333, 334 + 2000 + 500, 500, 0]);
    }
}
