//! Amounts of bytes that belong to the process and to no thread, such as a framework's copies and memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol};
use rankscope_model::table::Merge;

use super::names;
use crate::fault::lock;
use crate::{clock, fork, session};

struct Tallies {
    /// Since the last sweep.
    counts: BTreeMap<String, u64>,
    /// Each as it stands, and its samples since the last sweep.
    levels: BTreeMap<String, (u64, Gauge)>,
}

static TALLIES: Mutex<Tallies> = Mutex::new(Tallies { counts: BTreeMap::new(), levels: BTreeMap::new() });

pub fn count_bytes(name: String, bytes: u64) {
    if session::is_recording() {
        lock(&TALLIES).counts.entry(name).or_default().merge(&bytes);
    }
}

/// Works at any time, so that a level is right from the start of the recording.
pub fn change_level(name: String, bytes: i64) {
    if fork::is_forked_child() {
        return;
    }
    let mut tallies = lock(&TALLIES);
    let (level, samples) = tallies.levels.entry(name).or_default();
    *level = level.saturating_add_signed(bytes);
    if session::is_recording() {
        samples.merge(&Gauge::from_sample(*level as f64, clock::now_ns()));
    }
}

pub fn sweep(now_ns: u64, into: &mut FrameData) {
    let metric = |name, merging| {
        let (unit, domain) = ("bytes".into(), Domain::Application);
        names::fixed(Symbol::Metric(MetricDescriptor { name, unit, domain, merge_rule: merging }))
    };
    let Tallies { counts, levels } = &mut *lock(&TALLIES);
    for (name, bytes) in counts {
        *into.counters.row(metric(name.clone(), MergeRule::Counter)) = std::mem::take(bytes);
    }
    for (name, (level, samples)) in levels {
        let gauge = if samples.count > 0 {
            std::mem::take(samples)
        } else {
            Gauge::from_sample(*level as f64, now_ns)
        };
        *into.gauges.row(metric(name.clone(), MergeRule::Gauge)) = gauge;
    }
}
