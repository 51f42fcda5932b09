//! The threads of a scene's ranks, each with the CPU that it used most. The Machine pane draws them on those
//! CPUs' cores. A *slot* is a rank's index when ranks are sorted by switch and node.
//!
//! A *scene* is the analysed data that one picture shows. A *slice* is each rank's data, summed over a range
//! of steps.

use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::{projection, threads};
use rankscope_model::metric::Metric;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;

/// One thread of a rank. Its amounts are on the scene's basis: per step, per second or in total.
pub(crate) struct Thread {
    pub(crate) slot: u32,
    /// The thread's number within its rank.
    pub(crate) number: u32,
    /// The CPU on which it spent most of its time.
    pub(crate) cpu: u32,
    /// The share of its time that it spent on `cpu`.
    pub(crate) share: f32,
    pub(crate) work_ns: f64,
    pub(crate) wait_ns: f64,
    /// Its own value of the chosen metric, if that is measured by thread.
    pub(crate) value: Option<f64>,
}

/// The threads of all ranks, sorted by slot.
#[derive(Default)]
pub(crate) struct Threads(Vec<Thread>);

impl Threads {
    /// Collects the threads that have a known CPU in `slice`, with their values of `metric` if one is given.
    pub(super) fn new(symbols: &Symbols, rank_map: &RankMap, slice: &Slice, metric: Option<Metric>) -> Self {
        let mut all = Vec::new();
        let threaded = slice.ranks.iter().filter(|(_, data)| !data.thread_tasks.is_empty());
        for (slot, data) in threaded.filter_map(|(&rank, own)| Some((rank_map.slot(rank)?, own))) {
            let divisor = slice.basis().divisor_for(data);
            let value_of = metric.map(|metric| projection::on_threads(symbols, data, metric, slice.basis()));
            let placed = |thread: threads::Thread| {
                let &(cpu, there_ns) = thread.cpus.first()?;
                Some(Thread {
                    slot,
                    number: thread.number,
                    cpu,
                    share: there_ns as f32
                        / thread.cpus.iter().map(|&(_, ns)| ns as f32).sum::<f32>().max(1.0),
                    work_ns: thread.work_ns as f64 / divisor,
                    wait_ns: thread.wait_ns as f64 / divisor,
                    value: value_of.as_ref().and_then(|value_of| value_of(thread.number)),
                })
            };
            all.extend(threads::by_thread(symbols, data).into_iter().filter_map(placed));
        }
        all.sort_by_key(|thread| thread.slot);
        Self(all)
    }

    /// The threads of the ranks in these slots.
    pub(crate) fn in_slots(&self, slots: &std::ops::Range<u32>) -> &[Thread] {
        let first_from = |slot: u32| self.0.partition_point(|thread| thread.slot < slot);
        &self.0[first_from(slots.start)..first_from(slots.end)]
    }

    /// The values of the threads that have one of their own.
    pub(crate) fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().filter_map(|thread| thread.value)
    }
}
