//! Lists the GPUs whose load was read in a slice, which is a range of steps summed for each rank, with the ranks on each.
//!
//! These are the GPUs that the job may use. A node is identified by its leader, its first rank.

use rankscope_model::gpu_load::{GpuGauges, GpuLoad, GpuTables};
use rankscope_model::machine::Gpu;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// A GPU counts as throttled if its clock is held down by this many percent.
const NOTABLE_THROTTLING: f64 = 5.0;

/// One GPU over a slice.
#[derive(Clone, Debug)]
pub struct UsedGpu<'a> {
    /// The leader of its node.
    pub node: u32,
    /// The name of that node.
    pub host: &'a str,
    /// Its name, model and nearest CPUs.
    pub device: &'a Gpu,
    /// Its position on the node, its load, and its ranks.
    pub load: GpuLoad,
}

impl UsedGpu<'_> {
    /// Whether it is known that no process uses it.
    pub fn is_free(&self) -> bool {
        self.load.ranks.is_empty() && self.load.means.other_processes.is_some_and(|count| count < 0.5)
    }

    /// Returns how many of its node's GPUs are free and of its own model. Another model may only serve a display.
    pub fn free_equals(&self, of_node: &[Self]) -> usize {
        of_node.iter().filter(|other| other.is_free() && other.device.model == self.device.model).count()
    }

    /// Returns the share by which its clock is held down, and `heat` or `power limit`, if that is notable.
    pub fn throttling(&self) -> Option<(f64, &'static str)> {
        let GpuGauges { throttling, thermal_throttling, .. } = self.load.means;
        let lost = throttling.filter(|&lost| lost >= NOTABLE_THROTTLING)?.min(100.0);
        Some((lost / 100.0, if thermal_throttling > Some(lost / 2.0) { "heat" } else { "power limit" }))
    }

    /// Returns the share of the time in which a kernel ran, if the device tells.
    pub fn busy_share(&self) -> Option<f64> {
        Some(self.load.means.utilisation?.clamp(0.0, 100.0) / 100.0)
    }

    /// Whether `rank` is bound to none of the CPUs near this GPU.
    pub fn is_far_from(&self, run: &Run, rank: u32) -> bool {
        let (near, cpus) = (&self.device.cpus, run.ranks.get(&rank).map(|it| &it.placement.cpus));
        cpus.is_some_and(|cpus| !cpus.0.is_empty() && !near.0.is_empty() && !cpus.overlaps(near))
    }
}

/// Returns the GPUs by node, and within a node by position.
pub fn in_slice<'a>(run: &'a Run, slice: &Slice) -> Vec<UsedGpu<'a>> {
    let Some(tables) = GpuTables::find(&run.symbols) else { return Vec::new() };
    let mut gpus = Vec::new();
    for (&node, data) in slice.ranks.iter().filter(|(_, data)| !data.collected.is_empty()) {
        let host = run.host(node);
        for mut load in tables.loads(data) {
            load.ranks.retain(|rank| slice.ranks.contains_key(rank));
            let device = run.node_devices.get(&node).and_then(|devices| devices.gpus.get(load.index));
            gpus.extend(device.map(|device| UsedGpu { node, host, device, load }));
        }
    }
    gpus
}

/// Splits the result of [`in_slice`] by node.
pub fn by_node<'s, 'a>(gpus: &'s [UsedGpu<'a>]) -> impl Iterator<Item = &'s [UsedGpu<'a>]> {
    gpus.chunk_by(|a, b| a.node == b.node)
}
