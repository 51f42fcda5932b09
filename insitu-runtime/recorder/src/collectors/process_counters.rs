//! Byte counts that belong to the whole process and not to a thread, such as a framework's copies and memory.
//!
//! A *level* is an amount that rises and falls, such as memory in use. A *frame* is what the rank did over a range
//! of steps or of time.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::symbols::{Domain, MergeRule};
use rankscope_model::table::Merge;

use super::collector::{Collector, Schedule, metric};
use crate::guard::lock;
use crate::host::Host;
use crate::state;

struct ProcessCounters {
    /// The bytes counted under each name since the last frame.
    counts: BTreeMap<String, u64>,
    /// The current value of each level, and its samples since the last frame.
    levels: BTreeMap<String, (u64, Gauge)>,
}

static COUNTERS: Mutex<ProcessCounters> =
    Mutex::new(ProcessCounters { counts: BTreeMap::new(), levels: BTreeMap::new() });

/// Adds `bytes` to the counter `name`. It does nothing outside a recording.
pub fn count_bytes(name: String, bytes: u64) {
    if state::is_recording() {
        lock(&COUNTERS).counts.entry(name).or_default().merge(&bytes);
    }
}

/// Changes the gauge `name` by `bytes`. It works before the recording too, so that the level starts out right.
pub fn change_level<H: Host>(name: String, bytes: i64) {
    if state::is_forked_child() {
        return;
    }
    let mut counters = lock(&COUNTERS);
    let (level, samples) = counters.levels.entry(name).or_default();
    *level = level.saturating_add_signed(bytes);
    if state::is_recording() {
        samples.merge(&Gauge::from_sample(*level as f64, H::now_ns()));
    }
}

/// Moves the counts into each frame.
struct IntoFrames;

pub(super) fn start() -> Option<Box<dyn Collector>> {
    Some(Box::new(IntoFrames))
}

impl Collector for IntoFrames {
    /// A level that has not changed is sampled at `now_ns`.
    fn collect(&mut self, now_ns: u64, into: &mut FrameData) {
        let metric = |name, merge_rule| metric(name, "bytes", Domain::Application, merge_rule);
        let ProcessCounters { counts, levels } = &mut *lock(&COUNTERS);
        for (name, bytes) in counts {
            *into.counters.row(metric(name, MergeRule::Counter)) = std::mem::take(bytes);
        }
        for (name, (level, samples)) in levels {
            let gauge = if samples.count > 0 {
                std::mem::take(samples)
            } else {
                Gauge::from_sample(*level as f64, now_ns)
            };
            *into.gauges.row(metric(name, MergeRule::Gauge)) = gauge;
        }
    }

    fn schedule(&self) -> Schedule {
        Schedule::AtCuts { interval_ns: 0 }
    }
}
