//! The `nodes` of the JSON report.

use rankscope_analysis::fabric::Fabric;
use rankscope_model::machine::{Gpu, Node};
use rankscope_store::run::Run;
use serde::Serialize;

#[derive(Serialize)]
pub struct Entry<'a> {
    host: &'a str,
    switches: Vec<String>,
    cores: Option<usize>,
    hardware_threads: Option<usize>,
    allowed_cpus: Option<&'a [u32]>,
    gpus: &'a [Gpu],
}

/// In the order of their first ranks. A node that hwloc could not read has no counts.
pub fn of(run: &Run) -> Vec<Entry<'_>> {
    let mut fabric = Fabric::new(run);
    let leaders =
        run.ranks.values().map(|history| &history.placement).filter(|place| place.rank == place.node);
    leaders
        .map(|place| {
            let node: Option<&Node> = run.nodes.get(&place.node).map(AsRef::as_ref);
            Entry {
                host: &place.host,
                switches: fabric.paths.remove(&place.node).unwrap_or_default(),
                cores: node.map(|node| node.cores().len()),
                hardware_threads: node.map(|node| node.cpus.0.len()),
                allowed_cpus: node.map(|node| &node.allowed.0[..]),
                gpus: run.node_devices.get(&place.node).map_or(&[], |around| &around.gpus),
            }
        })
        .collect()
}
