//! Reads `perf_event` counters, such as instructions and cycles, for this process's time in user space.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use std::collections::BTreeSet;
use std::io;
use std::io::ErrorKind;
use std::sync::Mutex;

use perf_event::events::{Event, Hardware, Software};
use perf_event::{Builder, CountAndTime};
use rankscope_config::frameworks::Counter;
use rankscope_log::OrLog;
use rankscope_model::frame::{FrameData, TICK_NS};
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};
use rankscope_model::table::Merge;

use super::collector::{Collector, Schedule, metric};
use crate::guard::{lock, warn};
use crate::procfs;

/// A kernel counter for one thread and for the threads that it starts later.
struct OpenCounter {
    metric: SymbolId,
    counter: perf_event::Counter,
    last: CountAndTime,
}

static OPEN: Mutex<Vec<OpenCounter>> = Mutex::new(Vec::new());

/// Opens `counter` on each of `threads`, and skips threads that have ended.
fn open_on(threads: &[i32], counter: Counter) -> io::Result<Vec<OpenCounter>> {
    let (event, unit): (Event, _) = match counter {
        Counter::Instructions => (Hardware::INSTRUCTIONS.into(), ""),
        Counter::Cycles => (Hardware::CPU_CYCLES.into(), ""),
        Counter::CacheMisses => (Hardware::CACHE_MISSES.into(), ""),
        Counter::PageFaults => (Software::PAGE_FAULTS.into(), ""),
        Counter::TaskClock => (Software::TASK_CLOCK.into(), "ns"),
    };
    let mut opened = Vec::new();
    for &thread in threads {
        let mut builder = Builder::new().kind(event.clone()).observe_pid(thread);
        builder.inherit(true);
        match builder.build() {
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            built => opened.push(built?),
        }
    }
    opened.iter_mut().try_for_each(perf_event::Counter::enable)?;
    let metric = metric(counter.name(), unit, Domain::Machine, MergeRule::Counter);
    let last = || CountAndTime { count: 0, time_enabled: 0, time_running: 0 };
    Ok(opened.into_iter().map(|counter| OpenCounter { metric, counter, last: last() }).collect())
}

/// Starts the `wanted` counters on `threads`, with one warning for those that the kernel does not offer.
pub fn open(wanted: &BTreeSet<Counter>, threads: &[i32]) {
    let (mut missing, mut reason) = (Vec::new(), String::new());
    for &counter in wanted {
        match open_on(threads, counter) {
            Ok(opened) => lock(&OPEN).extend(opened),
            Err(error) => {
                missing.push(counter.name());
                reason = match error.kind() {
                    ErrorKind::PermissionDenied => "it is not allowed; see kernel.perf_event_paranoid".into(),
                    ErrorKind::NotFound | ErrorKind::Unsupported => "this machine has none".into(),
                    _ => error.to_string(),
                };
            }
        }
    }
    if !missing.is_empty() {
        warn("counters", || format!("the kernel offers no counter of {}: {reason}", missing.join(", ")));
    }
}

/// Returns the count between two readings, scaled up if the kernel multiplexed the counter with others.
fn growth(before: &CountAndTime, now: &CountAndTime) -> u64 {
    let since = |field: fn(&CountAndTime) -> u64| u128::from(field(now).saturating_sub(field(before)));
    (since(|it| it.count) * since(|it| it.time_enabled) / since(|it| it.time_running).max(1)) as u64
}

/// Reads the counters that [`open`] has started.
struct PerfCounters;

pub(super) fn start() -> Option<Box<dyn Collector>> {
    (!lock(&OPEN).is_empty()).then(|| Box::new(PerfCounters) as _)
}

impl Collector for PerfCounters {
    /// Adds each counter's growth to the frame. A counter that cannot be read, or has not run, catches up later.
    fn collect(&mut self, _: u64, into: &mut FrameData) {
        for OpenCounter { metric, counter, last } in lock(&OPEN).iter_mut() {
            if let Some(now) =
                counter.read_count_and_time().ok().filter(|now| now.time_running > last.time_running)
            {
                into.counters.row(*metric).merge(&growth(last, &now));
                *last = now;
            }
        }
    }

    /// These counters are asked for in order to compare steps.
    fn schedule(&self) -> Schedule {
        Schedule::AtCuts { interval_ns: TICK_NS }
    }
}

/// Lists the threads for [`open`]. Call it before rankscope starts its own threads, so that those and the renderer
/// are not counted.
pub fn threads_to_count(wanted: &BTreeSet<Counter>) -> Vec<i32> {
    if wanted.is_empty() {
        return Vec::new();
    }
    procfs::thread_ids().or_log("list the threads to count").unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_ran_for_a_quarter_of_the_time_counts_fourfold() {
        let reading = |count, time_enabled, time_running| CountAndTime { count, time_enabled, time_running };
        assert_eq!(growth(&reading(50, 10, 10), &reading(80, 30, 30)), 30);
        assert_eq!(growth(&reading(50, 10, 10), &reading(80, 50, 20)), 120);
    }
}
