//! The threads of a scene's ranks, each with the CPU that it used most.

use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::threads;
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;

pub(crate) struct Thread {
    pub(crate) slot: u32,
    pub(crate) number: u32,
    pub(crate) cpu: u32,
    /// The share of its time that it spent there.
    pub(crate) share: f32,
    /// On the slice's basis. `value` is its own part of the metric, if that is measured by thread.
    pub(crate) work_ns: f64,
    pub(crate) wait_ns: f64,
    pub(crate) value: Option<f64>,
}

/// Sorted by slot.
#[derive(Default)]
pub(crate) struct Threads(Vec<Thread>);

impl Threads {
    pub(super) fn of(symbols: &Symbols, site: &RankMap, slice: &Slice, metric: Option<Metric>) -> Self {
        let placed = |slot: u32, activity: &FrameData, thread: threads::Thread| {
            let (divisor, &(cpu, there_ns)) = (slice.basis().divisor_for(activity), thread.cpus.first()?);
            Some(Thread {
                slot,
                number: thread.number,
                cpu,
                share: there_ns as f32 / thread.cpus.iter().map(|&(_, ns)| ns as f32).sum::<f32>().max(1.0),
                work_ns: thread.work_ns as f64 / divisor,
                wait_ns: thread.wait_ns as f64 / divisor,
                value: metric
                    .and_then(|metric| thread.amount(symbols, metric))
                    .map(|amount| amount / divisor),
            })
        };
        let mut all = Vec::new();
        for (slot, activity) in slice.ranks.iter().filter_map(|(&rank, own)| Some((site.slot(rank)?, own))) {
            all.extend(
                threads::by_thread(symbols, activity).into_iter().filter_map(|it| placed(slot, activity, it)),
            );
        }
        all.sort_by_key(|thread| thread.slot);
        Self(all)
    }

    pub(crate) fn of_slots(&self, slots: &std::ops::Range<u32>) -> &[Thread] {
        let first_from = |slot: u32| self.0.partition_point(|thread| thread.slot < slot);
        &self.0[first_from(slots.start)..first_from(slots.end)]
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().filter_map(|thread| thread.value)
    }
}
