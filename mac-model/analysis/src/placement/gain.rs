//! Counts the bytes that pass between nodes under two placements of the ranks.

use rankscope_model::table::Merge;

use crate::flows::Flows;

/// The bytes that pass between nodes, now and with an advised placement.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gain {
    /// All bytes between different ranks.
    pub all: u64,
    /// The bytes that pass between nodes now.
    pub present: u64,
    /// The bytes that would pass between nodes with the advice.
    pub predicted: u64,
}

impl Gain {
    /// Returns the share of the present off-node bytes that the advice would remove.
    pub fn reduction(&self) -> f64 {
        self.present.saturating_sub(self.predicted) as f64 / self.present.max(1) as f64
    }
}

/// Counts the bytes. `present` and `advised` give the node of each rank, in the order of `flows.ranks`.
pub(super) fn count_bytes(flows: &Flows, present: &[u32], advised: &[u32]) -> Gain {
    let mut gain = Gain::default();
    for vertex in 0..flows.count() {
        for (peer, _, stats) in flows.from(vertex) {
            let leaving =
                |nodes: &[u32]| if nodes[vertex as usize] == nodes[peer as usize] { 0 } else { stats.bytes };
            gain.all.merge(&stats.bytes);
            gain.present.merge(&leaving(present));
            gain.predicted.merge(&leaving(advised));
        }
    }
    gain
}
