//! Samples the process's resident memory.

use std::fs::File;

use rankscope_log::OrLog;
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::machine::metrics::RESIDENT_MEMORY;
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};
use rankscope_model::table::Merge;

use super::collector::{Collector, metric};
use crate::procfs::second_number;

struct Memory {
    gauge: SymbolId,
    statm: File,
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    let statm = File::open("/proc/self/statm").or_log("open /proc/self/statm")?;
    Some(Box::new(Memory {
        gauge: metric(RESIDENT_MEMORY, "bytes", Domain::Machine, MergeRule::Gauge),
        statm,
    }))
}

impl Collector for Memory {
    fn collect(&mut self, now_ns: u64, into: &mut FrameData) {
        if let Some(pages) = second_number(&self.statm) {
            // SAFETY: `sysconf` has no preconditions.
            let bytes = pages as f64 * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as f64;
            into.gauges.row(self.gauge).merge(&Gauge::from_sample(bytes, now_ns));
        }
    }
}
