//! The GPUs of a scene whose load was read. The Machine pane draws them below their nodes' cores.
//!
//! A *scene* is the analysed data that one picture shows. A *slice* is each rank's data, summed over a range of steps. A
//! *slot* is a rank's index when ranks are sorted by switch and node.

use rankscope_analysis::gpus;
use rankscope_analysis::rank_map::RankMap;
use rankscope_model::gpu_load::GpuGauges;
use rankscope_model::metric::Metric;
use rankscope_model::schema::Entity;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// One GPU that the job may use.
pub(crate) struct Gpu {
    /// The index of its host, and its position there.
    pub(crate) place: (u32, usize),
    pub(crate) means: GpuGauges,
    /// The ranks that use it, and those of them that are bound far from it.
    pub(crate) slots: Vec<u32>,
    pub(crate) far_ranks: Vec<u32>,
    pub(crate) is_free: bool,
    /// Whether several ranks use it while another GPU of its node is free.
    pub(crate) is_crowded: bool,
    /// The share by which its clock is held down, and the cause.
    pub(crate) throttling: Option<(f64, &'static str)>,
    /// Its own value of the chosen metric, if that is measured by GPU. It is NaN if the device does not give it.
    pub(crate) value: Option<f64>,
}

/// The GPUs of all hosts, sorted by place.
#[derive(Default)]
pub(crate) struct Gpus(Vec<Gpu>);

impl Gpus {
    /// Collects the GPUs of `slice`, with their values of `metric` if one is given.
    pub(super) fn new(run: &Run, rank_map: &RankMap, slice: &Slice, metric: Option<Metric>) -> Self {
        let mut all = Vec::new();
        for of_node in gpus::by_node(&gpus::in_slice(run, slice)) {
            let leader = of_node[0].node;
            let (Some(slot), Some(data)) = (rank_map.slot(leader), slice.ranks.get(&leader)) else {
                continue;
            };
            let parts = metric.and_then(|metric| metric.parts(&run.symbols, data, Entity::Gpu));
            all.extend(of_node.iter().map(|gpu| Gpu {
                place: (rank_map.resources[slot as usize].host, gpu.load.index),
                means: gpu.load.means,
                slots: gpu.load.ranks.iter().filter_map(|&rank| rank_map.slot(rank)).collect(),
                far_ranks:
                    gpu.load.ranks.iter().copied().filter(|&rank| gpu.is_far_from(run, rank)).collect(),
                is_free: gpu.is_free(),
                is_crowded: gpu.load.ranks.len() > 1 && gpu.free_equals(of_node) > 0,
                throttling: gpu.throttling(),
                value: parts.as_ref().map(|parts| {
                    let part = parts.get(&(gpu.load.index as u64)).filter(|part| part.samples > 0);
                    part.map_or(f64::NAN, |part| part.amount())
                }),
            }));
        }
        all.sort_by_key(|gpu| gpu.place);
        Self(all)
    }

    /// Drops the GPUs' own values, so that each shows that of its ranks.
    pub(super) fn without_values(mut self) -> Self {
        self.0.iter_mut().for_each(|gpu| gpu.value = None);
        self
    }

    /// The GPUs of the host with this index.
    pub(crate) fn of_host(&self, host: u32) -> &[Gpu] {
        let first_from = |host: u32| self.0.partition_point(|gpu| gpu.place.0 < host);
        &self.0[first_from(host)..first_from(host + 1)]
    }

    /// The values of the GPUs that have one of their own.
    pub(crate) fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().filter_map(|gpu| gpu.value)
    }
}
