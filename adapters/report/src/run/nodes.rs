//! The `nodes` of the JSON report: each node's host name, switches, CPUs and GPUs.
//!
//! A node is identified by its leader, the lowest rank that runs on it.

use rankscope_analysis::fabric::Fabric;
use rankscope_model::machine::{Gpu, Node};
use rankscope_store::run::Run;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct NodeJson<'a> {
    host: &'a str,
    /// The switches from the root of the network down to the node.
    switches: Vec<String>,
    cores: Option<usize>,
    hardware_threads: Option<usize>,
    allowed_cpus: Option<&'a [u32]>,
    gpus: &'a [Gpu],
}

/// Returns the nodes in the order of their leaders. A node that hwloc could not read has no counts or CPUs.
pub(super) fn entries(run: &Run) -> Vec<NodeJson<'_>> {
    let mut fabric = Fabric::new(run);
    let leaders = run
        .ranks
        .values()
        .map(|history| &history.placement)
        .filter(|placement| placement.rank == placement.node);
    leaders
        .map(|leader| {
            let node: Option<&Node> = run.nodes.get(&leader.node).map(AsRef::as_ref);
            NodeJson {
                host: &leader.host,
                switches: fabric.paths.remove(&leader.node).unwrap_or_default(),
                cores: node.map(|node| node.cores().len()),
                hardware_threads: node.map(|node| node.cpus.0.len()),
                allowed_cpus: node.map(|node| &node.allowed.0[..]),
                gpus: run.node_devices.get(&leader.node).map_or(&[], |devices| &devices.gpus),
            }
        })
        .collect()
}
