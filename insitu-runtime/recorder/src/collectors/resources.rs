//! Samples what the process takes from the machine: CPU time, context switches, memory, and waiting for a CPU.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use std::fs::File;

use rankscope_log::OrLog;
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::machine::metrics;
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol, SymbolId};
use rankscope_model::table::Merge;

use super::{cpu_wait, perf_counters};
use crate::collectors::background_cpu;
use crate::procfs::second_number;
use crate::symbols;

const SAMPLE_INTERVAL_NS: u64 = 10_000_000;
/// If the rank waits for a CPU for more than 1/20 of the time, [`cpu_wait`] is turned on for [`WATCH_NS`].
const WAIT_SHARE_DIVISOR: u64 = 20;
const WATCH_NS: u64 = 250_000_000;

/// The last readings, from which each sample's growth is computed.
pub(crate) struct Resources {
    due_ns: u64,
    /// The metric of each value that [`usage`] returns, and its last reading.
    counters: [(SymbolId, u64); 2],
    memory: SymbolId,
    statm: Option<File>,
    /// The metric of the CPU wait and its last reading, if the kernel counts it.
    wait: Option<(SymbolId, u64)>,
    watched_until_ns: u64,
}

impl Resources {
    pub(crate) fn new() -> Self {
        let metric = |name: &str, unit: &str, merging| {
            let (name, unit) = (name.into(), unit.into());
            symbols::fixed(Symbol::Metric(MetricDescriptor {
                name,
                unit,
                domain: Domain::Machine,
                merge_rule: merging,
            }))
        };
        let [cpu_ns, switches] = usage();
        let wait = cpu_wait::waited_ns().map(|ns| (metric(metrics::CPU_WAIT, "ns", MergeRule::Counter), ns));
        Self {
            due_ns: 0,
            counters: [
                (metric(metrics::CPU_TIME, "ns", MergeRule::Counter), cpu_ns),
                (metric(metrics::INVOLUNTARY_SWITCHES, "", MergeRule::Counter), switches),
            ],
            memory: metric(metrics::RESIDENT_MEMORY, "bytes", MergeRule::Gauge),
            statm: File::open("/proc/self/statm").or_log("open /proc/self/statm"),
            wait,
            watched_until_ns: 0,
        }
    }

    pub(crate) fn sample_if_due(&mut self, now_ns: u64, into: &mut FrameData) {
        if now_ns >= self.due_ns {
            self.sample(now_ns, into);
        }
    }

    /// Adds the growth since the last sample to the frame, along with that of the other sampled collectors.
    pub(crate) fn sample(&mut self, now_ns: u64, into: &mut FrameData) {
        let span_ns = (now_ns + SAMPLE_INTERVAL_NS).saturating_sub(self.due_ns);
        self.due_ns = now_ns + SAMPLE_INTERVAL_NS;
        for ((id, last), reading) in self.counters.iter_mut().zip(usage()) {
            into.counters.row(*id).merge(&reading.saturating_sub(std::mem::replace(last, reading)));
        }
        if let Some(((id, last), reading)) = self.wait.as_mut().zip(cpu_wait::waited_ns()) {
            let waited_ns = reading.saturating_sub(std::mem::replace(last, reading));
            into.counters.row(*id).merge(&waited_ns);
            if waited_ns > span_ns / WAIT_SHARE_DIVISOR {
                self.watched_until_ns = now_ns + WATCH_NS;
            }
            cpu_wait::watch(now_ns < self.watched_until_ns);
        }
        perf_counters::sample(into);
        background_cpu::record(into);
        if let Some(bytes) = self.resident_bytes() {
            into.gauges.row(self.memory).merge(&Gauge::from_sample(bytes, now_ns));
        }
    }

    fn resident_bytes(&self) -> Option<f64> {
        let pages = second_number(self.statm.as_ref()?)?;
        // SAFETY: `sysconf` has no preconditions.
        Some(pages as f64 * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as f64)
    }
}

/// Returns the CPU nanoseconds and the involuntary context switches of all the process's threads.
fn usage() -> [u64; 2] {
    // SAFETY: `rusage` is plain integers, and stays zero if the call fails.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    [ns(usage.ru_utime) + ns(usage.ru_stime), usage.ru_nivcsw as u64]
}
