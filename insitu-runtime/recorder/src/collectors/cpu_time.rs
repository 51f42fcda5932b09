//! Counts the CPU time and the involuntary context switches of all the process's threads.

use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics::{CPU_TIME, INVOLUNTARY_SWITCHES};
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};
use rankscope_model::table::Merge;

use super::collector::{Collector, metric};

/// The metric of each value that [`usage`] returns, and its last reading.
struct CpuTime([(SymbolId, u64); 2]);

pub(super) fn start() -> Option<Box<dyn Collector>> {
    let counter = |name, unit| metric(name, unit, Domain::Machine, MergeRule::Counter);
    let [cpu_ns, switches] = usage(libc::RUSAGE_SELF);
    Some(Box::new(CpuTime([
        (counter(CPU_TIME, "ns"), cpu_ns),
        (counter(INVOLUNTARY_SWITCHES, ""), switches),
    ])))
}

impl Collector for CpuTime {
    fn collect(&mut self, _: u64, into: &mut FrameData) {
        for ((id, last), reading) in self.0.iter_mut().zip(usage(libc::RUSAGE_SELF)) {
            into.counters.row(*id).merge(&reading.saturating_sub(std::mem::replace(last, reading)));
        }
    }
}

/// Returns the CPU nanoseconds and the involuntary context switches so far, of the process or of its reaped children.
pub(super) fn usage(whose: libc::c_int) -> [u64; 2] {
    // SAFETY: `rusage` is plain integers, and stays zero if the call fails.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(whose, &mut usage);
        usage
    };
    let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    [ns(usage.ru_utime) + ns(usage.ru_stime), usage.ru_nivcsw as u64]
}
